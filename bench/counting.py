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


def attach(perf: str, threads: int) -> Figure:
    command = words([program("workers"), "idle", threads])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout
        target.stdout.readline()
        ours, peer = race(*([tool, "stat", "-p", target.pid, "true"] for tool in (TALLYHO, perf)))
    limit = 500 * peer.wall if threads == 2000 else None
    name = f"attach to {threads:,} threads"
    return Figure(name, 1000 * ours.wall, "ms", "perf", 1000 * peer.wall, at_most=limit)


def run(folder: Path) -> Iterator[Figure]:
    perf = need("perf")
    ours, peer = ([tool, "stat", "--", "true"] for tool in (TALLYHO, perf))
    our_ms, peer_ms, bare_ms = (1000 * cost.wall for cost in race(ours, peer, ["true"], runs=101))
    yield Figure("stat -- true", our_ms, "ms", "perf", peer_ms, at_most=peer_ms / 4)
    yield Figure("true alone", bare_ms, "ms")
    yield Figure("its memory", peak_megabytes(ours), "MB", "perf", peak_megabytes(peer), at_most=4)
    shares = [share_of_rows(tool, folder) for tool in (TALLYHO, perf)]
    yield Figure("rows that -I 1 delivers", shares[0], "%", "perf", shares[1], at_least=99)
    for threads in (20, 2000):
        yield attach(perf, threads)
