//! Finds the snapshots in a decoded value. The builder has noted every dict and list that could be one, so it does
//! not matter what holds them: a list of ranks, a dict, or some object.

use super::{Builder, Fields, Key, Kind, Value};
use crate::model::Set;

impl Builder {
    /// Each snapshot as its dict, and then each bare list of segments.
    pub fn roots(&self) -> Vec<Value> {
        let mut roots = Vec::new();
        // The lists that belong to a root already, by index.
        let mut claimed: Set<u64> = Set::default();
        for map in self.all_maps().filter(|&map| self.has_traces(map)) {
            roots.push(map);
            let lists = self
                .pairs(map)
                .iter()
                .filter(|value| value.kind == Kind::List);
            claimed.extend(lists.map(|list| list.data));
        }
        // A dict without traces may only repeat the segments of one with them.
        for map in self.all_maps().filter(|&map| !self.has_traces(map)) {
            if let Some(list) = self.fields_of(map).get(Key::Segments)
                && self.is_segment_list(list)
                && !claimed.contains(&list.data)
            {
                claimed.insert(list.data);
                roots.push(map);
            }
        }
        for index in 0..self.lists.len() as u64 {
            let list = Value::new(Kind::List, index);
            if self.is_segment_list(list) && !claimed.contains(&index) {
                roots.push(list);
            }
        }
        roots
    }

    fn all_maps(&self) -> impl Iterator<Item = Value> {
        (0..self.maps.len() as u64).map(|index| Value::new(Kind::Map, index))
    }

    /// Whether `value` is `[]` or `{"segments": []}`.
    pub fn lists_no_segment(&self, value: Value) -> bool {
        let segments = self.fields_of(value).get(Key::Segments).unwrap_or(value);
        segments.kind == Kind::EmptyList
    }

    fn has_traces(&self, map: Value) -> bool {
        let fields = self.fields_of(map);
        // A later version of our saved states may have other keys, and must be told from an unrelated file.
        fields.get(Key::DeviceTraces).is_some_and(Value::is_list) || fields.has(Key::SavedVersion)
    }

    fn is_segment_list(&self, list: Value) -> bool {
        self.runs(list)
            .first()
            .is_some_and(|run| run.kind() == Kind::Segment)
    }

    /// Alternating keys and values; none unless `map` is a [`Kind::Map`].
    pub(super) fn pairs(&self, map: Value) -> &[Value] {
        if map.kind == Kind::Map {
            &self.maps[map.index()]
        } else {
            &[]
        }
    }

    pub(super) fn fields_of(&self, map: Value) -> Fields {
        let mut fields = Fields::default();
        fields.load(self.pairs(map));
        fields
    }
}
