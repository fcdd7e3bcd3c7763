"""Records a PyTorch memory snapshot of a program that knows nothing of it. See docs/recorder.md.

This file runs in every Python that the command starts. The rest is loaded only after torch.
"""

from __future__ import annotations

import sys

from . import settings

# Importing `typing` would slow the start of every process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class TorchFinder:
    """Lets the other finders locate torch, and attaches the recorder once it is imported."""

    def __init__(self) -> None:
        self.searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch" or self.searching:
            return None
        from importlib.util import find_spec

        self.searching = True
        try:
            spec = find_spec(name)
        finally:
            self.searching = False
        # A mere folder named torch has no origin.
        if spec is not None and spec.origin is not None:
            self.attach_after(spec.loader)
        return spec

    def attach_after(self, loader: Any) -> None:
        execute = loader.exec_module

        def exec_module(module: Any) -> None:
            execute(module)
            if module.__name__ == "torch" and self in sys.meta_path:
                # A new list, since another thread may be going through the old one.
                sys.meta_path = [other for other in sys.meta_path if other is not self]
                attach(module)

        loader.exec_module = exec_module


def attach(torch: Any) -> None:
    with settings.Guard("The recorder could not attach to PyTorch"):
        from . import recorder

        recorder.attach(torch)


def wait_for_torch() -> None:
    if "torch" in sys.modules:  # A .pth file has imported it.
        attach(sys.modules["torch"])
    else:
        sys.meta_path.insert(0, TorchFinder())
