"""Small tensors that stay keep a large segment from being given back, so the next large one does not fit 1 GiB."""

import os
import sys

if "cured" in sys.argv:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import torch


def mebibytes(count):
    return torch.empty(count << 20, dtype=torch.uint8, device="cuda")


scratch = mebibytes(600)
del scratch
kept = mebibytes(30)
result = mebibytes(int(sys.argv[1]))
