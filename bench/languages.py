"""What an empty region counts in Python, under the translator."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import SOURCE, TALLYHO, Figure, Skip, need, need_translator, output

EMPTY_REGIONS = """
import sys
sys.path.insert(0, "site")
import tallyho

@tallyho.region("a decorated function")
def nothing():
    pass

@tallyho.region("a function with keywords")
def ignore(first, second):
    pass

for _ in range(1000):
    with tallyho.region("a with block"):
        pass
    nothing()
    ignore(first=1, second=2)
"""


def install(python: str, folder: Path) -> None:
    try:
        output([python, "-m", "pip", "install", "--no-index", "--target", folder / "site", SOURCE])
    except subprocess.CalledProcessError as failure:
        raise Skip(f"pip failed: {failure.stderr.strip()}") from failure


def run(folder: Path) -> Iterator[Figure]:
    need_translator()
    python = need("/usr/bin/python3")
    install(python, folder)
    output([TALLYHO, "stat", "--exact", "-e", "instructions", "--json", "-o", "counts.json", "--",
            python, "-c", EMPTY_REGIONS])
    rows = [json.loads(line) for line in (folder / "counts.json").read_text().splitlines()]
    regions = {row["region"]: row for row in rows if "region" in row}
    for name in ("a with block", "a decorated function", "a function with keywords"):
        mean = regions[name]["value"] / regions[name]["calls"]
        yield Figure(f"Python: an empty region, as {name}", mean, "insn", at_most=99)
