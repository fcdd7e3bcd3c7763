"""Makes process groups that need no other rank and open no socket.

An nccl group is PyTorch's own, on the stand-in's NCCL. A gloo group would listen for its peers,
so PyTorch's `FakeProcessGroup`, which does nothing, is put in its place.
"""

from __future__ import annotations

import ctypes
import os
from typing import Any, Callable, Iterator

from . import place, twins
from .patching import replace
from .place import ASKED_RANK, ASKED_WORLD_SIZE, Place
from .store import LoneStore


def install(torch: Any) -> None:
    c10d = torch.distributed.distributed_c10d

    def rendezvous(
        url: str, rank: int = -1, world_size: int = -1, **_options: Any
    ) -> Iterator[tuple[Any, int, int]]:
        found = find_place(url, rank, world_size)
        yield LoneStore(), found.rank, found.world_size

    def make_group(make: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        is_default_group = not arguments["global_ranks_in_group"]
        if is_default_group:
            chosen = Place(arguments["group_size"], arguments["group_rank"])
            check_options(chosen)
            if place.joined is None:
                twins.install()
            place.joined = chosen
            # The program may have brought a store, in which this rank would wait for the others.
            arguments["store"] = c10d.PrefixStore("default_pg", LoneStore())
        announce_size(arguments["group_size"])
        group, store = make(**arguments)
        if isinstance(group, c10d.ProcessGroup) and group.name() == "gloo":
            disown_gloo(group)
        return group, store

    c10d.rendezvous = rendezvous
    replace("_new_process_group_helper", make_group, c10d)
    torch.distributed.TCPStore = LoneStore
    replace_gloo(torch)
    announce_splits(c10d.ProcessGroup)
    # NCCL's monitors would ask the store, from their own threads, whether another rank has failed.
    os.environ["TORCH_NCCL_DUMP_ON_TIMEOUT"] = "0"
    os.environ["TORCH_NCCL_PROPAGATE_ERROR"] = "0"


def find_place(url: str, rank: int, world_size: int) -> Place:
    """As PyTorch does: from the arguments, else the URL, else the environment. Else it is alone."""
    from urllib.parse import parse_qsl, urlparse

    query = dict(parse_qsl(urlparse(url).query))
    if world_size == -1:
        world_size = int(query.get("world_size", place.number("WORLD_SIZE") or 1))
    if rank == -1:
        rank = int(query.get("rank", place.number("RANK") or ASKED_RANK or 0))
    return Place(world_size, rank)


def check_options(chosen: Place) -> None:
    """The program goes on using its own numbers, so we cannot put others in their place."""
    if ASKED_WORLD_SIZE not in (None, chosen.world_size):
        place.refuse(
            f"--world-size is {ASKED_WORLD_SIZE}, but the program sets its own size of "
            f"{chosen.world_size}. Change the size in the program, or give the same one."
        )
    if ASKED_RANK not in (None, chosen.rank):
        place.refuse(
            f"--rank is {ASKED_RANK}, but the program sets its own rank of {chosen.rank}. "
            "Choose the rank in the program's own way, and leave out --rank."
        )


def announce_size(size: int) -> None:
    """Tell the stand-in the size of the group that is about to be made."""
    ctypes.CDLL(None).stormlog_peak_next_group_size(size)


def announce_splits(group_class: Any) -> None:
    split = getattr(group_class, "split_group", None)
    if split is None:
        return

    def split_group(parent: Any, ranks: list[int], *values: Any, **named: Any) -> Any:
        announce_size(len(ranks))
        return split(parent, ranks, *values, **named)

    group_class.split_group = split_group


def replace_gloo(torch: Any) -> None:
    fake = torch._C._distributed_c10d.FakeProcessGroup
    # Newer versions have no public constructor.
    make_fake = getattr(fake, "_create_internal", fake)
    c10d = torch.distributed.distributed_c10d

    class MakesFakes(type):
        def __call__(cls, _store: Any, rank: int, size: int, *_: Any, **__: Any) -> Any:
            return make_fake(rank, size)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, fake)

    c10d.ProcessGroupGloo = MakesFakes("ProcessGroupGloo", (), {})
    # PyTorch calls this on each new gloo group, to agree on a number with the other ranks.
    fake._set_sequence_number_for_group = lambda _group: None


def disown_gloo(group: Any) -> None:
    """DDP's C++ would cast the fake to gloo's own class, and crash. `get_backend` still says gloo."""
    custom = group.BackendType.CUSTOM
    for device in group._device_types:
        group._register_backend(device, custom, group._get_backend(device))
    group._set_default_backend(custom)
