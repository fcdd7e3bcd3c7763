//! Makes text from a file fit to show. Every name passes through here before any format sees it.

use std::borrow::Cow;

use super::redact::redact;
use crate::model::Tensor;

/// C++ template names run to thousands of characters.
const MAX_CHARS: usize = 300;

/// Replaces whatever could steer a terminal, reorder a line or make XML invalid.
pub fn clean(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let replace = |c| {
        if matches!(c, '\t' | '\n' | '\r') {
            ' '
        } else {
            char::REPLACEMENT_CHARACTER
        }
    };
    text.chars()
        .map(|c| if is_unsafe(c) { replace(c) } else { c })
        .collect()
}

/// Cleans a name and bounds its length.
pub fn clean_name(text: &str) -> String {
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", clean(&text[..end])),
        None => clean(text).into_owned(),
    }
}

/// Cleans free text, such as an annotation, and takes out the paths, addresses and secrets in it.
pub fn scrub(text: &str) -> String {
    redact(clean_name(text))
}

/// [`scrub`] for an event's optional text, where PyTorch writes `N/A` for none.
pub fn scrub_remark(text: &str) -> Option<String> {
    (!matches!(text, "" | "N/A")).then(|| scrub(text))
}

pub fn scrub_tensor(tensor: &Tensor) -> Tensor {
    Tensor {
        name: tensor.name.as_deref().map(scrub),
        dtype: scrub(&tensor.dtype),
        ..tensor.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clean_replaces_escapes_and_direction_overrides() {
        assert_eq!(
            clean("a\x1b[2J\u{202e}b\nc\u{ffff}"),
            "a\u{fffd}[2J\u{fffd}b c\u{fffd}"
        );
    }
}
