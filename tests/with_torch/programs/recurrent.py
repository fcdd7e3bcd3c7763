"""Trains each kind of recurrent layer on sequences of different lengths, with the CTC loss."""

import warnings

import torch
from facts import bytes_of, tell
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

# PyTorch warns if the weights are not where cuDNN says that they belong.
warnings.filterwarnings("error", "RNN module weights")
WIDTH = 256
LENGTHS = [60, 100, 20, 80]


def train(layer, mixed_precision=False):
    layer.cuda().flatten_parameters()
    nn.init.orthogonal_(layer.weight_hh_l0)
    optimizer = torch.optim.Adam(layer.parameters())
    frames = torch.randn(max(LENGTHS), len(LENGTHS), WIDTH, device="cuda")
    packed = pack_padded_sequence(frames, LENGTHS, enforce_sorted=False)
    with torch.autocast("cuda", enabled=mixed_precision):
        output, _ = layer(packed)
    reserve = output.data.grad_fn._saved_result3.nbytes
    scores, lengths = pad_packed_sequence(output)
    targets = torch.ones(len(LENGTHS), 5, dtype=torch.long, device="cuda")
    loss = nn.functional.ctc_loss(
        scores.float().log_softmax(2), targets, lengths, torch.full_like(lengths, 5)
    )
    loss.backward()
    optimizer.step()
    storages = {weight.untyped_storage().nbytes() for weight in layer.parameters()}
    return {
        "operator": output.data.grad_fn.name(),
        "lengths": lengths.tolist(),
        "reserve": reserve,
        "storages": list(storages),
        "weights": bytes_of(layer.parameters()),
    }


tell(
    lstm=train(nn.LSTM(WIDTH, WIDTH)),
    projected=train(nn.LSTM(WIDTH, WIDTH, 2, proj_size=64, bidirectional=True)),
    gru=train(nn.GRU(WIDTH, WIDTH, 3, dropout=0.2), mixed_precision=True),
    plain=train(nn.RNN(WIDTH, WIDTH, 2, nonlinearity="relu")),
)
