"""What the programs in this folder share. None of them knows that it is being predicted."""

import gc
import json
import os
import sys
from contextlib import suppress

import torch
from torch import nn

WIDTH = 1024
BLOCKS = 4
connections = []


def note_connection(event, arguments):
    if event == "socket.connect" and not isinstance(arguments[1], str):
        connections.append(str(arguments[1]))


sys.addaudithook(note_connection)


def network_sockets():
    """Python's connections so far, and any TCP socket that C++ holds open."""
    files = set()
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            files.add(os.readlink(f"/proc/self/fd/{descriptor}"))
    found = list(connections)
    for table in ("/proc/self/net/tcp", "/proc/self/net/tcp6"):
        with suppress(FileNotFoundError), open(table) as rows:
            found += [row for row in rows if f"socket:[{row.split()[9]}]" in files]
    return found


def tell(**found):
    print("FOUND", json.dumps({**found, "sockets": network_sockets()}), flush=True)


def own_device():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    return device


def held_bytes():
    gc.collect()
    # NCCL's group keeps its last tensors until the next collective.
    torch.distributed.barrier()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    return torch.cuda.memory_stats().get("requested_bytes.all.current", 0)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, x):
        return x + self.down(self.up(self.norm(x)).relu())


def blocks(count=BLOCKS):
    """Each has 32 MiB of weights."""
    with torch.device("cuda"):
        return nn.Sequential(*(Block() for _ in range(count)))
