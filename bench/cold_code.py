"""The translator on code that runs only briefly: compilers, builds, imports and shell scripts. Each
is timed with the snapshots of earlier runs, and as the first run on a machine."""

import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from exact import EXACT, cachegrind_slowdown, compilation, slowdown
from harness import SOURCE, Command, Figure, cost, need, need_translator

SCRIPT = """
for i in $(seq 50); do
    cat "$0" | grep -c i | wc -l; sed 1q "$0"; basename "$0"; ls "$0"
done
"""
MAKEFILE = f"""
all: $(patsubst %.c,%.o,$(notdir $(wildcard {SOURCE}/src/base/*.c)))
%.o: {SOURCE}/src/base/%.c
\tgcc -O2 -D_GNU_SOURCE -I{SOURCE}/src -I{SOURCE}/include -c $< -o $@
"""


def first_run(command: Command, folder: Path) -> float:
    cache = folder / "empty-cache"
    cache.mkdir()
    taken = cost(["env", f"XDG_CACHE_HOME={cache}", *EXACT, *command]).cpu
    shutil.rmtree(cache)
    return taken


def run(folder: Path) -> Iterator[Figure]:
    need_translator()
    (folder / "script.sh").write_text(SCRIPT)
    (folder / "Makefile").write_text(MAKEFILE)
    cases: list[tuple[str, Command, float]] = [
        ("cc1", compilation(folder), 2),
        ("make -j2", [need("make"), "-B", "-j2", "-C", folder], 2),
        ("python3 -c 'import json, re'", ["/usr/bin/python3", "-c", "import json, re"], 2),
        ("a script of 300 commands", ["sh", folder / "script.sh"], 3),
    ]
    for name, command, target in cases:
        ratio, native = slowdown(command)
        yield Figure(f"{name}, CPU time over native", ratio, "x", "Cachegrind",
                     cachegrind_slowdown(command, native), target)
        first = statistics.median(first_run(command, folder) for _ in range(3))
        yield Figure("  the same with an empty cache", first / native, "x")
