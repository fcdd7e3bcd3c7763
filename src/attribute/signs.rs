//! What a stack shows of the computation: the operations that findings look for, and the code that called them.

use std::cell::{Cell, OnceCell};

use super::clues::Clues;
use super::frames::FrameKinds;
use super::marks::{Class, Marks};
use super::stages::Stage;
use crate::model::{FrameId, Role, StackId};
use crate::replay::Allocation;

/// A set of the constants below.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Signs(u32);

impl Signs {
    const NONE: Self = Self(0);
    /// A product of matrices.
    pub const PRODUCT: Self = Self(1);
    /// A product with a layer's weights.
    pub const LINEAR: Self = Self(1 << 1);
    pub const SOFTMAX: Self = Self(1 << 2);
    /// A cross-entropy, or its `log_softmax`.
    pub const CROSS_ENTROPY: Self = Self(1 << 3);
    pub const DROPOUT: Self = Self(1 << 4);
    /// Autocast converts an operator's argument.
    pub const CASTS: Self = Self(1 << 5);
    /// An autocast region ends, which empties its cache.
    pub const LEAVES_AUTOCAST: Self = Self(1 << 6);
    /// A node of an autograd graph is destroyed.
    pub const DROPS_GRAPH: Self = Self(1 << 7);
    /// A decorator such as `@torch.no_grad()` is active.
    pub const SETS_GRAD_MODE: Self = Self(1 << 8);
    /// A function is named for evaluation or inference.
    pub const EVALUATES: Self = Self(1 << 9);
    /// `F.scaled_dot_product_attention`.
    pub const SDPA: Self = Self(1 << 10);
    /// `nn.MultiheadAttention`.
    pub const MULTI_HEAD: Self = Self(1 << 11);
    /// A model of the transformers library.
    pub const TRANSFORMERS: Self = Self(1 << 12);
    /// One of PyTorch's optimizers steps all weights at once.
    pub const FOREACH: Self = Self(1 << 13);
    /// One of PyTorch's optimizers that takes `fused=True`.
    pub const CAN_FUSE: Self = Self(1 << 14);
    /// An optimizer of a library that quantizes its state.
    pub const QUANTIZES_STATE: Self = Self(1 << 15);
    /// Any code of `torch.optim`.
    pub const IN_OPTIMIZER: Self = Self(1 << 16);
    /// The two halves of a softmax that is written out.
    pub const EXPONENTIAL: Self = Self(1 << 17);
    pub const DIVISION: Self = Self(1 << 18);
    /// `torch.utils.checkpoint` is running.
    pub const CHECKPOINTED: Self = Self(1 << 19);
    /// A model of the timm library.
    pub const TIMM: Self = Self(1 << 20);

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether it has any of `signs`.
    pub fn has(self, signs: Self) -> bool {
        self.0 & signs.0 != 0
    }
}

/// By the name of an operator, without `aten::`, or of a Python function.
const OPERATIONS: &[(&str, Signs)] = &[
    ("matmul", Signs::PRODUCT),
    ("mm", Signs::PRODUCT),
    ("bmm", Signs::PRODUCT),
    ("baddbmm", Signs::PRODUCT),
    ("einsum", Signs::PRODUCT),
    ("linear", Signs::LINEAR),
    ("addmm", Signs::LINEAR),
    ("softmax", Signs::SOFTMAX),
    ("_softmax", Signs::SOFTMAX),
    ("_safe_softmax", Signs::SOFTMAX),
    ("exp", Signs::EXPONENTIAL),
    ("div", Signs::DIVISION),
    ("log_softmax", Signs::CROSS_ENTROPY),
    ("_log_softmax", Signs::CROSS_ENTROPY),
    ("dropout", Signs::DROPOUT),
    ("native_dropout", Signs::DROPOUT),
    ("_scaled_dot_product_attention_math", Signs::SDPA),
    ("multi_head_attention_forward", Signs::MULTI_HEAD),
    ("decorate_context", Signs::SETS_GRAD_MODE),
];

/// By a part of a Python file's path, and the start of the function's name.
const PYTHON_FILES: &[(&str, &str, Signs)] = &[
    ("torch/nn/modules/linear.py", "forward", Signs::LINEAR),
    ("amp/autocast_mode.py", "__exit__", Signs::LEAVES_AUTOCAST),
    ("transformers/models/", "", Signs::TRANSFORMERS),
    ("timm/models/", "", Signs::TIMM),
    ("torch/utils/checkpoint.py", "", Signs::CHECKPOINTED),
    ("torch/optim/", "", Signs::IN_OPTIMIZER),
    ("torch/optim/", "_multi_tensor_", Signs::FOREACH),
    ("torch/optim/adam.py", "step", Signs::CAN_FUSE),
    ("torch/optim/adamw.py", "step", Signs::CAN_FUSE),
    ("torch/optim/sgd.py", "step", Signs::CAN_FUSE),
    ("bitsandbytes/optim/", "", Signs::QUANTIZES_STATE),
    ("torchao/", "step", Signs::QUANTIZES_STATE),
];

/// A function with a word that starts so runs a model without training it.
const EVALUATION_WORDS: &[&str] = &["eval", "valid", "predict", "infer", "generate"];

/// What has been read of each frame and stack so far, by their ids.
pub(super) struct Readings {
    of_frames: Vec<Cell<Option<Signs>>>,
    of_stacks: Vec<Cell<Option<Signs>>>,
    code: Vec<OnceCell<Code>>,
}

#[derive(Clone)]
struct Code {
    frames: Box<[FrameId]>,
    /// How many of them lie outside every module's `forward`.
    outside_modules: usize,
}

impl Clues {
    #[inline]
    fn readings(&self) -> &Readings {
        self.readings.get_or_init(|| {
            let tables = self.frames.tables();
            Readings {
                of_frames: vec![Cell::new(None); tables.frames().len()],
                of_stacks: vec![Cell::new(None); tables.stack_count()],
                code: vec![OnceCell::new(); tables.stack_count()],
            }
        })
    }

    /// Those of all its frames.
    #[inline]
    pub fn signs(&self, stack: StackId) -> Signs {
        remembered(&self.readings().of_stacks[stack.0 as usize], || {
            let frames = self.frames.tables().stack(stack).iter();
            frames.fold(Signs::NONE, |all, &frame| all.with(self.frame_signs(frame)))
        })
    }

    pub fn frame_signs(&self, frame: FrameId) -> Signs {
        remembered(&self.readings().of_frames[frame.0 as usize], || {
            signs_of(&self.frames, frame)
        })
    }

    /// The frames of the program and its libraries, outermost first, without those that only pass a call on.
    #[inline]
    pub fn code(&self, stack: StackId) -> &[FrameId] {
        &self.read_code(stack).frames
    }

    /// The stack's code, up to the line that calls the outermost module.
    #[inline]
    pub fn caller(&self, stack: StackId) -> &[FrameId] {
        let code = self.read_code(stack);
        &code.frames[..code.outside_modules]
    }

    /// Whether the stack's code is inside a module's `forward`.
    #[inline]
    pub fn is_in_module(&self, stack: StackId) -> bool {
        let code = self.read_code(stack);
        code.outside_modules < code.frames.len()
    }

    #[inline]
    fn read_code(&self, stack: StackId) -> &Code {
        self.readings().code[stack.0 as usize].get_or_init(|| {
            let is_code = |&frame: &FrameId| {
                matches!(
                    self.frames.class(frame),
                    Class::User
                        | Class::Library
                        | Class::TorchModule
                        | Class::Compiled
                        | Class::Stated(Role::User | Role::Library | Role::Module)
                )
            };
            let frames = self.frames.tables().stack(stack).iter().rev();
            let frames: Box<[FrameId]> = frames.copied().filter(is_code).collect();
            let module = frames.iter().position(|&frame| self.is_forward(frame));
            Code {
                outside_modules: module.unwrap_or(frames.len()),
                frames,
            }
        })
    }

    /// Whether the frame is a module's `forward`.
    pub fn is_forward(&self, frame: FrameId) -> bool {
        self.frames.marks(frame).has(Marks::FORWARD)
    }

    pub fn is_users(&self, frame: FrameId) -> bool {
        matches!(
            self.frames.class(frame),
            Class::User | Class::Stated(Role::User)
        )
    }

    /// The stack of the allocation's free and the stage that it shows, if the trace has one of its own.
    #[inline]
    pub fn free_of(&self, allocation: &Allocation) -> Option<(StackId, Stage)> {
        Some((allocation.free_stack()?, self.free_facts(allocation)?.stage))
    }
}

#[inline]
fn remembered(known: &Cell<Option<Signs>>, read: impl FnOnce() -> Signs) -> Signs {
    known.get().unwrap_or_else(|| {
        let signs = read();
        known.set(Some(signs));
        signs
    })
}

fn signs_of(frames: &FrameKinds, frame: FrameId) -> Signs {
    let name = frames.raw_name(frame);
    match frames.class(frame) {
        Class::Operator => of_operation(&super::native::operator_name(name).unwrap_or_default()),
        Class::Stated(Role::Operator) => of_operation(name),
        Class::Native | Class::Node => of_native(name),
        _ => of_python(&frames.raw_file(frame).replace('\\', "/"), name),
    }
}

fn of_operation(name: &str) -> Signs {
    let name = name.trim_start_matches("aten::");
    if name.contains("cross_entropy") && !name.starts_with("binary") {
        return Signs::CROSS_ENTROPY;
    }
    let known = OPERATIONS.iter().find(|(operation, _)| *operation == name);
    known.map_or(Signs::NONE, |&(_, signs)| signs)
}

fn of_native(name: &str) -> Signs {
    if name.starts_with("at::autocast::cached_cast") {
        return Signs::CASTS;
    }
    // A node's destructor is often inlined into that of the pointer which owns it.
    let is_of_autograd = name.starts_with("torch::autograd::")
        || name.starts_with("std::_Sp_counted") && name.contains("<torch::autograd::");
    let destroys = |word: &&str| name.contains(word);
    if is_of_autograd && ["::~", "deleteNode", "_M_dispose"].iter().any(destroys) {
        Signs::DROPS_GRAPH
    } else {
        Signs::NONE
    }
}

fn of_python(path: &str, function: &str) -> Signs {
    let mut signs = of_operation(function);
    for &(file, start, shown) in PYTHON_FILES {
        if function.starts_with(start) && path.contains(file) {
            signs = signs.with(shown);
        }
    }
    let evaluates = |word: &str| EVALUATION_WORDS.iter().any(|start| word.starts_with(start));
    if function.split('_').any(evaluates) && !function.contains("train") {
        signs = signs.with(Signs::EVALUATES);
    }
    signs
}
