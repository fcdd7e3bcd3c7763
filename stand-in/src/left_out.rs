//! Tells the recorder what this process used that the figures leave out or only estimate.

use std::ffi::c_int;

use crate::device::state;
use crate::ffi::{Status, TextOut};

/// Memory that only a GPU could size or place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftOut {
    CudnnWorkspaces,
    /// These alone are outside PyTorch's allocator.
    NcclBuffers,
    /// Unlike the others it is in the figures, as an estimate.
    CudnnRecurrent,
    CusolverWorkspaces,
    CufftWorkspaces,
    ManagedMemory,
}

impl LeftOut {
    /// As a recording spells it.
    fn word(self) -> &'static str {
        match self {
            LeftOut::CudnnWorkspaces => "cudnn_workspaces",
            LeftOut::NcclBuffers => "nccl_buffers",
            LeftOut::CudnnRecurrent => "cudnn_recurrent",
            LeftOut::CusolverWorkspaces => "cusolver_workspaces",
            LeftOut::CufftWorkspaces => "cufft_workspaces",
            LeftOut::ManagedMemory => "managed_memory",
        }
    }

    pub fn note(self) {
        state().left_out.insert(self);
    }
}

/// Exports functions that give a workspace of 0 bytes, and note that it is left out. The size has the type
/// `$size`, and follows `$count` parameters.
macro_rules! no_workspace {
    ($kind:ident, $size:ty, after $count:tt => $($name:ident)*) => {$(
        after_parameters! { $count, $name(size: $crate::ffi::Out<$size>) {
            $crate::left_out::LeftOut::$kind.note();
            size.answer(0)
        }}
    )*};
}

/// Writes the words, separated by spaces and ended by a zero byte. A refused call is `uncovered:FUNCTION`.
#[unsafe(no_mangle)]
extern "C" fn stormlog_peak_left_out(buffer: TextOut, room: c_int) -> Status {
    let state = state();
    let mut words: Vec<String> = state.left_out.iter().map(|it| it.word().into()).collect();
    words.extend(state.reported.iter().map(|it| format!("uncovered:{it}")));
    buffer.answer(&join_whole_words(&words, room.max(0) as usize), room)
}

/// A word that was cut short would name something else, so one that does not fit is dropped.
fn join_whole_words(words: &[String], room: usize) -> String {
    let mut text = String::new();
    for word in words {
        // Each word is followed by a space, and the last by the zero byte.
        if text.len() + word.len() < room {
            text.push_str(word);
            text.push(' ');
        }
    }
    text.pop();
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_word_is_cut_short() {
        let words = ["one".to_owned(), "three".to_owned()];
        assert_eq!(join_whole_words(&words, 10), "one three");
        assert_eq!(join_whole_words(&words, 9), "one");
        assert_eq!(join_whole_words(&words, 0), "");
    }
}
