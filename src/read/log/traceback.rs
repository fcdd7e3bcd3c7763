//! Follows the traceback that one process is printing. These are the forms of a frame:
//!
//! ```text
//! File "/p/net.py", line 30, in forward            Python
//! File ~/p/net.py:30, in Net.forward(self, x)      IPython 8
//! Cell In[3], line 5, in step(x)                   IPython 8, for a cell
//! ~/p/net.py in forward(self, x)                   IPython 7, with `---> 30` on a later line
//! │ /p/net.py:30 in forward │                      rich
//! ```

use super::prefix::{Line, squeezed};
use crate::model::PrintedFrame;

/// A deeper traceback loses frames from its middle.
const MAX_FRAMES: usize = 128;
/// No path is longer, so a frame that is still not whole is something else.
const MAX_FRAME_BYTES: usize = 1024;
/// rich prints this many lines of source and local variables between a frame and the next, or the message.
const LINES_AFTER_FRAME: usize = 100;
/// The pieces of a wrapped line between an exception's name and the opening of its message.
const LINES_AFTER_EXCEPTION: usize = 4;
/// How an exception's text starts if one of our messages, or DataParallel's inner traceback, may follow.
const LEADS: [&str; 8] = [
    "CUDA",
    "cuda",
    "HIP",
    "XPU",
    "MPS",
    "Allocation",
    "[enforce",
    "Caught",
];
const TOP_LEVEL: &str = "<module>";

#[derive(Default)]
pub struct Traceback {
    /// Outermost first.
    frames: Vec<PrintedFrame>,
    /// After this many more lines, the frames are not those of a message that comes.
    lines_left: usize,
    /// The pieces so far of a frame that is wrapped.
    unfinished: String,
    /// A frame of IPython 7 that waits for its line number.
    unnumbered: Option<PrintedFrame>,
    /// Of the widest line so far. Only a line of this width may have been wrapped.
    width: usize,
    /// The last line was such a one, and ended in a function's name.
    name_may_go_on: bool,
}

impl Traceback {
    pub fn is_heading(text: &str) -> bool {
        text.contains("Traceback (most")
    }

    pub fn frames(&self) -> &[PrintedFrame] {
        &self.frames
    }

    /// `text` holds a message, which takes the frames unless it is only quoted in a line of source.
    pub fn end_at_message(&mut self, text: &str) {
        if !text.contains(" in str(") {
            *self = Self::default();
        }
    }

    /// `continuation` is the line's text, as it reads if it is a later piece of the line before.
    pub fn read(&mut self, line: &Line, continuation: &str) {
        if Self::is_heading(line.text) {
            // DataParallel and DataLoader print a worker's traceback after that of the call which waited for it.
            if !line.text.contains("Original Traceback") {
                *self = Self::default();
            }
            self.width = line.width;
            return;
        }
        self.width = self.width.max(line.width);
        let name_may_go_on = std::mem::take(&mut self.name_may_go_on);
        if let Some(frame) = self.frame_ending_on(line, continuation) {
            if self.frames.len() == MAX_FRAMES {
                self.frames.remove(MAX_FRAMES / 2);
            }
            self.name_may_go_on = line.width == self.width && !line.is_boxed;
            self.frames.push(frame);
            self.lines_left = LINES_AFTER_FRAME;
            return;
        }
        if name_may_go_on
            && is_rest_of_name(line, continuation)
            && let Some(last) = self.frames.last_mut()
        {
            last.function += continuation;
        }
        if let Some(last) = self.frames.last_mut()
            && last.function.starts_with('<')
            && !last.function.ends_with('>')
            && line.text.is_empty()
        {
            // On a line of its own, the end of `<module>` was taken for the mark of a quotation.
            last.function.push('>');
        }
        if let Some(text) = exception_text(line.text) {
            let may_lead = LEADS
                .iter()
                .any(|lead| text.starts_with(lead) || lead.starts_with(text));
            self.lines_left = if may_lead { LINES_AFTER_EXCEPTION } else { 0 };
        }
        match self.lines_left.checked_sub(1) {
            Some(left) => self.lines_left = left,
            None => self.frames.clear(),
        }
    }

    fn frame_ending_on(&mut self, line: &Line, continuation: &str) -> Option<PrintedFrame> {
        let earlier = std::mem::take(&mut self.unfinished);
        if let Some(number) = marked_line_number(line.text)
            && let Some(frame) = self.unnumbered.take()
        {
            return Some(PrintedFrame {
                line: number,
                ..frame
            });
        }
        let text = match frame_start(line) {
            Some(start) if earlier.is_empty() || !line.is_boxed => start.to_owned(),
            _ if !earlier.is_empty() && !line.text.is_empty() => earlier + continuation,
            _ => {
                self.unnumbered = old_ipython_frame(line.text).or(self.unnumbered.take());
                return None;
            }
        };
        if text.len() > MAX_FRAME_BYTES {
            return None;
        }
        let frame = python_frame(&text)
            .or_else(|| cell_frame(&text))
            .or_else(|| colon_frame(&text));
        if frame.is_none() {
            self.unfinished = text;
        }
        frame
    }
}

/// What follows `SomeError:`, if the line names an exception.
pub fn exception_text(text: &str) -> Option<&str> {
    let (before, after) = ["Error:", "Exception:"]
        .iter()
        .find_map(|ending| text.split_once(ending))?;
    Some(after.trim_start()).filter(|_| !before.contains("except "))
}

/// The line from where a frame starts on it.
fn frame_start<'a>(line: &Line<'a>) -> Option<&'a str> {
    let text = line.text;
    if let Some(start) = text.find("File \"").or_else(|| text.find("Cell In")) {
        return Some(&text[start..]);
    }
    // Wrapping may part even the first word.
    let last_word = text.split_whitespace().next_back()?;
    if "File".starts_with(last_word) {
        return Some(last_word);
    }
    let after_file = text.strip_prefix("File ");
    let text = after_file.unwrap_or(text);
    let first_word = text.split_whitespace().next()?;
    let is_path = first_word.contains(['/', '\\', '<']) || first_word.contains(".py:");
    Some(text).filter(|_| is_path && (line.is_boxed || after_file.is_some()))
}

fn python_frame(text: &str) -> Option<PrintedFrame> {
    let (file, rest) = text
        .strip_prefix("File")?
        .trim_start()
        .strip_prefix('"')?
        .split_once('"')?;
    let (line, function) =
        line_and_function(rest.trim_start_matches([',', ' ']).strip_prefix("line")?)?;
    frame(file, line, function?)
}

fn cell_frame(text: &str) -> Option<PrintedFrame> {
    let (cell, rest) = text.strip_prefix("Cell ")?.split_once(", line")?;
    let (line, function) = line_and_function(rest)?;
    let number: u32 = squeezed(cell)
        .strip_prefix("In[")?
        .strip_suffix(']')?
        .parse()
        .ok()?;
    frame(
        &format!("In[{number}]"),
        line,
        function.unwrap_or(TOP_LEVEL),
    )
}

/// The form of rich and IPython 8. A path may have colons of its own.
fn colon_frame(text: &str) -> Option<PrintedFrame> {
    text.match_indices(':').find_map(|(at, _)| {
        let (line, function) = line_and_function(&text[at + 1..])?;
        let file = text[..at].trim_end();
        let name = file.rsplit(['/', '\\']).next()?;
        // This form has no quotes, so other text could pass for it.
        let is_source = name.ends_with(".py") && !name.contains(' ')
            || file.starts_with('<') && file.ends_with('>');
        frame(file, line, function?).filter(|_| is_source)
    })
}

fn old_ipython_frame(text: &str) -> Option<PrintedFrame> {
    let (file, function) = text.split_once(" in ")?;
    if let Some(cell) = file.strip_prefix("Input In [") {
        let number: u32 = cell.strip_suffix("],")?.parse().ok()?;
        return frame(&format!("In[{number}]"), 0, function);
    }
    if file.ends_with(".py") || file.starts_with("<ipython-input-") {
        return frame(file, 0, function);
    }
    None
}

/// Parts ` 30, in forward`. Wrapping may have taken any of its spaces.
fn line_and_function(text: &str) -> Option<(u32, Option<&str>)> {
    let text = text.trim_start();
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let function = rest.trim_start_matches([',', ' ']).strip_prefix("in");
    Some((digits.parse().ok()?, function.map(str::trim_start)))
}

/// The 30 of `---> 30     x = f(x)`.
fn marked_line_number(text: &str) -> Option<u32> {
    let rest = text
        .strip_prefix('-')?
        .trim_start_matches('-')
        .strip_prefix('>')?;
    rest.split_whitespace().next()?.parse().ok()
}

/// `None` unless `function` starts with a name. Nothing after the name is kept, so no other text gets into a report.
fn frame(file: &str, line: u32, function: &str) -> Option<PrintedFrame> {
    let function = if function.starts_with("<cell line") {
        TOP_LEVEL
    } else {
        function
    };
    let end = function
        .find(|next| !is_of_name(next) && next != '.')
        .unwrap_or(function.len());
    // IPython names the class too, which the rules for frames do not expect.
    let name = function[..end]
        .rsplit('.')
        .next()
        .filter(|name| is_name(name))?;
    Some(PrintedFrame {
        file: file.into(),
        line,
        function: name.into(),
    })
}

/// A line of source may be one word too, but it is indented or a keyword.
fn is_rest_of_name(line: &Line, continuation: &str) -> bool {
    let prefix = &line.text[..line.text.len() - continuation.len()];
    let is_indented = line.is_indented || prefix.ends_with("  ");
    !is_indented && is_name(continuation) && !["raise", "return", "yield"].contains(&continuation)
}

fn is_name(word: &str) -> bool {
    !word.is_empty() && word.chars().all(is_of_name)
}

fn is_of_name(character: char) -> bool {
    character.is_alphanumeric() || "_<>".contains(character)
}
