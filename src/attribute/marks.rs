//! The two things that are known of a frame: what kind of code it is, and what it shows about the allocations
//! beneath it.

use crate::model::Role;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    User,
    Library,
    /// A function of PyTorch's API that does little but call an operator.
    Api,
    /// A method of one of PyTorch's own modules.
    TorchModule,
    /// Code that `torch.compile` generated.
    Compiled,
    /// Passes a call on.
    Wrapper,
    /// Python code of PyTorch's own that runs inside an operator, in place of its native kernel.
    Kernel,
    /// Starts the program or a thread.
    Launcher,
    /// The native entry point of an operator.
    Operator,
    /// The native function of an autograd node.
    Node,
    /// Any other native function.
    Native,
    /// The file gives its role.
    Stated(Role),
}

impl Class {
    pub fn is_native(self) -> bool {
        matches!(self, Self::Operator | Self::Node | Self::Native)
    }

    pub fn is_python(self) -> bool {
        !self.is_native() && !matches!(self, Self::Stated(_))
    }

    pub fn is_operator(self) -> bool {
        matches!(self, Self::Operator | Self::Stated(Role::Operator))
    }
}

/// A set of the constants below.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Marks(u32);

impl Marks {
    pub const NONE: Self = Self(0);
    /// A module is running forward.
    pub const FORWARD: Self = Self(1);
    /// The next frame inwards is a module's `forward`.
    pub const CALLS_MODULE: Self = Self(1 << 1);
    /// The forward half of a step, which an optimizer may call as its closure.
    pub const STEP_BODY: Self = Self(1 << 2);
    /// The autograd engine is running.
    pub const ENGINE: Self = Self(1 << 3);
    /// As the outermost Python frame, the engine called it.
    pub const ENTERS_BACKWARD: Self = Self(1 << 4);
    /// The calling thread's side of backward.
    pub const BACKWARD: Self = Self(1 << 5);
    /// An optimizer is running.
    pub const OPTIMIZER: Self = Self(1 << 6);
    /// Makes optimizer state.
    pub const STATE: Self = Self(1 << 7);
    /// Drops gradients.
    pub const ZERO_GRAD: Self = Self(1 << 8);
    /// A module's constructor.
    pub const CONSTRUCTS: Self = Self(1 << 9);
    /// Moves or loads a module's weights.
    pub const LOADS: Self = Self(1 << 10);
    /// Makes whole parameters from shards or from another device's.
    pub const GATHERS: Self = Self(1 << 11);
    /// A collective, or the making of its buffers.
    pub const COMMUNICATES: Self = Self(1 << 12);
    /// Gets scratch memory for cuBLAS or cuDNN.
    pub const WORKSPACE: Self = Self(1 << 13);
    /// Loads a batch.
    pub const INPUT: Self = Self(1 << 14);
    /// An operator that brings data to the device or makes up tokens.
    pub const FEEDS: Self = Self(1 << 15);
    /// Makes or extends a key-value cache. It counts only in the frame that calls PyTorch, since an engine runs the
    /// whole model while it sizes its cache.
    pub const KV_CACHE: Self = Self(1 << 16);
    /// One of PyTorch's convolutions.
    pub const CONVOLVES: Self = Self(1 << 17);
    /// Looks up embeddings.
    pub const EMBEDS: Self = Self(1 << 18);

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn has(self, mark: Self) -> bool {
        self.0 & mark.0 == mark.0
    }

    pub fn has_any(self, marks: Self) -> bool {
        self.0 & marks.0 != 0
    }
}
