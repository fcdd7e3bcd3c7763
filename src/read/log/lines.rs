//! From a log's bytes to the lines that the program printed: out of JSON, unescaped, and without colour.

use std::borrow::Cow;

use serde_json::Value;

/// Where log collectors put a line of output.
const TEXT_KEYS: [&str; 7] = [
    "log",
    "message",
    "msg",
    "text",
    "textPayload",
    "line",
    "MESSAGE",
];
/// Signs that a line is a quoted string. A bare `\n` is none, since Windows has paths such as `C:\new`.
const ESCAPES: [&str; 7] = [
    "\\\"",
    "\\n ",
    "\\n\"",
    "\\n'",
    "\\nCurrently",
    "\\u001b",
    "\\u000",
];
/// What is left of the escape character in text that was copied, or went through syslog or `repr`.
const SPELLED_ESCAPES: [&str; 5] = ["^[", "#033", "\\x1b", "␛", "\u{fffd}"];

/// Calls `read` with each line of `block`.
pub fn each(block: &[u8], read: &mut dyn FnMut(&str)) {
    for line in split(&String::from_utf8_lossy(block)) {
        if line.starts_with('{')
            && let Ok(record) = serde_json::from_str::<Value>(line)
        {
            each_in_json(&record, false, read);
        } else if line.contains('\\') && ESCAPES.iter().any(|escape| line.contains(escape)) {
            // A notebook's file has each frame as a string on a line of its own.
            let text = line.trim_start().strip_prefix('"').unwrap_or(line);
            each_in_text(&unescaped(text), read);
        } else if line.contains("(most recent call last):") && line.contains("File \"") {
            each_in_text(&with_line_breaks(line), read);
        } else {
            read(&plain(line));
        }
    }
}

fn split(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .flat_map(|line| line.split('\r'))
        .filter(|line| !line.is_empty())
}

fn each_in_text(text: &str, read: &mut dyn FnMut(&str)) {
    split(text).for_each(|line| read(&plain(line)));
}

/// A record's other strings, such as its time and level, would come between the pieces of a wrapped line.
fn each_in_json(value: &Value, is_output: bool, read: &mut dyn FnMut(&str)) {
    match value {
        Value::String(text) if is_output || text.contains('\n') || text.contains("memory") => {
            each_in_text(text, read);
        }
        Value::Array(items) => items.iter().for_each(|item| each_in_json(item, true, read)),
        Value::Object(fields) => {
            for (key, field) in fields {
                each_in_json(field, TEXT_KEYS.contains(&key.as_str()), read);
            }
        }
        _ => {}
    }
}

/// For a string of JSON or Python that is only a part of its line, or is cut short, which a parser would refuse.
fn unescaped(line: &str) -> String {
    let mut text = String::with_capacity(line.len());
    let mut rest = line;
    while let Some((before, after)) = rest.split_once('\\') {
        text += before;
        let code_point = after
            .get(1..5)
            .and_then(|digits| u32::from_str_radix(digits, 16).ok())
            .and_then(char::from_u32);
        let (character, length) = match (after.chars().next(), code_point) {
            (Some('n' | 'r'), _) => ('\n', 1),
            (Some('t'), _) => ('\t', 1),
            (Some('u'), Some(character)) => (character, 5),
            (Some(itself @ ('"' | '\'' | '\\' | '/')), _) => (itself, 1),
            _ => ('\\', 0),
        };
        text.push(character);
        rest = &after[length..];
    }
    text + rest
}

/// For a traceback whose line breaks were lost, or spelled `#012` by syslog. Each frame gets its line back.
fn with_line_breaks(line: &str) -> String {
    let line = line.replace("#012", "\n");
    let mut frames = Vec::new();
    for frame in line.split("File \"") {
        frames.push(match frame.split_once(", in ") {
            Some((place, rest)) => format!("{place}, in {}", rest.replacen(' ', "\n    ", 1)),
            None => frame.into(),
        });
    }
    frames.join("\nFile \"")
}

fn plain(line: &str) -> Cow<'_, str> {
    let mut line = Cow::Borrowed(line);
    if line.bytes().any(|byte| byte.is_ascii_control()) {
        line = anstream::adapter::strip_str(&with_gpu_number(&line))
            .to_string()
            .into();
    }
    if line
        .match_indices('[')
        .any(|(at, _)| colour_length(&line[at..]).is_some())
    {
        line = without_spelled_colours(&line).into();
    }
    line
}

/// PyTorch 2.3 prints the device's number as the character with that code.
fn with_gpu_number(line: &str) -> String {
    let Some((before, after)) = line.split_once("GPU ") else {
        return line.into();
    };
    match after.bytes().next() {
        Some(code @ 0..=15) => format!("{before}GPU {code}{}", &after[1..]),
        _ => line.into(),
    }
}

/// The length of a code such as `[0;31m` at the start of `text`.
fn colour_length(text: &str) -> Option<usize> {
    let numbers = text.strip_prefix('[')?;
    let rest = numbers.trim_start_matches(|next: char| next.is_ascii_digit() || next == ';');
    if rest.len() < numbers.len() && rest.starts_with('m') {
        Some(text.len() - rest.len() + 1)
    } else {
        None
    }
}

fn without_spelled_colours(line: &str) -> String {
    let mut text = String::with_capacity(line.len());
    let mut kept_from = 0;
    for (at, _) in line.match_indices('[') {
        if let Some(length) = colour_length(&line[at..]) {
            let before = &line[kept_from..at];
            text += SPELLED_ESCAPES
                .iter()
                .find_map(|escape| before.strip_suffix(escape))
                .unwrap_or(before);
            kept_from = at + length;
        }
    }
    text + &line[kept_from..]
}
