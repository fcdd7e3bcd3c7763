"""The place in the program where something happened, as the note stores it."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import Any, NamedTuple, Tuple

# Enough to get from inside PyTorch to the user's code. The reader picks the frame to show.
MOST_FRAMES = 30
OWN_FOLDER = os.path.dirname(__file__)


class Frame(NamedTuple):
    filename: str
    line: int
    name: str


# Innermost first.
Site = Tuple[Frame, ...]


def site_of(frame: FrameType | None) -> Site:
    frames: list[Frame] = []
    while frame is not None and len(frames) < MOST_FRAMES:
        code = frame.f_code
        if not code.co_filename.startswith(OWN_FOLDER):
            frames.append(Frame(code.co_filename, frame.f_lineno or 0, code.co_name))
        frame = frame.f_back
    return tuple(frames)


def current_site() -> Site:
    return site_of(sys._getframe())


def is_directly_in(site: Site, path: str) -> bool:
    return bool(site) and path in site[0].filename


def for_note(site: Site) -> list[dict[str, Any]]:
    return [frame._asdict() for frame in site]
