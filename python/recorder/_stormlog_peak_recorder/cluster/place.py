"""Which rank of which job this process is, and the environment that says so."""

from __future__ import annotations

import os

from .. import settings

# Importing `typing` would slow the start of every process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# The usual server for training. Only the rank's own GPU is used, so this changes no figure.
GPUS_PER_NODE = 8
RANK_OPTION = "STORMLOG_PEAK_RANK"
WORLD_SIZE_OPTION = "STORMLOG_PEAK_WORLD_SIZE"
# The stand-in reads this when it is first asked about a device.
DEVICE_COUNT = "STORMLOG_PEAK_GPU_COUNT"
# The folder and arguments of the outermost Python, which has set the environment for the rest.
COMMAND = "STORMLOG_PEAK_COMMAND"


def number(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else None


# As `--world-size` and `--rank` give them.
ASKED_WORLD_SIZE = number(WORLD_SIZE_OPTION)
ASKED_RANK = number(RANK_OPTION)


def refuse(sentence: str) -> NoReturn:
    """End the program, in a way that its `except Exception` does not hide."""
    settings.report("not_recorded", sentence)
    raise SystemExit(2)


class Place:
    def __init__(self, world_size: int, rank: int) -> None:
        if not 0 <= rank < world_size:
            refuse(
                f"There is no rank {rank} in a job of size {world_size}. "
                "Ranks count from 0, and --world-size gives the size."
            )
        self.world_size = world_size
        self.rank = rank

    def enter(self, per_node: int) -> None:
        """Set what torchrun would, on nodes that each run `per_node` ranks."""
        per_node = min(per_node, self.world_size)
        numbers = {
            "RANK": self.rank,
            "WORLD_SIZE": self.world_size,
            "LOCAL_RANK": self.rank % per_node,
            "LOCAL_WORLD_SIZE": per_node,
            "GROUP_RANK": self.rank // per_node,
            "GROUP_WORLD_SIZE": (self.world_size + per_node - 1) // per_node,
            "ROLE_RANK": self.rank,
            "ROLE_WORLD_SIZE": self.world_size,
            "TORCHELASTIC_RESTART_COUNT": 0,
            "TORCHELASTIC_MAX_RESTARTS": 0,
            DEVICE_COUNT: per_node,
        }
        os.environ.update({name: str(value) for name, value in numbers.items()})
        os.environ.setdefault("ROLE_NAME", "default")
        os.environ.setdefault("MASTER_ADDR", "127.0.0.1")
        os.environ.setdefault("MASTER_PORT", "29500")
        # By this, libraries know that the ranks have been started, and start no more.
        os.environ.setdefault("TORCHELASTIC_RUN_ID", "none")
        # A script's list of the machine's own GPUs could hide this rank's.
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)


# Set once the program has made its default process group.
joined: Place | None = None


def settle() -> None:
    if COMMAND not in os.environ:
        remember_command()
        world_size = ASKED_WORLD_SIZE or number("WORLD_SIZE") or 0
        is_asked = ASKED_WORLD_SIZE is not None or ASKED_RANK is not None
        # A rank beyond WORLD_SIZE is no error yet: before torchrun, that often counts nodes.
        if is_asked and (ASKED_RANK or 0) < world_size:
            Place(world_size, ASKED_RANK or 0).enter(GPUS_PER_NODE)
    # A launcher that we do not know may have chosen this process's device.
    local_rank = number("LOCAL_RANK")
    if local_rank is not None:
        have_devices(max(local_rank + 1, number("LOCAL_WORLD_SIZE") or 1))


def have_devices(count: int) -> None:
    os.environ[DEVICE_COUNT] = str(max(count, number(DEVICE_COUNT) or 1))


def remember_command() -> None:
    with open("/proc/self/cmdline", "rb") as file:
        command = os.getcwdb() + b"\0" + file.read()
    # Linux starts no program if one variable is over 128 KiB, and hex doubles the length.
    os.environ[COMMAND] = command.hex() if len(command) < 32 * 1024 else ""
