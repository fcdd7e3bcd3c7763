"""The keyword options, which are those of the command line. The command checks their values."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Literal, Mapping, TypedDict

if TYPE_CHECKING:
    from torch import device as Device


class LeaksOptions(TypedDict, total=False):
    device: int | str | Device | None
    rows: int | None
    full: bool
    frames: Literal["auto", "python", "all"]
    tensors: str | os.PathLike[str] | None
    full_paths: bool
    source_root: str | os.PathLike[str] | None


class ViewOptions(LeaksOptions, total=False):
    metric: Literal["allocated", "active", "requested", "reserved"] | None
    at: int | Literal["peak", "oom", "start", "end"]
    within: str | None
    by: Literal["stack", "site", "category", "module", "tensor"]
    focus: str | None
    hide: str | None
    #: Patterns by the name of their category, or rules of the form "NAME=RE".
    category: Mapping[str, str] | list[str] | str | None
    #: Bytes, or a size such as "70GiB".
    budget: int | str | None


class ReportOptions(ViewOptions, total=False):
    phases: bool


class DiffOptions(ViewOptions, total=False):
    #: Bytes, a size such as "512MiB", or a share such as "5%".
    max_increase: int | str | None


def as_arguments(options: Mapping[str, object], known: type) -> list[str]:
    """For example, `rows=5, full_paths=True` gives `--rows=5 --full-paths`."""
    arguments = []
    for name, value in options.items():
        if name not in known.__annotations__:
            names = ", ".join(sorted(known.__annotations__))
            raise TypeError(f"There is no option {name!r}. The options are {names}.")
        flag = "--" + name.replace("_", "-")
        if value is True:
            arguments.append(flag)
        elif value is not None and value is not False:
            # Joined by `=`, a value may start with a dash.
            arguments += [f"{flag}={each}" for each in spellings(value)]
    return arguments


def spellings(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={pattern}" for name, pattern in value.items()]
    if isinstance(value, (list, tuple)):
        return [str(each) for each in value]
    if isinstance(value, os.PathLike):
        return [os.fsdecode(value)]
    return [str(value)]
