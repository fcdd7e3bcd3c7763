"""The place in the program where something happened, as the note stores it."""

from __future__ import annotations

import ast
import linecache
import os
import sys
from contextlib import suppress
from functools import lru_cache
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


def outside_torch(site: Site) -> Frame:
    """The innermost frame that is not PyTorch's own. The site must have a frame."""
    torch_folder = os.path.dirname(sys.modules["torch"].__file__ or "") + os.sep
    return next(
        (frame for frame in site if not frame.filename.startswith(torch_folder)),
        site[0],
    )


@lru_cache(maxsize=None)
def lines_of_while_loops(filename: str) -> list[range]:
    with suppress(SyntaxError, ValueError):
        nodes = ast.walk(ast.parse("".join(linecache.getlines(filename))))
        loops = [node for node in nodes if isinstance(node, ast.While)]
        return [range(loop.lineno, (loop.end_lineno or 0) + 1) for loop in loops]
    return []


def is_in_while_loop(site: Site) -> bool:
    """A `for` loop normally ends by itself."""
    return any(
        frame.line in loop
        for frame in site
        for loop in lines_of_while_loops(frame.filename)
    )


def for_note(site: Site) -> list[dict[str, Any]]:
    return [frame._asdict() for frame in site]
