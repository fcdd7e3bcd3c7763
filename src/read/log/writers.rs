//! Sorts the lines of a log by the process that wrote them.

use super::findings::Findings;
use super::prefix::Line;
use super::traceback::{Traceback, exception_text};
use super::writer::Writer;
use crate::model::{IndexMap, Log};

/// Past this many processes, all are closed and begun afresh, which bounds our memory.
const MAX_WRITERS: usize = 2048;
/// A terminal wraps the longest message into fewer pieces than this.
const MAX_WRAPPED_PIECES: usize = 40;

#[derive(Default)]
pub struct Writers {
    /// By the tags of their lines.
    writers: IndexMap<String, Writer>,
    /// The tags of the last line that had any.
    last_tags: String,
    untagged_lines: usize,
    /// Of the last line, in characters.
    last_width: usize,
    line_number: u64,
    findings: Findings,
}

impl Writers {
    pub fn read(&mut self, whole: &str) {
        let line = Line::new(whole);
        self.line_number += 1;
        if !line.writer.is_empty() {
            self.last_tags.clone_from(&line.writer);
            self.untagged_lines = 0;
        } else {
            // A terminal that wraps a line leaves the tags on its first piece only.
            self.untagged_lines += 1;
            if self.untagged_lines > MAX_WRAPPED_PIECES || is_no_later_piece(&line, self.last_width)
            {
                self.last_tags.clear();
            }
        }
        self.last_width = line.width;
        if self.writers.len() > MAX_WRITERS {
            self.close_all();
        }
        self.writers
            .entry(self.last_tags.clone())
            .or_insert_with(|| Writer::new(line.rank))
            .read(&line, self.line_number, &mut self.findings);
    }

    /// For a gap in the text, after which nothing goes on.
    pub fn close_all(&mut self) {
        for (_, mut writer) in self.writers.drain(..) {
            writer.close(&mut self.findings);
        }
    }

    pub fn finish(mut self) -> Log {
        self.close_all();
        self.findings.into_log()
    }
}

/// Whether `line` begins an error of its own. The rest of a wrapped line is no wider than the piece before it.
fn is_no_later_piece(line: &Line, last_width: usize) -> bool {
    let is_error = exception_text(line.text).is_some() || line.text.contains("out of memory");
    Traceback::is_heading(line.text) || is_error && line.width > last_width
}
