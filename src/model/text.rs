//! The one boundary between text in a file and text in a report.
//!
//! Answers hold a file's words only as [`Text`], and a `Text` can only be made by cleaning. Each format then
//! escapes it for itself.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::redact::redact;

/// C++ template names run to thousands of characters.
const MAX_NAME_CHARS: usize = 300;

/// Text that is fit to show: nothing in it can steer a terminal, reorder a line or make XML invalid.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Arc<str>);

impl Text {
    /// For what the user typed or asked to see in full, such as an input's name or a line of source.
    pub(crate) fn verbatim(raw: &str) -> Self {
        if !raw.contains(is_unsafe) {
            return Self(raw.into());
        }
        let cleaned: String = raw.chars().map(replace_unsafe).collect();
        Self(cleaned.into())
    }

    /// Like [`Self::verbatim`], but of bounded length. For a name that holds nothing private.
    pub(crate) fn name(raw: &str) -> Self {
        match raw.char_indices().nth(MAX_NAME_CHARS) {
            Some((end, _)) => Self::verbatim(&format!("{}…", &raw[..end])),
            None => Self::verbatim(raw),
        }
    }

    /// Like [`Self::name`], but without paths, addresses and secrets. For anything that a program may have written.
    pub(crate) fn redacted(raw: &str) -> Self {
        Self(redact(Self::name(raw).to_string()).into())
    }

    /// The text itself.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn is_unsafe(character: char) -> bool {
    let changes_direction = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    let breaks_the_line = matches!(character, '\u{2028}' | '\u{2029}');
    let is_invalid_in_xml = matches!(character, '\u{fffe}' | '\u{ffff}');
    character.is_control() || changes_direction || breaks_the_line || is_invalid_in_xml
}

fn replace_unsafe(character: char) -> char {
    match character {
        '\t' | '\n' | '\r' => ' ',
        _ if is_unsafe(character) => char::REPLACEMENT_CHARACTER,
        _ => character,
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl serde::Serialize for Text {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_overrides_are_replaced() {
        assert_eq!(
            Text::verbatim("a\x1b[2J\u{202e}b\nc\u{ffff}"),
            "a\u{fffd}[2J\u{fffd}b c\u{fffd}"
        );
    }

    #[test]
    fn a_long_name_is_cut_at_a_character() {
        assert_eq!(
            Text::name(&"é".repeat(400)).chars().count(),
            MAX_NAME_CHARS + 1
        );
    }
}
