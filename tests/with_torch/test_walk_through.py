"""Follows docs/walk-through.md as a reader would, and holds the page to what happens."""

import re
import shlex
import subprocess
from importlib.metadata import version

from support import ROOT, TIMEOUT_SECONDS, TOOL, Case, environment

PAGE = (ROOT / "docs/walk-through.md").read_text(encoding="utf-8")
PROGRAM = "encoder.py"
SHOWN_VERSION = "2.6.0"
# Of the page's commands, in order: the job does not fit, and then it does.
EXIT_CODES = [4, 0, 0, 0]
# Versions differ in small things, such as how long cuBLAS keeps its workspace.
TOLERANCE = 0.02
LEFT_OUT = "…"
# A number, but not the line in `encoder.py:20` or a part of `a100-80gb`.
FIGURE = r"(?<![\w:.,-])-?\d[\d,]*(?:\.\d+)?(?!\w)"


def blocks():
    """The language and the text of each fenced block."""
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", PAGE)


def exact_pattern(shown):
    """Match the output, with anything in place of what the page leaves out."""
    pieces = re.split(f"(?m)^{LEFT_OUT}\n|{LEFT_OUT}", shown)
    return "(?s)\\A" + ".*".join(map(re.escape, pieces)) + "\\Z"


def wording(line):
    return " ".join(re.sub(FIGURE, "#", line).split())


def gibibytes(line):
    return [float(size) for size in re.findall(f"({FIGURE}) GiB", line)]


class WalkThrough(Case):
    def test_the_page_shows_the_example_and_names_its_version(self):
        (program,) = [text for language, text in blocks() if language == "python"]
        self.assertEqual(program, (ROOT / "examples" / PROGRAM).read_text())
        self.assertIn(f"PyTorch {SHOWN_VERSION}", PAGE)

    def test_the_commands_and_the_edit_give_the_outputs_that_are_shown(self):
        exit_codes = []
        for language, text in blocks():
            if language == "python":
                self.write(PROGRAM, text)
            elif language == "diff":
                self.edit(text)
            elif language == "console":
                command, shown = text.split("\n", 1)
                done = self.type_in(command)
                exit_codes.append(done.returncode)
                if version("torch").split("+")[0] == SHOWN_VERSION:
                    self.assertRegex(done.stdout, exact_pattern(shown))
                else:
                    self.assert_much_the_same(done.stdout, shown)
        self.assertEqual(exit_codes, EXIT_CODES)
        html = (self.folder / "before.html").read_text(encoding="utf-8")
        self.assertIn("<title>before.pickle", html)

    def edit(self, diff):
        old, new = (line[1:] for line in diff.splitlines())
        lines = (self.folder / PROGRAM).read_text().split("\n")
        index = lines.index(old)
        self.assertIn(f"Replace line {index + 1}.", PAGE)
        lines[index] = new
        self.write(PROGRAM, "\n".join(lines))

    def type_in(self, command):
        """Run a command with both of its outputs joined, as a terminal has them."""
        prompt, name, *arguments = shlex.split(command)
        self.assertEqual((prompt, name), ("$", "stormlog-peak"))
        return subprocess.run(
            [TOOL, *arguments],
            cwd=self.folder,
            env=environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )

    def assert_much_the_same(self, output, shown):
        """Each line with sizes in GiB is there, in order, and with about those sizes."""
        remaining = iter(output.splitlines())
        for line in shown.splitlines():
            # Which small categories there are depends on the version.
            if not gibibytes(line) or LEFT_OUT in line or line.startswith("Categories"):
                continue
            found = next((it for it in remaining if wording(it) == wording(line)), None)
            self.assertIsNotNone(found, f"{line}\nis not in\n{output}")
            for real, expected in zip(gibibytes(found), gibibytes(line), strict=True):
                self.assertAlmostEqual(
                    real, expected, delta=abs(expected) * TOLERANCE, msg=found
                )
