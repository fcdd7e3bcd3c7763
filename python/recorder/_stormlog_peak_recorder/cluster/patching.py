"""Replaces functions of PyTorch."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable


def replace(name: str, handler: Callable[..., Any], *owners: Any) -> None:
    """Send calls of a function to `handler(function, arguments)`, with every argument by name.

    The first owner defines the function, and the others have imported it.
    """
    function = getattr(owners[0], name)
    signature = inspect.signature(function)

    @functools.wraps(function)
    def replacement(*positional: Any, **named: Any) -> Any:
        bound = signature.bind(*positional, **named)
        bound.apply_defaults()
        return handler(function, bound.arguments)

    for owner in owners:
        setattr(owner, name, replacement)
