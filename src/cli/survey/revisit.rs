//! Gives the files of a job whole, and reads again those that were not kept.

use std::path::Path;

use indicatif::ProgressBar;

use super::Survey;
use crate::analysis::{Analysis, Content, Job, Loader, Piece, Recordings};
use crate::cli::places::Place;
use crate::cli::{Exit, Failure, workers};
use crate::model::{Map, Set};

impl Survey<'_> {
    /// Calls `each` on `files`, which all lie in one input, in the order in which that holds them.
    fn read_again(
        &self,
        files: &[usize],
        use_threads: bool,
        mut each: impl FnMut(usize, Analysis) + Send,
    ) -> Result<(), Failure> {
        let input = self.sources[files[0]].place.input;
        let mut awaited: Map<&Place, usize> = files
            .iter()
            .map(|&file| (&self.sources[file].place, file))
            .collect();
        // An archive inside an archive must be entered to reach its members.
        let members: Set<&Path> = awaited
            .keys()
            .flat_map(|place| Path::new(&place.member).ancestors())
            .collect();
        let wanted = |member: &str| members.contains(Path::new(member));
        let mut deliver = |piece: Piece| {
            let place = Place {
                input,
                member: piece.member,
                ordinal: piece.ordinal,
            };
            if let Content::Recording(analysis) = piece.content
                && let Some(&file) = awaited.get(&place)
                && analysis.stored_events() == self.sources[file].events
            {
                awaited.remove(&self.sources[file].place);
                each(
                    file,
                    self.completed(analysis, &self.job.files[file], &place),
                );
            }
        };
        if let Ok(source) = self.inputs[input].open(&ProgressBar::hidden()) {
            Loader {
                reads_logs: false,
                use_threads,
                wanted: &wanted,
                deliver: &mut deliver,
            }
            .load(source);
        }
        if awaited.is_empty() {
            return Ok(());
        }
        Err(Failure::new(
            Exit::InvalidInput,
            self.inputs[input].path.display(),
            "it changed while it was being read",
        ))
    }
}

impl Recordings for Survey<'_> {
    type Error = Failure;

    fn job(&self) -> &Job {
        &self.job
    }

    fn open(&self, file: usize) -> Result<Analysis, Failure> {
        let mut opened = self.sources[file].kept.clone();
        if opened.is_none() {
            self.read_again(&[file], true, |_, analysis| opened = Some(analysis))?;
        }
        Ok(opened.expect("reading again fails unless it finds the file"))
    }

    fn visit_all<T: Send>(
        &self,
        each: impl Fn(usize, &Analysis) -> T + Sync,
    ) -> Result<Vec<T>, Failure> {
        // Files of one archive that must be read again make one task, so that it is unpacked once.
        let files: Vec<usize> = (0..self.sources.len()).collect();
        let are_read_together = |&a: &usize, &b: &usize| {
            let (a, b) = (&self.sources[a], &self.sources[b]);
            a.kept.is_none() && b.kept.is_none() && a.place.input == b.place.input
        };
        let tasks: Vec<&[usize]> = files.chunk_by(are_read_together).collect();
        let run = |task: usize| -> Result<Vec<(usize, T)>, Failure> {
            let (files, mut answers) = (tasks[task], Vec::new());
            match &self.sources[files[0]].kept {
                Some(analysis) => answers.push((files[0], each(files[0], analysis))),
                None => self.read_again(files, false, |file, analysis| {
                    answers.push((file, each(file, &analysis)))
                })?,
            }
            Ok(answers)
        };
        let mut answers = Vec::new();
        for outcome in workers::each(tasks.len(), run) {
            answers.extend(outcome?);
        }
        answers.sort_by_key(|&(file, _)| file);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    }
}
