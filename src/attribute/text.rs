//! Makes text from a file fit to show. Every name passes through here before any format sees it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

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
    let replace = |c| if matches!(c, '\t' | '\n' | '\r') { ' ' } else { char::REPLACEMENT_CHARACTER };
    text.chars().map(|c| if is_unsafe(c) { replace(c) } else { c }).collect()
}

/// Cleans a name and bounds its length.
pub fn clean_name(text: &str) -> String {
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", clean(&text[..end])),
        None => clean(text).into_owned(),
    }
}

/// Cleans free text, such as an annotation, and cuts each absolute path in it down to its file name.
pub fn scrub(text: &str) -> String {
    // A home directory anywhere, whose name may hold a space; then a path that no word runs into.
    static HOME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\b((?:home|users)\d*[/\\])(?:[\w.-]+(?: [\w.-]+){1,2}([/\\])|[\w.@-]+)"));
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(^|[^\w/\\])([/\\][^\s"'`()\[\]{}<>=,;|]*[/\\][^\s"'`()\[\]{}<>=,;|]*)"#));
    let text = clean_name(text);
    if !text.contains(['/', '\\']) {
        return text;
    }
    let file_name = |found: &Captures| {
        format!("{}{}", &found[1], found[2].rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or("/"))
    };
    PATH.replace_all(&HOME.replace_all(&text, "$1~$2"), file_name).into()
}

/// [`scrub`] for an event's optional text, where PyTorch writes `N/A` for none.
pub fn scrub_remark(text: &str) -> Option<String> {
    (!matches!(text, "" | "N/A")).then(|| scrub(text))
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub fn scrub_tensor(tensor: &Tensor) -> Tensor {
    Tensor { name: tensor.name.as_deref().map(scrub), dtype: scrub(&tensor.dtype), ..tensor.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scrub_keeps_only_the_file_name_of_an_absolute_path() {
        assert_eq!(scrub(r#"{"data": "/home/ana/sets/x.bin"} 0/1"#), r#"{"data": "x.bin"} 0/1"#);
        assert_eq!(scrub(r"load C:\Users\ana\m.pt, fwd/bwd"), "load C:m.pt, fwd/bwd");
        assert_eq!(scrub("cwd=/home/ana"), "cwd=~");
        assert_eq!(
            scrub(r"load/ckpt:/data/ana/m.pt `C:\Users\Ana Li\m.pt` ../home/ana/x"),
            "load/ckpt:m.pt `C:m.pt` ..x"
        );
    }

    #[test]
    fn clean_replaces_escapes_and_direction_overrides() {
        assert_eq!(clean("a\x1b[2J\u{202e}b\nc\u{ffff}"), "a\u{fffd}[2J\u{fffd}b c\u{fffd}");
    }
}
