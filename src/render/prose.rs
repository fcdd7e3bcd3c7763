//! Finds the code in a sentence, which text spells between backticks and other formats in their own way.
//!
//! Sentences also hold names from the input, whose backticks are only text. So code is known by what it says: it is
//! one of our commands.

use serde::Serialize;

const COMMAND_START: &str = "`stormlog-peak ";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    pub text: String,
    pub is_code: bool,
}

/// The parts of `sentence` in order, without the backticks around code.
pub fn spans(sentence: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut add = |text: &str, is_code| {
        if !text.is_empty() {
            let text = text.into();
            spans.push(Span { text, is_code });
        }
    };
    let mut done = 0;
    for (start, _) in sentence.match_indices(COMMAND_START) {
        let after_words = sentence[start + 1..].trim_start_matches(is_in_command);
        if start >= done && after_words.starts_with('`') {
            let end = sentence.len() - after_words.len();
            add(&sentence[done..start], false);
            add(&sentence[start + 1..end], true);
            done = end + 1;
        }
    }
    add(&sentence[done..], false);
    spans
}

/// None of these means anything to HTML or inside Markdown's code.
fn is_in_command(character: char) -> bool {
    character.is_ascii_lowercase() || matches!(character, ' ' | '-')
}
