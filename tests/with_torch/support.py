"""Runs small programs through the built binary, with the Python that runs the test."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOL = os.environ["STORMLOG_PEAK"]
# Other people's files, which are not in the repository. See docs/development.md.
SNAPSHOTS = os.environ.get("STORMLOG_PEAK_SNAPSHOTS")
TIMEOUT_SECONDS = 600


def environment(**variables):
    """Make this Python the first on PATH."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return {**os.environ, "PATH": path, **variables}


class Case(unittest.TestCase):
    """Each test works in a folder of its own."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, source):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return path

    def tool(self, *arguments, exit_code=0, stdin="", **variables):
        """Run stormlog-peak with more environment `variables`."""
        done = subprocess.run(
            [TOOL, *map(str, arguments)],
            cwd=self.folder,
            env=environment(**variables),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        self.assertEqual(done.returncode, exit_code, done.stdout + done.stderr)
        return done

    def report(self, snapshot, *options):
        return json.loads(self.tool(snapshot, "--format", "json", *options).stdout)
