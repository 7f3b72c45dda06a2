"""What `report` and `script` cost on perf's recordings, beside perf and samply.

TALLYHO_BENCH_LARGE=1 adds four million samples, for which perf needs minutes and many gigabytes.
"""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import TALLYHO, Command, Figure, cost, need, output, peak_megabytes, program, race

RATE = 25_000  # faster, perf loses many of the call chains
DEPTH = 11  # deeper stacks take perf minutes and gigabytes
QUERY = """create table t as with recursive c(x) as (select 1 union all select x + 1 from c
           limit 1500000) select x, hex(randomblob(8)) y from c;
           create index i on t(y); select count(distinct y) from t;"""


def record(path: str, *arguments: object) -> str:
    """Returns how many samples it took, for a label."""
    cost([need("perf"), "record", "-N", "-m", 1024, "-e", "cpu-clock", "-o", path, *arguments])
    events = json.loads(output([TALLYHO, "report", "--format", "json", "-i", path]))["events"]
    return f"{events[0]['samples']:,} samples"


def duel(name: str, ours: Command, peer: str, theirs: Command, ratio: float, runs: int) -> Figure:
    our_cost, their_cost = race(ours, theirs, runs=runs)
    return Figure(name, our_cost.wall, "s", peer, their_cost.wall, at_most=their_cost.wall / ratio)


def at_size(samples: int) -> Iterator[Figure]:
    maze = ["-c", 10**9 // RATE, "--", program("call_maze"), samples / RATE, DEPTH]
    runs = 5 if samples < 100_000 else 1
    report, perf_report = [TALLYHO, "report"], ["perf", "report", "--stdio"]

    label = record("perf.data", "-g", *maze)
    # perf is too slow here to run again for its memory.
    watched = [need("time"), "-f", "%M", "-o", "peak", *perf_report]
    yield duel(f"report with call graphs, {label}", report, "perf", watched, 10, runs)
    peak = int(Path("peak").read_text()) * 1024 / 1e6
    yield Figure("  its memory", peak_megabytes(report), "MB", "perf", peak, at_most=peak / 4)
    yield Figure("  with no cache", cost([*report, "--no-cache"]).wall, "s")
    yield duel("  script", [TALLYHO, "script"], "perf", ["perf", "script"], 4, runs)

    label = record("perf.data", *maze)
    yield duel(f"flat report, {label}", report, "perf", perf_report, 3, 5)


def unwinding() -> Figure:
    label = record("perf.data", "-F", 8000, "--call-graph", "dwarf", need("sqlite3"), ":memory:",
                   QUERY)
    name, ours = f"DWARF stacks of sqlite3, {label}", [TALLYHO, "report"]
    if not shutil.which("samply"):
        return Figure(name + " (no samply)", race(ours)[0].wall, "s")
    samply = ["samply", "import", "--save-only", "--unstable-presymbolicate", "perf.data"]
    return duel(name, ours, "samply", samply, 2, 5)


def run(folder: Path) -> Iterator[Figure]:
    yield from at_size(1000)
    yield from at_size(380_000)
    if os.environ.get("TALLYHO_BENCH_LARGE"):
        yield from at_size(4_000_000)
    yield unwinding()
