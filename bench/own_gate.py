"""Tallyho's own instructions, against the baselines in bench/baselines.

SAVE=1 in the environment saves them anew. They hold for Debian 12's gcc and the default build.
"""

import json
import os
import platform
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import SOURCE, TALLYHO, Figure, Skip, output

COMMANDS = {
    "encode": "./tallyho encode nhm::INST_RETIRED:ANY_P:u",
    "merge": "./tallyho merge counts.json counts.json counts.json",
}


def run(folder: Path) -> Iterator[Figure]:
    if platform.machine() != "x86_64":
        raise Skip("exact counts need x86-64")
    (folder / "tallyho").symlink_to(TALLYHO)
    shutil.copy(SOURCE / "tests/saved/counts-1.json", "counts.json")
    compare = ["env", "-i", TALLYHO, "compare", "--cpu-level", "x86-64-v2"]
    for name, command in COMMANDS.items():
        baseline = SOURCE / f"bench/baselines/{name}.json"
        if os.environ.get("SAVE"):
            output([*compare, "--save", baseline, command])
        row = json.loads(output([*compare, "--json", "--baseline", baseline, command]))
        yield Figure(f"instructions of {name}", row["b"], "", "saved", row["a"], row["a"] * 1.02)
