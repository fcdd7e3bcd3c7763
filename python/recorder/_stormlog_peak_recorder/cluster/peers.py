"""Fetches an object that only another rank has, by running the program again as that rank.

Stage 2 of a pipeline asks for the shapes that stage 1 sends. So a peer starts as rank 1, and in
turn starts one as rank 0. Each leaves what it sends in a file, and pauses there until more is
wanted. A peer leaves no snapshot, and ends when the process that started it has gone.

    folder/wanted     the name of the message that the asker waits for
    folder/MESSAGE    the pickled objects
    folder/log        the peer's output
"""

from __future__ import annotations

import _thread
import os
import pickle
import signal
import subprocess
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path
from typing import Any, NoReturn

from .. import settings
from . import place

POLL_SECONDS = 0.05
# Few pipelines are deeper, and each peer takes about a gigabyte of the host's memory.
MOST_PEERS_IN_A_ROW = 16
# The asker's folder and process id, then the messages that it and its own askers wait for.
FOLDER = "STORMLOG_PEAK_PEER_FOLDER"
ASKER = "STORMLOG_PEAK_PEER_ASKER"
AWAITED = "STORMLOG_PEAK_PEER_AWAITED"


class Peer:
    def __init__(self, rank: int, first_message: str) -> None:
        self.rank = rank
        awaited = os.environ.get(AWAITED, "").split()
        if first_message in awaited:
            self.fail("the ranks wait for each other")
        if len(awaited) >= MOST_PEERS_IN_A_ROW:
            self.fail(f"over {MOST_PEERS_IN_A_ROW} ranks wait for one another")
        command = bytes.fromhex(os.environ.get(place.COMMAND, ""))
        if not command:
            self.fail("its command line is too long to repeat")
        folder, *arguments = command.split(b"\0")[:-1]
        # Beside the list of problems, so that the launcher removes it.
        self.folder = Path(tempfile.mkdtemp(dir=os.path.dirname(settings.PROBLEMS)))
        write_whole(self.folder / "wanted", first_message.encode())
        environment = {
            **os.environ,
            place.RANK_OPTION: str(rank),
            FOLDER: str(self.folder),
            ASKER: str(os.getpid()),
            AWAITED: " ".join([*awaited, first_message]),
            "STORMLOG_PEAK_FOLDER": str(self.folder),
            # Its pauses are no fault, and the asker has a patience of its own.
            "STORMLOG_PEAK_PATIENCE": "0",
        }
        del environment[place.COMMAND]
        environment.pop("STORMLOG_PEAK_STEPS", None)
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                arguments,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def fetch(self, message: str) -> Any:
        write_whole(self.folder / "wanted", message.encode())
        path = self.folder / message
        while not path.exists():
            if self.process.poll() is not None and not path.exists():
                self.fail(
                    f"it ended without sending one. To see why, use --rank {self.rank}"
                )
            time.sleep(POLL_SECONDS)
        return pickle.loads(path.read_bytes())

    def fail(self, reason: str) -> NoReturn:
        place.refuse(
            f"The program needs an object from rank {self.rank}, and running it as that rank "
            f"did not give one: {reason}."
        )


started: dict[int, Peer] = {}
messages_so_far: Counter[str] = Counter()


def next_message(kind: str, members: list[int]) -> str:
    """A name on which the sender and the receiver agree, since both count the same calls."""
    channel = f"{kind}-{zlib.crc32(str(members).encode())}"
    messages_so_far[channel] += 1
    return f"{channel}-{messages_so_far[channel]}"


def fetch(rank: int, message: str) -> Any:
    if rank not in started:
        started[rank] = Peer(rank, message)
    return started[rank].fetch(message)


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_suffix(".partial")
    draft.write_bytes(content)
    draft.replace(path)


# The peer's side.


def is_peer() -> bool:
    return FOLDER in os.environ


def offer(message: str, objects: Any) -> None:
    """If this process is a peer, leave the objects for its asker, and pause while it wants no more."""
    if not is_peer():
        return
    folder = Path(os.environ[FOLDER])
    write_whole(folder / message, pickle.dumps(list(objects)))
    while (folder / (folder / "wanted").read_text()).exists():
        time.sleep(POLL_SECONDS)


def follow_asker() -> None:
    """If this process is a peer, end it and its workers once its asker has gone, however that ends."""
    asker = place.number(ASKER)
    if asker is None:
        return

    def watch() -> None:
        while os.path.exists(f"/proc/{asker}/cwd"):  # A zombie has none.
            time.sleep(POLL_SECONDS)
        # The peer was started in a session of its own, so its group holds only what it has started.
        os.killpg(0, signal.SIGKILL)

    _thread.start_new_thread(watch, ())
