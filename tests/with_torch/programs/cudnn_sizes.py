"""Prints cuDNN's sizes for recurrent networks: the stand-in's if it is loaded, else the real library's."""

import ctypes
import itertools
import json
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from pathlib import Path

import nvidia.cudnn

TANH, LSTM, GRU = 1, 2, 3
MATRICES = {TANH: 2, LSTM: 8, GRU: 6}
FLOAT, HALF = 0, 2
PADDED, PACKED = 0, 1
BOTH_BIASES = 2
TRAINING = 1
WEIGHTS_ADDRESS = c_void_p(1 << 20)
SHAPES = [
    {"width": 128, "hidden": 256, "layers": 1, "steps": 50, "sequences": 32},
    {"width": 650, "hidden": 650, "layers": 2, "steps": 35, "sequences": 20},
    {"width": 80, "hidden": 512, "layers": 4, "steps": 800, "sequences": 64},
]

cudnn = ctypes.CDLL(None)
if not hasattr(cudnn, "stormlog_peak_left_out"):
    for part in ("graph", "ops", "adv"):
        path = Path(nvidia.cudnn.__path__[0], f"lib/libcudnn_{part}.so.9")
        cudnn = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
# A real handle needs a GPU. With a blank one, cuDNN still writes the sizes before it fails.
handle = ctypes.create_string_buffer(1 << 16)


def create(kind):
    descriptor = c_void_p()
    getattr(cudnn, f"cudnnCreate{kind}Descriptor")(byref(descriptor))
    return descriptor


def shape_of(tensor):
    rank, shape, strides = c_int(), (c_int * 3)(), (c_int * 3)()
    outputs = byref(c_int()), byref(rank), shape, strides
    cudnn.cudnnGetTensorNdDescriptor(tensor, 3, *outputs)
    return shape[: rank.value]


def weight(network, size, layer, index):
    matrix, bias = create("Tensor"), create("Tensor")
    matrix_at, bias_at = c_void_p(), c_void_p()
    which = network, layer, size, WEIGHTS_ADDRESS, index
    outputs = matrix, byref(matrix_at), bias, byref(bias_at)
    cudnn.cudnnGetRNNWeightParams(handle, *which, *outputs)
    return [matrix_at.value, shape_of(matrix), bias_at.value, shape_of(bias)]


def sizes(cell, directions, variant, width, hidden, layers, steps, sequences):
    data_type = HALF if variant == "half" else FLOAT
    projects = variant == "projected" and cell == LSTM
    dropout, network, batch = create("Dropout"), create("RNN"), create("RNNData")
    probability = c_float(0.5 if variant == "dropout" else 0)
    cudnn.cudnnSetDropoutDescriptor(dropout, handle, probability, None, None, None)
    biases = 0 if variant == "no bias" else BOTH_BIASES
    modes = 0, cell, biases, directions - 1, 0, data_type, FLOAT, 0
    widths = width, hidden, hidden // 2 if projects else hidden
    cudnn.cudnnSetRNNDescriptor_v8(network, *modes, *widths, layers, dropout, 1)

    layout, lengths = PADDED, (c_int * sequences)(*[steps] * sequences)
    if variant == "packed":
        layout, lengths[:] = PACKED, range(steps, steps - sequences, -1)
    extent = steps, sequences, width
    cudnn.cudnnSetRNNDataDescriptor(batch, data_type, layout, *extent, lengths, None)

    weights, workspace, reserve = c_size_t(), c_size_t(), c_size_t()
    cudnn.cudnnGetRNNWeightSpaceSize(handle, network, byref(weights))
    outputs = byref(workspace), byref(reserve)
    cudnn.cudnnGetRNNTempSpaceSizes(handle, network, TRAINING, batch, *outputs)
    places = itertools.product(
        range(layers * directions), range(MATRICES[cell] + projects)
    )
    return {
        "case": f"cell {cell}, {directions} directions, {variant}, {layers} layers",
        "weights": [weights.value, *(weight(network, weights, *at) for at in places)],
        "workspace": workspace.value,
        "reserve": reserve.value,
    }


variants = ["plain", "half", "projected", "dropout", "no bias", "packed"]
cases = itertools.product(MATRICES, (1, 2), variants, SHAPES)
answers = [sizes(*case, **shape) for *case, shape in cases]
Path("answer.json").write_text(json.dumps(answers))
