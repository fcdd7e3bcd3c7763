//! Keeps each distinct message of a log once, and only the latest of very many.

use crate::model::{Log, LoggedMessage, Map, Message, Set};

/// More than the ranks that fail at once in all but the largest jobs.
const KEPT: usize = 1000;

#[derive(Default)]
pub struct Findings {
    /// By rank and message.
    found: Map<(Option<u32>, Message), Finding>,
    dropped: u64,
    added: u64,
}

struct Finding {
    logged: LoggedMessage,
    /// The line of its last appearance, and then the order of adding.
    position: (u64, u64),
}

impl Findings {
    pub fn add(&mut self, logged: LoggedMessage, line_number: u64) {
        self.added += 1;
        let position = (line_number, self.added);
        let key = (logged.rank, logged.message.clone());
        if let Some(known) = self.found.get_mut(&key) {
            known.position = position;
            known.logged.times += 1;
            // A later traceback is that of a handler which raised the message again.
            if known.logged.traceback.is_empty() {
                known.logged.traceback = logged.traceback;
            }
            return;
        }
        self.found.insert(key, Finding { logged, position });
        // Dropping many at once keeps the cost for each message small.
        if self.found.len() >= 2 * KEPT {
            self.drop_earliest();
        }
    }

    fn drop_earliest(&mut self) {
        let mut positions: Vec<_> = self
            .found
            .values()
            .map(|finding| finding.position)
            .collect();
        positions.sort_unstable();
        let Some(&first_kept) = positions.get(positions.len().saturating_sub(KEPT)) else {
            return;
        };
        for (_, finding) in self
            .found
            .extract_if(|_, finding| finding.position < first_kept)
        {
            self.dropped += finding.logged.times;
        }
    }

    pub fn into_log(mut self) -> Log {
        self.drop_earliest();
        let mut found: Vec<Finding> = self.found.into_values().collect();
        found.sort_by_key(|finding| finding.position);
        let mut messages: Vec<LoggedMessage> =
            found.into_iter().map(|finding| finding.logged).collect();
        // A launcher's summary repeats a rank's message without the rank.
        let of_ranks: Set<Message> = messages
            .iter()
            .filter(|logged| logged.rank.is_some() && !logged.traceback.is_empty())
            .map(|logged| logged.message.clone())
            .collect();
        messages.retain(|logged| logged.rank.is_some() || !of_ranks.contains(&logged.message));
        Log {
            messages,
            dropped: self.dropped,
            is_cut_short: false,
        }
    }
}
