//! What the page says whichever file is open: the gate's verdict, and every input that its menus lack.

use super::PagePart;
use super::opening::{Notice, Tone};
use crate::analysis::{Note, Report};
use crate::model::{IndexMap, Text};
use crate::render::wording;

pub fn notices(report: &Report, parts: &[PagePart]) -> Vec<Notice> {
    let mut notices = Vec::new();
    if let Some(gate) = &report.gate {
        let tone = if gate.is_passed() {
            Tone::Good
        } else {
            Tone::Alert
        };
        notices.push(Notice::new(tone, &[gate.to_string()]));
    }
    let mut left_out = Vec::from_iter(wording::unreadable_sentence(&report.unreadable));
    left_out.extend(not_in_menus(report, parts));
    for note in &report.notes {
        if matches!(note, Note::SavedStatesPassedOver { .. }) {
            left_out.push(note.to_string());
        }
    }
    for sentence in left_out {
        notices.push(Notice::new(Tone::Warning, &[sentence]));
    }
    notices
}

fn not_in_menus(report: &Report, parts: &[PagePart]) -> Vec<String> {
    let mut devices_by_file: IndexMap<&Text, usize> = IndexMap::default();
    for part in parts {
        *devices_by_file.entry(&part.file).or_default() += 1;
    }
    let (mut empty, mut absent, mut cut) = (Vec::new(), Vec::new(), Vec::new());
    for file in &report.files {
        match devices_by_file.get(&file.path) {
            None if file.devices.is_empty() => empty.push(file.path.clone()),
            None => absent.push(file.path.clone()),
            Some(&shown) if shown < file.devices.len() => cut.push(file.path.clone()),
            Some(_) => {}
        }
    }
    let sentences = [
        wording::list_after("These hold no device memory, and are left out", &empty),
        wording::list_after(
            "The menu has room for the worst files only, and lacks these",
            &absent,
        ),
        wording::list_after(
            "The menu has room for only the worst devices of these",
            &cut,
        ),
    ];
    sentences.into_iter().flatten().collect()
}
