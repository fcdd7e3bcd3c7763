//! The call path of a printed traceback, by the same rules as for a recorded stack.

use std::sync::Arc;

use super::frames::FrameKinds;
use super::labeller::Labeller;
use super::{CallPath, Naming};
use crate::model::{Frame, PrintedFrame, Recording, StackId};

/// `traceback` is outermost first.
pub fn path_of_traceback(traceback: &[PrintedFrame], naming: &Naming) -> CallPath {
    let mut recording = Recording::default();
    let tables = &mut recording.tables;
    let mut ids = Vec::new();
    for frame in traceback.iter().rev() {
        let name = tables.add_str(frame.function.as_bytes());
        let file = tables.add_str(frame.file.as_bytes());
        ids.push(tables.add_frame(Frame::new(name, file, frame.line, None)));
    }
    let stack = tables.add_stack(&ids);

    let frames = FrameKinds::new(Arc::new(recording));
    let mut labeller = Labeller::new(&frames, naming.frames, naming);
    let path = labeller.path(&frames, stack, StackId::EMPTY);
    labeller.labels.call_path(path)
}
