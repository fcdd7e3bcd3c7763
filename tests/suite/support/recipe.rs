//! Builds the files that random edits cannot, because a checksum or a length would be wrong. The fuzzer shares this file.
//!
//! An input may start with a recipe: `#`, a letter for each step, and a newline. Each step is applied to what follows.
//! So this is a snapshot with the recorder's note, twice in a tar file, compressed with gzip:
//!
//! ```text
//! #rtg
//! {"version": 2, "ended": "exit", "steps": 3, "peaks": []}
//! PICKLE
//! ```

use super::packing::{bzip2, gzip, tar, torch_save, xz, zip};

/// An archive holds its content twice, so each further step could double the work.
const MAX_STEPS: usize = 4;

/// The file that `input` describes. Without a recipe, that is `input` itself.
pub fn build(input: &[u8]) -> Vec<u8> {
    let Some(described) = input.strip_prefix(b"#") else {
        return input.to_vec();
    };
    let (steps, content) = first_line_and_rest(described);
    let mut file = content.to_vec();
    for &step in steps.iter().take(MAX_STEPS) {
        file = apply(step, &file);
    }
    file
}

fn apply(step: u8, bytes: &[u8]) -> Vec<u8> {
    let (line, rest) = first_line_and_rest(bytes);
    let ranks = [("job/rank0.pickle", bytes), ("job/rank1.pickle", bytes)];
    match step {
        // These take the first line as JSON, and the rest as the snapshot that it belongs to.
        b'r' => with_key(rest, "stormlog_peak_recording", line),
        b'n' => with_key(rest, "stormlog_peak_names", line),
        b'i' => tar(&[("cuda_tensor_attribution.json", line), ("a.pickle", rest)]),
        b't' => tar(&ranks),
        b'z' => zip(&ranks),
        b'c' => torch_save(bytes),
        b'g' => gzip(bytes),
        b'b' => bzip2(bytes),
        b'x' => xz(bytes),
        b's' => zstd::encode_all(bytes, 1).unwrap(),
        _ => bytes.to_vec(),
    }
}

fn first_line_and_rest(bytes: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
    let line = parts.next().unwrap_or_default();
    (line, parts.next().unwrap_or_default())
}

/// Adds a string to the pickle of a dict, after its other items.
fn with_key(pickle: &[u8], key: &str, text: &[u8]) -> Vec<u8> {
    const STRING: u8 = b'X';
    const SET_ITEMS_AND_STOP: &[u8] = b"u.";
    let mut extended = pickle
        .strip_suffix(SET_ITEMS_AND_STOP)
        .unwrap_or(pickle)
        .to_vec();
    for string in [key.as_bytes(), text] {
        extended.push(STRING);
        extended.extend(u32::try_from(string.len()).unwrap().to_le_bytes());
        extended.extend(string);
    }
    extended.extend(SET_ITEMS_AND_STOP);
    extended
}
