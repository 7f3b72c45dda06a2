"""Tallyho's own commands, through its own gate, against the baselines in bench/baselines.

SAVE=1 in the environment saves them anew. They hold for Debian 12's gcc and the default build, and
for one version of the model.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import SOURCE, TALLYHO, Figure, need_translator, output, words

LIMIT = 2
# Each command, and the functions that are its benchmarks.
COMMANDS = {
    "encode": ("encode nhm::INST_RETIRED:ANY_P:u", ["event_list_parse"]),
    "merge": ("merge counts.json counts.json counts.json", ["merge_add_file", "merge_rows"]),
    "report": ("report -i recording.data", ["profile_load", "report_as_text"]),
}


def run(folder: Path) -> Iterator[Figure]:
    need_translator()
    (folder / "tallyho").symlink_to(TALLYHO)
    shutil.copy(SOURCE / "tests/saved/counts-1.json", "counts.json")
    shutil.copy(SOURCE / "tests/saved/recording-0.1.0-plain.data", "recording.data")
    compare = ["env", "-i", TALLYHO, "compare"]
    for name, (arguments, functions) in COMMANDS.items():
        baseline, command = SOURCE / f"bench/baselines/{name}.json", f"./tallyho {arguments}"
        if os.environ.get("SAVE"):
            # json-c seeds its hash tables with getrandom.
            output([*compare, "--simulate", "--cpu-level", "x86-64-v2", "--pin-random", "--save",
                    baseline, *(f"--benchmarks={function}" for function in functions), command])
        gate = subprocess.run(words([*compare, "--baseline", baseline, "--fail-above", LIMIT,
                                     "--json", command]), capture_output=True, text=True)
        if gate.returncode > 1:
            print(f"{gate.stderr}SAVE=1 saves the baselines anew.")
            yield Figure(f"exit status of the gate on {name}", gate.returncode, "", at_most=0)
        for row in map(json.loads, gate.stdout.splitlines()):
            if row["event"] == "cycles":
                yield Figure(f"cycles of {name}: {row.get('benchmark', 'in all')}", row["b"], "",
                             "saved", row["a"], row["a"] * (1 + LIMIT / 100))
