"""Acts on a module once the program has imported it, without importing it for the program."""

from __future__ import annotations

import sys

# Importing `typing` would slow the start of every process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


class Finder:
    """Lets the other finders locate one module, and calls back once it has run."""

    def __init__(self, name: str, callback: Callable[[Any], None]) -> None:
        self.name = name
        self.callback = callback
        self.searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.name or self.searching:
            return None
        from importlib.util import find_spec

        self.searching = True
        try:
            spec = find_spec(name)
        finally:
            self.searching = False
        # A mere folder of that name has no origin.
        if spec is not None and spec.origin is not None:
            self.call_back_after(spec.loader)
        return spec

    def call_back_after(self, loader: Any) -> None:
        execute = loader.exec_module

        def exec_module(module: Any) -> None:
            execute(module)
            if module.__name__ == self.name and self in sys.meta_path:
                # A new list, since another thread may be going through the old one.
                sys.meta_path = [other for other in sys.meta_path if other is not self]
                self.callback(module)

        loader.exec_module = exec_module


def stop_waiting(callback: Callable[[Any], None]) -> None:
    """Undo `after_import`, if the module has not come yet."""
    sys.meta_path = [
        finder
        for finder in sys.meta_path
        if not (isinstance(finder, Finder) and finder.callback == callback)
    ]


def after_import(name: str, callback: Callable[[Any], None]) -> None:
    """Call `callback(module)` when the module has been imported, which may be now."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        sys.meta_path.insert(0, Finder(name, callback))
