"""`python -m stormlog_peak` is the `stormlog-peak` command, also where that is not on PATH."""

import os
import subprocess
import sys

from ._binary import find
from ._errors import Error


def main() -> None:
    try:
        command = [find(), *sys.argv[1:]]
    except Error as error:
        sys.exit(f"stormlog-peak: {error}")
    # Windows cannot replace a process, and would lose the exit code.
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
