"""What `stat` costs, beside `perf stat` and beside its floor, which is programs/bare_stat.c."""

import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import TALLYHO, Cost, Figure, need, peak_megabytes, program, race, words

SECONDS = 2


def share_of_rows(tool: object, folder: Path) -> float:
    """Of those that -I 1 should give, in percent: the median of five runs."""
    shares = []
    for _ in range(5):
        rows = folder / "rows"
        options = ["-I", 1, "-x", ",", "-e", "task-clock", "-o", rows]
        subprocess.run(words([tool, "stat", *options, "sleep", SECONDS]), check=True)
        times = [float(line.split(",")[0]) for line in rows.open() if "task-clock" in line]
        shares.append(100 * sum(time < SECONDS + 0.001 for time in times) / (1000 * SECONDS))
    return statistics.median(shares)


def beside_floor(name: str, costs: list[Cost], limit: float | None) -> Iterator[Figure]:
    ours, peer, floor = (1000 * cost.wall for cost in costs)
    yield Figure(name, ours, "ms", "perf", peer)
    yield Figure("  its floor", floor, "ms")
    yield Figure("  over its floor", ours / floor, "x", "perf", peer / floor, at_most=limit)


def attach(perf: str, threads: int, limit: float | None) -> Iterator[Figure]:
    command = words([program("workers"), "idle", threads])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout
        target.stdout.readline()
        tools = ([tool, "stat", "-p", target.pid, "true"] for tool in (TALLYHO, perf))
        costs = race(*tools, [program("bare_stat"), target.pid], runs=21)
    yield from beside_floor(f"attach to {threads:,} threads", costs, limit)


def run(folder: Path) -> Iterator[Figure]:
    perf = need("perf")
    ours, peer = ([tool, "stat", "--", "true"] for tool in (TALLYHO, perf))
    *costs, alone = race(ours, peer, [program("bare_stat"), 0], ["true"], runs=101)
    yield from beside_floor("stat -- true", costs, 1.75)
    yield Figure("  true alone", 1000 * alone.wall, "ms")
    yield Figure("  its memory", peak_megabytes(ours), "MB", "perf", peak_megabytes(peer), 4)
    shares = [share_of_rows(tool, folder) for tool in (TALLYHO, perf)]
    yield Figure("rows that -I 1 delivers", shares[0], "%", "perf", shares[1], at_least=99)
    yield from attach(perf, 20, None)
    yield from attach(perf, 2000, 2)
