//! Any bytes, through the readers, the replay and every format. `docs/development.md` says how to run it.

#![no_main]

#[path = "../../tests/suite/support/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise::exercise(bytes, bytes.len());
});
