//! What the page says where a file does not tell who freed a block, or in which module it was made.

use serde::Serialize;

use crate::analysis::{Explorer, NoModule};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gaps {
    no_free_stack: &'static str,
    /// By [`NoModule`].
    no_module: [&'static str; NoModule::ALL.len()],
}

impl Gaps {
    pub fn new(explorer: &Explorer) -> Self {
        let no_free_stack = if explorer.frees_repeat_allocations() {
            "The file has no stack for this free: its frees only repeat the stack of the allocation. \
             Record with context=\"all\" to see what frees a block."
        } else {
            "The file has no stack for this free."
        };
        Self {
            no_free_stack,
            no_module: NoModule::ALL.map(no_module),
        }
    }
}

/// Each follows a size: "12 MiB was made outside any module."
fn no_module(reason: NoModule) -> &'static str {
    match reason {
        NoModule::Outside => "was made outside any module.",
        NoModule::Backward => "was made in the backward pass, and the file ties it to no module.",
        NoModule::NoPythonFrames => "has no Python frames in its stack, so its module is unknown.",
        NoModule::NoStack => "has no stack, so its module is unknown.",
    }
}
