//! Any bytes, through the library and through the command. `docs/development.md` says how to run it.

#![no_main]

#[path = "../../tests/suite/support/exercise.rs"]
mod exercise;
#[expect(dead_code, reason = "the tests use more of it")]
#[path = "../../tests/suite/support/packing.rs"]
mod packing;
#[path = "../../tests/suite/support/recipe.rs"]
mod recipe;

use std::ffi::OsString;
use std::io::Write;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let bytes = recipe::build(input);
    let variant = input.len();
    exercise::exercise(&bytes, variant);
    run_command(&bytes, variant);
});

fn run_command(bytes: &[u8], variant: usize) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let mut words = vec![OsString::from("stormlog-peak")];
    words.extend(exercise::arguments(variant).iter().map(OsString::from));
    words.push(file.path().into());
    let code = stormlog_peak::cli::main_with(words);
    assert!(
        exercise::ORDERLY_EXITS.contains(&code.into()),
        "the command exited with {code}"
    );
}
