//! Follows the lines of one process, and puts its messages together again.
//!
//! A message may be wrapped anywhere, with a prefix on each piece and other output between them. So a line is
//! added to a message only if it continues the wording, if need be without its first words:
//!
//! ```text
//! app says: Tried to allocate 6          Triedtoallocate6
//! epoch 3: 40%                           passed over
//! app says: 4.00 MiB. GPU 0 has a to     Triedtoallocate64.00MiB.GPU0hasato
//! ```

use super::findings::Findings;
use super::prefix::{Line, squeezed, without_shared_words};
use super::traceback::Traceback;
use super::wordings::{self, Stop};
use crate::model::{LoggedMessage, PrintedFrame};

/// Room for the longest opening and the words before it.
const TAIL_BYTES: usize = 64;
/// Room for a message that lists two hundred processes.
const MAX_MESSAGE_BYTES: usize = 8 << 10;
/// No prefix has more words.
const MAX_PREFIX_WORDS: usize = 12;
const MAX_PREFIX_BYTES: usize = 256;
/// After this many lines in a row that do not continue it, a message is taken to be cut short.
const MAX_STRAY_LINES: usize = 8;

#[derive(Default)]
pub struct Writer {
    rank: Option<u32>,
    /// The end of the text so far, squeezed, in which an opening may have begun.
    tail: String,
    /// The start of the last line, which shows the prefix of the next.
    last_line: String,
    traceback: Traceback,
    open: Option<OpenMessage>,
}

struct OpenMessage {
    /// Both are squeezed, and `text` starts with the opening.
    before: String,
    text: String,
    /// The start of the line that holds the opening.
    first_line: String,
    line_number: u64,
    stray_lines: usize,
    traceback: Vec<PrintedFrame>,
}

impl Writer {
    pub fn new(rank: Option<u32>) -> Self {
        Self {
            rank,
            ..Self::default()
        }
    }

    pub fn read(&mut self, line: &Line, line_number: u64, findings: &mut Findings) {
        let continuation = without_shared_words(line.text, &self.last_line);
        let mut text = self.tail.clone() + &squeezed(line.text);
        let mut starts = wordings::openings(&text, self.tail.len());
        if starts.is_empty() && continuation.len() < line.text.len() {
            text = self.tail.clone() + &squeezed(continuation);
            starts = wordings::openings(&text, self.tail.len());
        }

        let was_continued = self.continue_message(line.text, findings);
        if !was_continued {
            for &start in &starts {
                self.close(findings);
                let message = first_bytes(&text[start..], MAX_MESSAGE_BYTES);
                self.open = Some(OpenMessage {
                    before: last_bytes(&text[..start], TAIL_BYTES).into(),
                    text: message.into(),
                    first_line: first_bytes(line.text, MAX_PREFIX_BYTES).into(),
                    line_number,
                    stray_lines: 0,
                    traceback: self.traceback.frames().to_vec(),
                });
                if stop_of(message) != Some(Stop::RanOut) {
                    self.close(findings);
                }
            }
        }
        self.traceback.read(line, continuation);
        if !starts.is_empty() {
            self.traceback.end_at_message(line.text);
        }
        self.tail = last_bytes(&text, TAIL_BYTES).into();
        self.last_line = first_bytes(line.text, MAX_PREFIX_BYTES).into();
    }

    /// Returns whether `line` is the next piece of the open message.
    fn continue_message(&mut self, line: &str, findings: &mut Findings) -> bool {
        let Some(open) = &mut self.open else {
            return false;
        };
        for piece in possible_pieces(first_bytes(line, MAX_MESSAGE_BYTES), &open.first_line) {
            let longer = open.text.clone() + &squeezed(piece);
            let stop = stop_of(&longer);
            if stop != Some(Stop::Differs) && longer.len() > open.text.len() {
                open.text = longer;
                open.stray_lines = 0;
                if stop.is_none() || open.text.len() > MAX_MESSAGE_BYTES {
                    self.close(findings);
                }
                return true;
            }
        }
        open.stray_lines += 1;
        // What follows another traceback is the rest of another message.
        if open.stray_lines > MAX_STRAY_LINES || Traceback::is_heading(line) {
            self.close(findings);
        }
        false
    }

    /// Hands in the open message, as far as it has come.
    pub fn close(&mut self, findings: &mut Findings) {
        let Some(open) = self.open.take() else { return };
        if let Some(message) = wordings::message(&open.before, &open.text) {
            let logged = LoggedMessage {
                message,
                rank: self.rank,
                traceback: open.traceback,
                times: 1,
            };
            findings.add(logged, open.line_number);
        }
    }
}

/// What `line` may add to a message that began on `first_line`, likeliest first.
fn possible_pieces<'a>(line: &'a str, first_line: &str) -> Vec<&'a str> {
    let mut pieces = vec![without_shared_words(line, first_line), line];
    let mut rest = line;
    for _ in 0..MAX_PREFIX_WORDS {
        let Some((_, after)) = rest.split_once(char::is_whitespace) else {
            break;
        };
        rest = after.trim_start();
        // The end of a stray line may well be a number or a size, which would continue any figure.
        if rest.split_whitespace().nth(2).is_some() {
            pieces.push(rest);
        }
    }
    pieces
}

fn stop_of(text: &str) -> Option<Stop> {
    wordings::read(text).map_or(Some(Stop::Differs), |reading| reading.stop)
}

fn first_bytes(text: &str, count: usize) -> &str {
    let end = (0..=count.min(text.len())).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

fn last_bytes(text: &str, count: usize) -> &str {
    let start =
        (text.len().saturating_sub(count)..text.len()).find(|&start| text.is_char_boundary(start));
    &text[start.unwrap_or(text.len())..]
}
