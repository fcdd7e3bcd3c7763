"""Finds and runs the `stormlog-peak` command."""

from __future__ import annotations

import os
import shutil
import subprocess
import sysconfig
from typing import NamedTuple, Sequence

from ._errors import Error, error_for

NAME = "stormlog-peak"
VARIABLE = "STORMLOG_PEAK"
# Where installers put a wheel's commands, from the folder in which they put its packages.
SCRIPT_FOLDERS = (
    "bin",  # pip install --target
    "../../../bin",  # lib/python3.x/site-packages of an environment, --prefix or --user
    "../../Scripts",  # Lib/site-packages on Windows
    "../Scripts",  # --user on Windows
)


class Outcome(NamedTuple):
    exit_code: int
    # What it wrote to standard error, without its own name.
    message: str

    def error(self) -> Error:
        silent = f"{NAME} ended with status {self.exit_code} and no message."
        return error_for(self.exit_code, self.message or silent)


def find() -> str:
    """The command that was installed with this package comes before any on PATH."""
    if os.environ.get(VARIABLE):
        return os.environ[VARIABLE]
    packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    folders = [os.path.join(packages, each) for each in SCRIPT_FOLDERS]
    folders.append(sysconfig.get_path("scripts"))
    for folder in folders:
        path = os.path.join(folder, NAME + (".exe" if os.name == "nt" else ""))
        if os.path.isfile(path):
            return os.path.normpath(path)
    on_path = shutil.which(NAME)
    if on_path is None:
        raise Error(
            f"The {NAME} command is neither beside this package nor on PATH. "
            f"Install the package again, or set {VARIABLE} to the command's path."
        )
    return on_path


def run(arguments: Sequence[str], stdin: bytes = b"") -> Outcome:
    command = find()
    try:
        done = subprocess.run(
            [command, *arguments],
            input=stdin,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            # A notebook's kernel forces colour on its children.
            env={**os.environ, "NO_COLOR": "1"},
            check=False,
        )
    except OSError as error:
        raise Error(f"{command} cannot be run: {error.strerror}.") from None
    return Outcome(done.returncode, message_in(done.stderr))


def message_in(stderr: bytes) -> str:
    """The complaint about an option ends with hints that only suit a shell."""
    text = stderr.decode(errors="replace")
    for hint in ("\nUsage: ", "\nFor more information"):
        text = text.partition(hint)[0]
    lines = []
    for line in text.strip().splitlines():
        start, _, rest = line.partition(": ")
        lines.append(rest if start in (NAME, "error") else line)
    return "\n".join(lines)


def write(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file whole or not at all, and never over a snapshot or a trace."""
    outcome = run(["--write-stdin-to", os.fspath(path)], content)
    if outcome.exit_code != 0:
        raise outcome.error()
