#!/usr/bin/env python3
"""Writes THIRD-PARTY.md from Cargo.lock and the crates' own licence files; --check only compares."""

import argparse
import json
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOTICE = ROOT / "THIRD-PARTY.md"

# The targets of .github/workflows/release.yml.
TARGETS = [
    "x86_64-unknown-linux-gnu",
    "aarch64-unknown-linux-gnu",
    "x86_64-unknown-linux-musl",
    "aarch64-unknown-linux-musl",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
]

# Where a crate offers a choice, we take the first of these.
PREFERRED = ["MIT", "Apache-2.0", "Zlib"]

# Licences whose text is reproduced: heading, crate, file. They cover every crate that offers none of the above.
TEXTS = [
    ("zstd, zstd-safe and zstd-sys: BSD-3-Clause", "zstd", "LICENSE"),
    ("Zstandard, compiled in by zstd-sys: BSD-3-Clause", "zstd-sys", "zstd/LICENSE"),
    (
        "Parts of Zstandard in zstd-sys: BSD-2-Clause",
        "zstd-sys",
        "LICENSE.BSD-2-Clause",
    ),
    ("Encoding tables in encoding_rs: BSD-3-Clause", "encoding_rs", "LICENSE-WHATWG"),
    (
        "Unicode tables in regex-syntax",
        "regex-syntax",
        "src/unicode_tables/LICENSE-UNICODE",
    ),
    ("libbz2-rs-sys: bzip2-1.0.6", "libbz2-rs-sys", "LICENSE"),
    ("Apache-2.0", "bytesize", "LICENSE"),
]
SPECIAL = {
    ("libbz2-rs-sys", "bzip2-1.0.6"): "bzip2-1.0.6",
    ("zstd", "BSD-3-Clause"): "BSD-3-Clause",
    ("zstd-safe", "BSD-3-Clause"): "BSD-3-Clause",
    ("zstd-sys", "BSD-3-Clause AND BSD-2-Clause"): "BSD-3-Clause and BSD-2-Clause",
    ("encoding_rs", "(Apache-2.0 OR MIT) AND BSD-3-Clause"): "MIT and BSD-3-Clause",
}

OPENING = """\
# Third-party software

stormlog-peak's own code is under the MIT licence in `LICENSE`. Its binaries and wheels also contain the software
below, so pass both files on with them. `scripts/third_party.py` writes this file.

## Linked crates

These are the crates of all released platforms together; `Cargo.lock` has their versions. Where a crate offers a
choice of licences, the one that we take is shown. The notices are those in each crate's licence files; where those
name no holder, its authors are credited. The terms of the MIT licence are the ones in `LICENSE`.

Every binary also contains the [Rust standard library](https://github.com/rust-lang/rust) (MIT, Copyright (c) The Rust
Project Contributors), and the musl builds contain [musl](https://musl.libc.org) (MIT, Copyright © 2005-2020 Rich
Felker, et al.).

| Licence | Crates | Notice |
| --- | --- | --- |
"""


@dataclass
class Crate:
    name: str
    version: str
    offered: str
    repository: str
    authors: list[str]
    folder: Path

    def licence(self) -> str:
        if special := SPECIAL.get((self.name, self.offered)):
            return special
        choices = [] if " AND " in self.offered else re.split(" OR |/", self.offered)
        for licence in PREFERRED:
            if licence in choices:
                return licence
        sys.exit(
            f"{self.name} is under {self.offered!r}: see what that asks of us, then add it to TEXTS and SPECIAL"
        )

    def notice(self) -> str:
        if any(self.folder.glob("NOTICE*")):
            sys.exit(
                f"{self.name} has a NOTICE file, which this script does not reproduce yet"
            )
        files = sorted(
            path
            for path in self.folder.iterdir()
            if re.match("(?i)licen[cs]e|copyright", path.name)
        )
        files = [
            path
            for path in files
            if path.is_file() and "APACHE" not in path.name.upper()
        ]
        lines = (line.strip() for path in files for line in read(path).splitlines())
        # The Apache licence ends with a blank form, which is no notice.
        names = [line for line in lines if re.match(r"Copyright (?![\[{])", line)]
        if not any(
            re.search("[A-Za-z]{2}", name.removeprefix("Copyright")) for name in names
        ):
            names.append(", ".join(self.authors) or f"the {self.name} authors")
        return "; ".join(
            dict.fromkeys(re.sub(" <.*?>", "", name).rstrip(".") for name in names)
        )


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def cargo(*arguments: str) -> str:
    return subprocess.check_output(
        ["cargo", *arguments, "--locked", "--quiet"], cwd=ROOT, encoding="utf-8"
    )


def linked_crates() -> list[Crate]:
    # `cargo metadata` alone would count optional crates that no enabled feature brings in.
    targets = [f"--target={target}" for target in TARGETS]
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", *targets)
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    return [
        Crate(
            name=package["name"],
            version=package["version"],
            offered=package["license"] or "",
            repository=(package["repository"] or "").removesuffix(".git"),
            authors=package["authors"],
            folder=Path(package["manifest_path"]).parent,
        )
        for package in json.loads(cargo("metadata", "--format-version=1"))["packages"]
        if package["source"] and (package["name"], package["version"]) in linked
    ]


def table(crates: list[Crate]) -> str:
    rows: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for crate in sorted(crates, key=lambda crate: (crate.licence(), crate.name)):
        link = f"[{crate.name}]({crate.repository})" if crate.repository else crate.name
        rows[crate.licence(), crate.notice()][crate.name] = link
    return "".join(
        f"| {licence} | {', '.join(links.values())} | {notice} |\n"
        for (licence, notice), links in rows.items()
    )


def document(crates: list[Crate]) -> str:
    named = {crate.name: crate for crate in crates}
    parts = [OPENING, table(crates), "\n## Licence texts\n"]
    for heading, name, file in TEXTS:
        text = "\n".join(
            line.rstrip() for line in read(named[name].folder / file).splitlines()
        ).strip("\n")
        parts.append(f"\n### {heading}\n\n```text\n{text}\n```\n")
    return "".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check",
        action="store_true",
        help="fail if the file is out of date, and write nothing",
    )
    check = parser.parse_args().check
    current = document(linked_crates())
    if not check:
        NOTICE.write_bytes(current.encode())
    elif read(NOTICE) != current:
        sys.exit("THIRD-PARTY.md is out of date: run scripts/third_party.py")


if __name__ == "__main__":
    main()
