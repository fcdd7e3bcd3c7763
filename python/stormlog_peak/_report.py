"""A finished answer in each of its formats."""

from __future__ import annotations

import json
import os
from functools import cached_property
from typing import Any, Mapping

from . import _binary, _notebook
from ._errors import UsageError


class Report:
    """What `report()`, `diff()` and `leaks()` return. It no longer depends on any file.

    `print()` gives its text, and a notebook shows it as a page.
    """

    def __init__(self, files: Mapping[str, bytes], outcome: _binary.Outcome) -> None:
        # By extension.
        self._files = files
        #: What the command exited with: 4 if `budget` or `max_increase` was exceeded.
        self.exit_code = outcome.exit_code
        #: What the command said beside the report, such as why a gate failed.
        self.message = outcome.message

    @property
    def passed(self) -> bool:
        """False if a gate failed, or an input could not be read."""
        return self.exit_code == 0

    @cached_property
    def data(self) -> dict[str, Any]:
        """What `--format json` gives. Nothing is trimmed, and sizes are in bytes."""
        data: dict[str, Any] = json.loads(self._files[".json"])
        return data

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the format that the extension names. A snapshot or trace is never replaced."""
        name = os.fspath(path)
        matching = [each for each in self._files if name.lower().endswith(each)]
        if not matching:
            raise UsageError(
                f"{name}: this report has no format with that extension. "
                f"Use one of {', '.join(self._files)}"
            )
        # The longest, since `.preview.html` also ends in `.html`.
        _binary.write(name, self._files[max(matching, key=len)])

    def __repr__(self) -> str:
        return self._files[".txt"].decode().rstrip("\n")

    def _repr_html_(self) -> str:
        page, preview = self._files[".html"], self._files[".preview.html"]
        return _notebook.embed(page.decode(), preview.decode())

    def _as_input(self) -> tuple[str, bytes]:
        """The extension and content of the saved state, which stands for it in a diff."""
        if ".pickle" not in self._files:
            raise UsageError("Only the report on a recording can be read again.")
        return ".pickle", self._files[".pickle"]
