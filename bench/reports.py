"""What `report` and `script` cost on perf's recordings, beside perf and samply.

TALLYHO_BENCH_LARGE=1 adds call graphs of four million samples, for which perf needs minutes and
many gigabytes.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import TALLYHO, Command, Figure, cost, need, output, peak_megabytes, program, race

RATE = 25_000  # faster, perf loses many of the call chains
DEPTH = 11  # deeper stacks take perf minutes and gigabytes
SIZES = 1000, 380_000, 4_000_000
REPORT: Command = [TALLYHO, "report"]
PERF_REPORT: Command = ["perf", "report", "--stdio"]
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


def maze(samples: int) -> Command:
    return ["-c", 10**9 // RATE, "--", program("call_maze"), samples / RATE, DEPTH]


def with_call_graphs(samples: int) -> Iterator[Figure]:
    runs = 5 if samples < 100_000 else 1
    label = record("perf.data", "-g", *maze(samples))
    # perf is too slow here to run again for its memory.
    watched = [need("time"), "-f", "%M", "-o", "peak", *PERF_REPORT]
    yield duel(f"report with call graphs, {label}", REPORT, "perf", watched, 10, runs)
    peak = int(Path("peak").read_text()) * 1024 / 1e6
    yield Figure("  its memory", peak_megabytes(REPORT), "MB", "perf", peak, at_most=peak / 4)
    with tempfile.TemporaryDirectory() as empty:
        cold = cost(["env", f"XDG_CACHE_HOME={empty}", *REPORT])
    yield Figure("  filling an empty cache", cold.wall, "s")
    yield Figure("  with no cache", cost([*REPORT, "--no-cache"]).wall, "s")
    yield duel("  script", [TALLYHO, "script"], "perf", ["perf", "script"], 4, runs)


def flat(samples: int) -> Figure:
    return duel(f"flat report, {record('perf.data', *maze(samples))}", REPORT, "perf", PERF_REPORT,
                3, 5)


def unwinding() -> Iterator[Figure]:
    label = record("perf.data", "-F", 8000, "--call-graph", "dwarf", need("sqlite3"), ":memory:",
                   QUERY)
    yield Figure(f"DWARF stacks of sqlite3, {label}", race(REPORT)[0].wall, "s")
    samply = [need("samply"), "import", "--save-only", "--unstable-presymbolicate", "perf.data"]
    yield duel("  beside samply", REPORT, "samply", samply, 2, 5)


def run(folder: Path) -> Iterator[Figure]:
    for samples in SIZES:
        if samples < SIZES[-1] or os.environ.get("TALLYHO_BENCH_LARGE"):
            yield from with_call_graphs(samples)
        yield flat(samples)
    yield from unwinding()  # last, since it skips the rest where samply is missing
