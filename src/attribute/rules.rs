//! The tables that say what a frame is. `docs/reports.md` and `docs/categories.md` describe their effect.
//!
//! A package pattern is a prefix of the path from the package's top directory on. The first match decides.

use super::marks::{Class, Marks};

use Class::{Api, Kernel, Launcher, Library, TorchModule, User, Wrapper};

/// What the frames of a package are, unless [`FUNCTIONS`] says otherwise. Any other package is the user's code.
pub const PACKAGES: &[(&str, Class)] = &[
    ("torch/nn/modules/module.py", Library),
    ("torch/nn/modules/", TorchModule),
    ("torch/nn/functional.py", Api),
    ("torch/functional.py", Api),
    ("torch/_tensor.py", Api),
    ("torch/nn/init.py", Api),
    ("torch/distributed/elastic/", Launcher),
    ("torch/distributed/launch", Launcher),
    ("torch/distributed/run.py", Launcher),
    ("torch/multiprocessing/", Launcher),
    ("torch/nn/parallel/parallel_apply.py", Launcher),
    ("torch/distributed/_composable/contract.py", Wrapper),
    ("torch/distributed/algorithms/_checkpoint/", Wrapper),
    ("torch/distributed/c10d_logger.py", Wrapper),
    ("torch/amp/", Wrapper),
    ("torch/cuda/amp/autocast_mode.py", Wrapper),
    ("torch/autograd/function.py", Wrapper),
    ("torch/autograd/graph.py", Wrapper),
    ("torch/autograd/grad_mode.py", Wrapper),
    ("torch/autograd/profiler.py", Wrapper),
    ("torch/autograd/__init__.py", Api),
    ("torch/utils/_contextlib.py", Wrapper),
    ("torch/utils/_device.py", Wrapper),
    ("torch/utils/_pytree.py", Wrapper),
    ("torch/utils/_stats.py", Wrapper),
    ("torch/_dynamo/", Wrapper),
    ("torch/_functorch/", Wrapper),
    ("torch/_inductor/utils.py", Wrapper),
    ("torch/_inductor/output_code.py", Wrapper),
    ("torch/_inductor/codecache.py", Wrapper),
    ("torch/_library/", Wrapper),
    ("torch/_native/", Kernel),
    ("torch/fx/graph_module.py", Wrapper),
    ("torch/_compile.py", Wrapper),
    ("torch/_jit_internal.py", Wrapper),
    ("torch/_ops.py", Wrapper),
    ("torch/overrides.py", Wrapper),
    ("torch/", Library),
    ("IPython/", Launcher),
    ("ipykernel/", Launcher),
    ("ipykernel_launcher.py", Launcher),
    ("colab_kernel_launcher.py", Launcher),
    ("google/colab/", Launcher),
    ("dbruntime/", Launcher),
    ("marimo/", Launcher),
    ("tornado/", Launcher),
    ("traitlets/", Launcher),
    ("nest_asyncio.py", Launcher),
    ("uvloop/", Launcher),
    ("anyio/", Launcher),
    ("uvicorn/", Launcher),
    ("starlette/", Launcher),
    ("debugpy/", Launcher),
    ("ipdb/", Launcher),
    ("ray/", Launcher),
    ("modal/", Launcher),
    ("submitit/", Launcher),
    ("hydra/", Launcher),
    ("click/", Launcher),
    ("typer/", Launcher),
    ("fire/", Launcher),
    ("tyro/", Launcher),
    ("absl/", Launcher),
    ("jsonargparse/", Launcher),
    ("_pytest/", Launcher),
    ("pytest/", Launcher),
    ("pluggy/", Launcher),
    ("wandb/", Launcher),
    ("accelerate/commands/", Launcher),
    ("accelerate/launchers.py", Launcher),
    ("accelerate/hooks.py", Wrapper),
    ("accelerate/utils/memory.py", Wrapper),
    ("accelerate/", Library),
    ("transformers/modeling_layers.py", Wrapper),
    ("transformers/utils/", Wrapper),
    ("transformers/trainer", Library),
    ("transformers/", User),
    ("peft/tuners/tuners_utils.py", Wrapper),
    ("lightning/fabric/utilities/", Library),
    ("lightning_fabric/utilities/", Library),
    ("lightning/", Wrapper),
    ("lightning_fabric/", Wrapper),
    ("lightning_utilities/", Wrapper),
    ("pytorch_lightning/", Wrapper),
    ("deepspeed/utils/nvtx.py", Wrapper),
    ("deepspeed/", Library),
    ("apex/", Library),
    ("bitsandbytes/", Library),
    ("torch_npu/", Library),
    ("triton/", Library),
    ("einops/_backends.py", Wrapper),
    ("einops/", Api),
    ("einx/", Wrapper),
    ("opt_einsum/", Wrapper),
    ("jaxtyping/", Wrapper),
    ("beartype/", Wrapper),
    ("typeguard/", Wrapper),
    ("wrapt/", Wrapper),
    ("decorator.py", Wrapper),
    ("nvtx/", Wrapper),
    ("tqdm/", Wrapper),
];

/// The standard library's modules that are not [`Library`].
pub const STANDARD_LIBRARY: &[(&str, Class)] = &[
    ("runpy.py", Launcher),
    ("threading.py", Launcher),
    ("asyncio/", Launcher),
    ("concurrent/", Launcher),
    ("multiprocessing/", Launcher),
    ("unittest/", Launcher),
    ("importlib/", Launcher),
    ("bdb.py", Launcher),
    ("pdb.py", Launcher),
    ("cProfile.py", Launcher),
    ("timeit.py", Launcher),
    ("contextlib.py", Wrapper),
    ("functools.py", Wrapper),
];

/// In installed code, functions with these names only pass a call on.
pub const PASS_THROUGH: &[&str] = &[
    "_call_impl",
    "_wrapped_call_impl",
    "_slow_forward",
    "wrapper",
    "_wrapper",
    "wrapped",
    "wrapped_func",
    "wrapped_fn",
    "wrapper_fn",
    "inner",
    "decorate_context",
    "decorate_autocast",
    "decorate_fwd",
    "decorate_bwd",
    "decorator",
    "new_forward",
    "_use_grad",
    "maybe_fallback",
    "_no_grad_wrapper",
    "fsdp_hook_wrapper",
    "wrapped_pre_hook",
    "__torch_function__",
    "__torch_dispatch__",
];

/// What some functions of a package are, and what they show.
pub struct FunctionRule {
    package: &'static str,
    /// Empty for any.
    function: &'static str,
    /// Overrides the package's.
    pub class: Option<Class>,
    pub marks: Marks,
}

impl FunctionRule {
    pub fn applies(&self, package_path: &str, function: &str) -> bool {
        (self.function.is_empty() || self.function == function)
            && package_path.starts_with(self.package)
    }
}

const fn shows(package: &'static str, function: &'static str, marks: Marks) -> FunctionRule {
    FunctionRule {
        package,
        function,
        class: None,
        marks,
    }
}

/// Like [`shows`], for a function that call paths leave out.
const fn wraps(package: &'static str, function: &'static str, marks: Marks) -> FunctionRule {
    FunctionRule {
        package,
        function,
        class: Some(Wrapper),
        marks,
    }
}

#[rustfmt::skip]
pub const FUNCTIONS: &[FunctionRule] = &[
    shows("torch/nn/modules/module.py", "_call_impl", Marks::FORWARD.with(Marks::CALLS_MODULE)),
    wraps("torch/nn/modules/module.py", "_apply", Marks::LOADS),
    wraps("torch/nn/modules/module.py", "convert", Marks::NONE),
    wraps("torch/nn/modules/module.py", "<lambda>", Marks::NONE),
    shows("torch/nn/modules/module.py", "zero_grad", Marks::ZERO_GRAD),
    shows("torch/nn/modules/container.py", "forward", Marks::FORWARD),
    wraps("torch/nn/modules/container.py", "", Marks::NONE),
    wraps("torch/nn/modules/conv.py", "_conv_forward", Marks::CONVOLVES),
    shows("torch/nn/functional.py", "embedding", Marks::EMBEDS),
    shows("torch/optim/", "zero_grad", Marks::ZERO_GRAD),
    shows("torch/optim/", "_init_group", Marks::OPTIMIZER.with(Marks::STATE)),
    wraps("torch/optim/lr_scheduler.py", "", Marks::NONE),
    shows("torch/optim/swa_utils.py", "", Marks::NONE),
    shows("torch/optim/", "", Marks::OPTIMIZER),
    shows("torch/autograd/__init__.py", "", Marks::BACKWARD),
    shows("torch/autograd/graph.py", "_engine_run_backward", Marks::BACKWARD),
    shows("torch/autograd/function.py", "apply", Marks::ENTERS_BACKWARD),
    wraps("torch/utils/checkpoint.py", "unpack_hook", Marks::ENTERS_BACKWARD),
    wraps("torch/utils/checkpoint.py", "recompute_fn", Marks::NONE),
    shows("torch/utils/data/", "", Marks::INPUT),
    shows("torch/distributed/fsdp/", "init_all_gather_outputs", Marks::GATHERS),
    shows("torch/distributed/fsdp/", "alloc_all_gather_outputs", Marks::GATHERS),
    shows("torch/distributed/fsdp/", "_alloc_padded_unsharded_flat_param", Marks::GATHERS),
    shows("torch/distributed/fsdp/", "_init_sharded_param", Marks::LOADS),
    shows("torch/distributed/fsdp/", "_get_shard", Marks::LOADS),
    shows("torch/distributed/fsdp/", "_pre_backward", Marks::ENTERS_BACKWARD),
    shows("torch/distributed/fsdp/", "_pre_backward_hook", Marks::ENTERS_BACKWARD),
    shows("torch/distributed/fsdp/", "_post_backward_hook", Marks::ENTERS_BACKWARD),
    shows("torch/distributed/fsdp/", "_root_post_backward_final_callback", Marks::ENTERS_BACKWARD),
    shows("torch/distributed/fsdp/", "foreach_all_gather", Marks::COMMUNICATES),
    shows("torch/distributed/fsdp/", "foreach_reduce", Marks::COMMUNICATES),
    shows("torch/distributed/_composable/fsdp/", "init_all_gather_outputs", Marks::GATHERS),
    shows("torch/distributed/_composable/fsdp/", "foreach_all_gather", Marks::COMMUNICATES),
    shows("torch/distributed/_composable/fsdp/", "foreach_reduce", Marks::COMMUNICATES),
    shows("torch/distributed/distributed_c10d.py", "", Marks::COMMUNICATES),
    shows("torch/distributed/_functional_collectives.py", "", Marks::COMMUNICATES),
    shows("torch/nn/parallel/replicate.py", "", Marks::GATHERS),
    shows("torch/nn/parallel/comm.py", "", Marks::COMMUNICATES),
    shows("torch/nn/parallel/distributed.py", "_ddp_init_helper", Marks::COMMUNICATES),
    shows("transformers/core_model_loading.py", "", Marks::LOADS),
    shows("transformers/cache_utils.py", "", Marks::KV_CACHE),
    shows("transformers/generation/continuous_batching/cache.py", "", Marks::KV_CACHE),
    shows("vllm/worker/cache_engine.py", "", Marks::KV_CACHE),
    shows("sglang/srt/mem_cache/memory_pool.py", "", Marks::KV_CACHE),
    wraps("einops/", "_apply_recipe", Marks::NONE),
    shows("accelerate/utils/operations.py", "send_to_device", Marks::INPUT),
    wraps("accelerate/utils/operations.py", "", Marks::NONE),
];

/// What a Python function shows by its name alone, in any file. Each name is fixed by a framework's interface, or is
/// a convention of many code bases.
pub const NAMED_FUNCTIONS: &[(&str, Marks)] = &[
    ("forward", Marks::FORWARD),
    ("training_step", Marks::STEP_BODY),
    ("closure", Marks::STEP_BODY),
    ("backward", Marks::ENTERS_BACKWARD),
    ("zero_grad", Marks::ZERO_GRAD),
    ("from_pretrained", Marks::LOADS),
    ("load_state_dict", Marks::LOADS),
    ("set_module_tensor_to_device", Marks::LOADS),
    ("create_weights", Marks::LOADS),
    ("reset_parameters", Marks::CONSTRUCTS),
    ("get_batch", Marks::INPUT),
    ("get_input", Marks::INPUT),
    ("get_inputs", Marks::INPUT),
    ("next_batch", Marks::INPUT),
    ("collate", Marks::INPUT),
    ("collate_fn", Marks::INPUT),
    ("_prepare_input", Marks::INPUT),
    ("move_data_to_device", Marks::INPUT),
];

/// Code bases agree on the words, if not on their spelling: `_init_weights`, `initialize_weights`, `init_weight`.
pub fn initializes_weights(function: &str) -> bool {
    function.trim_start_matches('_').starts_with("init")
        && function.trim_end_matches('s').ends_with("_weight")
}

/// As in `kv_cache.py` or `KVCache`.
pub fn names_kv_cache(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.contains("kv_cache") || name.contains("kvcache")
}

/// As `_allocate_kv_cache_tensors` does, and `attend_with_kv_cache` does not.
pub fn makes_kv_cache(function: &str) -> bool {
    const VERBS: [&str; 9] = [
        "alloc", "prealloc", "init", "create", "make", "build", "setup", "update", "append",
    ];
    let bare = function.trim_start_matches('_');
    bare == "allocate_inference_cache"
        || VERBS.iter().any(|verb| bare.starts_with(verb)) && names_kv_cache(bare)
}

/// A function with one of these in its name belongs to the forward half of a step.
pub const LOSS_WORDS: &[&str] = &["loss", "cross_entropy", "criterion"];

/// What a native function shows, by a prefix of its name.
pub const NATIVE_FUNCTIONS: &[(&str, Marks)] = &[
    ("torch::autograd::Engine::evaluate_function", Marks::ENGINE),
    ("torch::autograd::Engine::thread_main", Marks::ENGINE),
    ("at::cuda::getNewWorkspace", Marks::WORKSPACE),
    ("at::cuda::getNewCUDABlasLtWorkspace", Marks::WORKSPACE),
    ("at::cuda::setWorkspaceForHandle", Marks::WORKSPACE),
    ("at::cuda::getCurrentCUDABlasHandle", Marks::WORKSPACE),
    ("at::cuda::getCUDABlasLtWorkspace", Marks::WORKSPACE),
    ("at::cuda::blas::", Marks::WORKSPACE),
    ("at::native::allocate_workspace", Marks::WORKSPACE),
    ("at::native::run_conv_plan", Marks::WORKSPACE),
    ("c10d::", Marks::COMMUNICATES),
    ("torch::cuda::broadcast", Marks::COMMUNICATES),
];

/// Overload names that `at::_ops` appends in lower case: `softmax_int` is `aten::softmax`.
pub const OVERLOADS: &[&str] = &[
    "_out",
    "_dim",
    "_int",
    "_layout",
    "_dtype",
    "_device",
    "_other",
    "_memory_format",
    "_step",
    "_start",
    "_low",
    "_self",
    "_padding",
    "_generator",
    "_names",
    "_vec",
    "_using_ints",
    "_grad_input",
];

/// What call paths put before a function of PyTorch's API, by the end of its file's path.
pub const API_OWNERS: &[(&str, &str)] = &[
    ("nn/functional.py", "F"),
    ("_tensor.py", "Tensor"),
    ("init.py", "init"),
    ("autograd/__init__.py", "autograd"),
    ("torch/functional.py", "torch"),
];

/// One of PyTorch's own modules.
pub struct TorchModuleRule {
    pub file: &'static str,
    /// A part of the name of what its `forward` calls; empty for anything.
    pub calls: &'static str,
    pub name: &'static str,
}

const fn module(file: &'static str, calls: &'static str, name: &'static str) -> TorchModuleRule {
    TorchModuleRule { file, calls, name }
}

pub const TORCH_MODULES: &[TorchModuleRule] = &[
    module("linear.py", "bilinear", "Bilinear"),
    module("linear.py", "", "Linear"),
    module("sparse.py", "embedding_bag", "EmbeddingBag"),
    module("sparse.py", "", "Embedding"),
    module("container.py", "", "Sequential"),
    module("conv.py", "transpose", "ConvTranspose"),
    module("conv.py", "", "Conv"),
    module("batchnorm.py", "", "BatchNorm"),
    module("instancenorm.py", "", "InstanceNorm"),
    module("normalization.py", "layer_norm", "LayerNorm"),
    module("normalization.py", "rms_norm", "RMSNorm"),
    module("normalization.py", "group_norm", "GroupNorm"),
    module("normalization.py", "", "Normalization"),
    module("dropout.py", "", "Dropout"),
    module("activation.py", "attention", "MultiheadAttention"),
    module("activation.py", "leaky_relu", "LeakyReLU"),
    module("activation.py", "prelu", "PReLU"),
    module("activation.py", "relu", "ReLU"),
    module("activation.py", "gelu", "GELU"),
    module("activation.py", "silu", "SiLU"),
    module("activation.py", "log_softmax", "LogSoftmax"),
    module("activation.py", "softmax", "Softmax"),
    module("activation.py", "sigmoid", "Sigmoid"),
    module("activation.py", "", "Activation"),
    module("pooling.py", "max_pool", "MaxPool"),
    module("pooling.py", "avg_pool", "AvgPool"),
    module("pooling.py", "", "Pool"),
    module("loss.py", "binary_cross_entropy", "BCELoss"),
    module("loss.py", "cross_entropy", "CrossEntropyLoss"),
    module("loss.py", "mse_loss", "MSELoss"),
    module("loss.py", "nll_loss", "NLLLoss"),
    module("loss.py", "", "Loss"),
    module("rnn.py", "lstm", "LSTM"),
    module("rnn.py", "gru", "GRU"),
    module("rnn.py", "", "RNN"),
    module("upsampling.py", "", "Upsample"),
    module("padding.py", "", "Pad"),
    module("flatten.py", "", "Flatten"),
];
