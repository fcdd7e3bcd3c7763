"""The class of each frame, from the functions that are loaded. No source is needed."""

from __future__ import annotations

from dis import findlinestarts
from types import FunctionType
from typing import Any

from .objects import objects_of


def distinct_frames(stacks: list[list[Any]]) -> set[tuple[str, str, int]]:
    """Equal frames are one object, which is far quicker to look for."""
    frames: dict[int, Any] = {}
    for stack in stacks:
        frames.update(zip(map(id, stack), stack))
    return {(each["filename"], each["name"], each["line"]) for each in frames.values()}


def class_of(function: FunctionType) -> str | None:
    code = function.__code__
    # Before Python 3.11 only the function knows, and a decorator may have renamed that.
    *scopes, name = getattr(code, "co_qualname", function.__qualname__).split(".")
    if name != code.co_name or not scopes or scopes[-1].startswith("<"):
        return None
    return scopes[-1]


def classes_of_frames(stacks: list[list[Any]]) -> list[dict[str, Any]]:
    lines: dict[tuple[str, str], set[int]] = {}
    for filename, name, line in distinct_frames(stacks):
        lines.setdefault((filename, name), set()).add(line)
    classes = {}
    for function in objects_of({FunctionType}):
        code = function.__code__
        wanted = lines.get((code.co_filename, code.co_name))
        owner = wanted and class_of(function)
        if wanted and owner:
            for line in wanted.intersection(line for _, line in findlinestarts(code)):
                classes[code.co_filename, code.co_name, line] = owner
    return [
        {"filename": filename, "name": name, "line": line, "class": owner}
        for (filename, name, line), owner in sorted(classes.items())
    ]
