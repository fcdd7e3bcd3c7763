"""Runs attention forward and backward in every usual form, by default and with each fused kernel forced."""

import contextlib
import itertools
import warnings

import torch
from facts import tell
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

# PyTorch explains at length why it cannot use a kernel.
warnings.simplefilter("ignore", UserWarning)
HEADS, LENGTH = 16, 4096
FORMS = {
    "plain": {},
    "causal": {"is_causal": True},
    "masked": {"attn_mask": torch.ones(LENGTH, LENGTH, dtype=bool, device="cuda")},
    "dropout": {"dropout_p": 0.1},
    "grouped": {"enable_gqa": True},
}


def choose(kernel):
    if kernel == "default":
        return contextlib.nullcontext()
    return sdpa_kernel(getattr(SDPBackend, f"{kernel.upper()}_ATTENTION"))


def attend(kernel, precision, form):
    """The peak as a multiple of the matrix of scores, or None if PyTorch has no such kernel for this GPU."""
    torch.cuda.reset_peak_memory_stats()
    like = {"device": "cuda", "dtype": getattr(torch, precision), "requires_grad": True}
    query = torch.randn(1, HEADS, LENGTH, 64, **like)
    key = torch.randn(1, 2 if form == "grouped" else HEADS, LENGTH, 64, **like)
    try:
        with choose(kernel):
            output = scaled_dot_product_attention(query, key, key, **FORMS[form])
    except RuntimeError as error:
        if "No available kernel" not in str(error):
            raise
        return None
    output.sum().backward()
    return torch.cuda.max_memory_allocated() / (HEADS * LENGTH**2 * query.itemsize)


kernels = ["default", "flash", "efficient", "cudnn"]
cases = itertools.product(kernels, ["float16", "bfloat16", "float32"], FORMS)
tell(**{" ".join(case): attend(*case) for case in cases})
