"""What `stat` costs, beside `perf stat`."""

import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import TALLYHO, Figure, need, peak_megabytes, program, race, words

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


def attach(perf: str, threads: int) -> Iterator[Figure]:
    command = words([program("workers"), "idle", threads])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout
        target.stdout.readline()
        tools = ([tool, "stat", "-p", target.pid, "true"] for tool in (TALLYHO, perf))
        costs = race(*tools, [program("bare_stat"), target.pid], runs=21)
    ours, peer, floor = (1000 * cost.wall for cost in costs)
    limit = peer / 2 if threads == 2000 else None
    yield Figure(f"attach to {threads:,} threads", ours, "ms", "perf", peer, at_most=limit)
    yield Figure("its system calls alone", floor, "ms")


def run(folder: Path) -> Iterator[Figure]:
    perf = need("perf")
    ours, peer = ([tool, "stat", "--", "true"] for tool in (TALLYHO, perf))
    costs = race(ours, peer, ["true"], [program("bare_stat"), 0], runs=101)
    our_ms, peer_ms, true_ms, floor_ms = (1000 * cost.wall for cost in costs)
    yield Figure("stat -- true", our_ms, "ms", "perf", peer_ms, at_most=peer_ms / 4)
    yield Figure("its system calls alone", floor_ms, "ms")
    yield Figure("true alone", true_ms, "ms")
    yield Figure("its memory", peak_megabytes(ours), "MB", "perf", peak_megabytes(peer), at_most=4)
    shares = [share_of_rows(tool, folder) for tool in (TALLYHO, perf)]
    yield Figure("rows that -I 1 delivers", shares[0], "%", "perf", shares[1], at_least=99)
    for threads in (20, 2000):
        yield from attach(perf, threads)
