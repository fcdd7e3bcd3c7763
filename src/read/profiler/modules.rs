//! Counts the instances of each module type that ran, and the time spent in them.

use super::Threads;
use super::spans::Spans;
use crate::model::{IndexMap, Map, ModuleCalls, Role, Tables, Text, module_type};

/// The spans of `threads` must be nested.
pub fn calls(threads: &Threads, tables: &Tables) -> IndexMap<Text, ModuleCalls> {
    let mut by_type = IndexMap::default();
    for thread in threads.ids() {
        add_calls(&threads[thread].calls, tables, &mut by_type);
    }
    // Two names may be the same once they are cleaned.
    let mut cleaned: IndexMap<Text, ModuleCalls> = IndexMap::default();
    for (name, calls) in by_type {
        let merged = cleaned.entry(Text::redacted(name)).or_default();
        merged.instances.extend(calls.instances);
        merged.add_wall(calls.wall.unwrap_or(0));
    }
    cleaned
}

/// Time counts once for a type: a `Block` from 0 to 10 with another inside it, from 2 to 5, makes 10.
fn add_calls<'a>(spans: &Spans, tables: &'a Tables, by_type: &mut IndexMap<&'a str, ModuleCalls>) {
    let mut counted_until: Map<&str, i64> = Map::default();
    for id in spans.ids() {
        let span = &spans[id];
        let frame = tables.frame(span.frame);
        if frame.role != Some(Role::Module) {
            continue;
        }
        let name = module_type(tables.str(frame.name));
        let calls = by_type.entry(name).or_default();
        calls.instances.insert(frame.name);

        let until = counted_until.entry(name).or_insert(i64::MIN);
        if span.end > *until {
            let uncounted = span.end.abs_diff(span.start.max(*until));
            calls.add_wall(uncounted);
            *until = span.end;
        }
    }
}
