//! Parts a line into what launchers, loggers and boxes put before it, and what the program printed.
//!
//! ```text
//! > 2027-01-02T10:00:00Z node7: [rank3]: ERROR [core.py:38]   File "train.py", line 9, in main
//!   time                 writer writer   level source         text
//! ```

/// A longer group in brackets is part of the text.
const MAX_TAG_BYTES: usize = 100;
const LEVELS: [&str; 8] = [
    "DEBUG", "INFO", "WARN", "WARNING", "ERROR", "CRITICAL", "stdout", "stderr",
];
/// The edges of rich's boxes.
const BOX_EDGES: [char; 3] = ['│', '┃', '║'];

pub struct Line<'a> {
    /// The tags that tell one process's lines from another's. Empty if there are none.
    pub writer: String,
    pub rank: Option<u32>,
    /// Without white space around it.
    pub text: &'a str,
    pub is_indented: bool,
    pub is_boxed: bool,
    /// In characters, with the prefix.
    pub width: usize,
}

impl<'a> Line<'a> {
    pub fn new(whole: &'a str) -> Self {
        let mut line = Self {
            writer: String::new(),
            rank: None,
            text: whole,
            is_indented: false,
            is_boxed: false,
            width: whole.chars().count(),
        };
        loop {
            // One space belongs to the tag before it.
            line.is_indented = line.text.starts_with("  ");
            line.text = line.text.trim_start();
            let Some(length) = line.take_tag() else { break };
            line.text = &line.text[length..];
        }
        line.text = line
            .text
            .trim_end_matches(|last: char| last.is_whitespace() || BOX_EDGES.contains(&last));
        line
    }

    /// The length of the tag that the text starts with, if it does.
    fn take_tag(&mut self) -> Option<usize> {
        let text = self.text;
        let first = text.chars().next()?;
        if BOX_EDGES.contains(&first) {
            self.is_boxed = true;
            return Some(first.len_utf8());
        }
        // A quotation in Markdown, and the margin of an exception group.
        if first == '>' || first == '|' {
            return Some(1);
        }
        if let Some(group) = leading_group(text) {
            let inside = &group[1..group.len() - 1];
            self.rank = rank_in(inside).or(self.rank);
            if names_a_process(inside) {
                self.writer += group;
            }
            return Some(group.len() + usize::from(text[group.len()..].starts_with(':')));
        }
        let mut words = text.split_whitespace();
        let word = words.next()?;
        if is_time(word) || word == "-" || LEVELS.contains(&word.trim_end_matches(':')) {
            return Some(word.len());
        }
        // `3:` from srun, `node7:` from pdsh, and `trainer-1 |` from Docker Compose.
        let is_label = word.strip_suffix(':').is_some_and(is_numbered_name)
            || is_numbered_name(word) && words.next() == Some("|");
        if is_label {
            self.writer += word;
            return Some(word.len());
        }
        None
    }
}

/// Such as `[rank3]`, mpirun's `<stderr>` or Ray's `(Worker pid=81)`.
fn leading_group(text: &str) -> Option<&str> {
    let close = match text.bytes().next()? {
        b'[' => b']',
        b'(' => b')',
        b'<' => b'>',
        _ => return None,
    };
    let end = text
        .bytes()
        .take(MAX_TAG_BYTES)
        .position(|byte| byte == close)?;
    let group = &text[..=end];
    let is_tag = match close {
        b')' => group.contains("pid="),
        b'>' => group == "<stderr>" || group == "<stdout>",
        _ => true,
    };
    Some(group).filter(|_| is_tag)
}

/// The 3 of `rank3`, `Rank 3` or `rank=3`, and of mpirun's `1,3`.
fn rank_in(tag: &str) -> Option<u32> {
    let number = ["rank", "Rank", "RANK", "1,"]
        .iter()
        .find_map(|word| tag.strip_prefix(word))?;
    number.trim_start_matches([' ', '=', ':', '_']).parse().ok()
}

fn names_a_process(tag: &str) -> bool {
    rank_in(tag).is_some()
        || tag.contains("pid=")
        || tag.starts_with("pod/")
        || is_numbered_name(tag) && !tag.contains('.') && !is_time(tag)
}

fn is_numbered_name(word: &str) -> bool {
    let is_of_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    word.bytes().all(is_of_name) && word.bytes().any(|byte| byte.is_ascii_digit())
}

/// A date, a time of day or both. No piece of a size is one, since a size has only a point between its digits.
fn is_time(word: &str) -> bool {
    let joins_digits = |three: &[u8]| {
        three[0].is_ascii_digit() && b"-/:".contains(&three[1]) && three[2].is_ascii_digit()
    };
    word.bytes()
        .all(|byte| byte.is_ascii_digit() || b"-/:.,+TZ".contains(&byte))
        && word.as_bytes().windows(3).any(joins_digits)
}

/// `text` without the leading words that it shares with `model`, but for their digits. That removes a prefix of a
/// kind that we do not know: after `12.5s 88 Tried to allocate 6`, `12.6s 89 4.00 MiB` becomes `4.00 MiB`.
pub fn without_shared_words<'a>(text: &'a str, model: &str) -> &'a str {
    /// Each run of digits becomes one 0.
    fn shape(word: &str) -> impl Iterator<Item = u8> {
        let runs = word
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        runs.map(|run| {
            if run[0].is_ascii_digit() {
                b'0'
            } else {
                run[0]
            }
        })
    }
    let mut rest = text;
    for known in model.split_whitespace() {
        match rest.split_once(char::is_whitespace) {
            Some((word, after)) if shape(word).eq(shape(known)) => rest = after.trim_start(),
            _ => break,
        }
    }
    rest
}

/// Wrapping adds and drops white space, so wordings are matched without any. Markdown's emphasis goes too.
pub fn squeezed(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    kept.extend(
        text.chars()
            .filter(|&next| !next.is_whitespace() && next != '*' && next != '`'),
    );
    kept
}
