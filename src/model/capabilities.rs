//! What a recording can answer. Each reader states this, so that nothing later needs to know what wrote the file.

/// The default is what a PyTorch snapshot can do.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// Segments, streams and requested sizes are real.
    pub has_segments: bool,
    pub event_sizes: EventSizes,
    /// There is no state at the dump. In its place, events may carry the allocator's own totals.
    pub has_running_totals: bool,
    pub stacks: Stacks,
    /// The operators' input shapes were recorded, and have been lost since.
    pub lost_input_shapes: bool,
    /// It counts only the tensors that the profiled operators used.
    pub counts_used_tensors_only: bool,
    /// Kernels ran on a GPU, but the memory events are all the CPU's.
    pub lacks_gpu_memory: bool,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            has_segments: true,
            event_sizes: EventSizes::Requests,
            has_running_totals: false,
            stacks: Stacks::Unwound,
            lost_input_shapes: false,
            counts_used_tensors_only: false,
            lacks_gpu_memory: false,
        }
    }
}

/// What the size of an allocation's event is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventSizes {
    /// What was asked for. The block is larger, by the allocator's rules.
    Requests,
    /// The block's own size.
    Blocks,
}

/// What the frames of a stack are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stacks {
    /// The thread's frames as it allocated: Python's, and perhaps native ones.
    Unwound,
    /// The spans of a profiler that were open.
    Spans,
    /// Call paths as a report showed them, with their categories and modules. They must come back unchanged, and
    /// the frames that they leave out are gone.
    Finished {
        /// `None` if the file does not say which frames they show.
        frames: Option<Frames>,
        full_paths: bool,
    },
}

impl Stacks {
    pub fn are_finished(self) -> bool {
        matches!(self, Self::Finished { .. })
    }
}

/// Which frames a call path shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Frames {
    /// The user's and libraries' Python frames, then the operator.
    #[default]
    Auto,
    /// Every Python frame.
    Python,
    /// Native frames too.
    All,
}

impl Frames {
    /// Every choice.
    pub const ALL: [Self; 3] = [Self::Auto, Self::Python, Self::All];

    /// As `--frames` and saved states spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Python => "python",
            Self::All => "all",
        }
    }
}
