"""Python's frames: how right they are and what they cost, beside py-spy if it is installed."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import SOURCE, TALLYHO, Figure, has, output, race

JOB = [sys.executable, SOURCE / "tests/python/job.py"]
RECORD = [TALLYHO, "record", "-F", "1000", "-o", "python.data", "--"]
SPY = ["py-spy", "record", "--native", "--rate", "1000", "--format", "raw", "-o", "spy.txt", "--"]
MARKS = ("[uncertain join]", "[Python frames not read]")

Stacks = Counter[tuple[str, ...]]


def parse(folded: str) -> Stacks:
    stacks: Stacks = Counter()
    for line in folded.splitlines():
        frames, count = line.rsplit(" ", 1)
        stacks[tuple(frame.split(" (")[0] for frame in frames.split(";"))] += int(count)
    return stacks


def ours(scenario: str) -> tuple[str, Stacks]:
    printed = output([*RECORD, *JOB, scenario, 3])
    return printed, parse(output([TALLYHO, "report", "-i", "python.data", "--format", "folded"]))


def unchecked(command: list[object]) -> list[object]:
    """py-spy may fail to reap a program that has ended, after writing its profile."""
    return ["sh", "-c", '"$@"; test -s spy.txt', "sh", *command]


def spys(scenario: str) -> tuple[str, Stacks]:
    return output(unchecked([*SPY, *JOB, scenario, 3])), parse(Path("spy.txt").read_text())


def share_error(printed: str, stacks: Stacks) -> float:
    rows = (line.split() for line in printed.splitlines())
    names = [["heavy"], ["medium"], ["light"]]
    planted = {row[0]: float(row[1]) for row in rows if row[:1] in names}
    seen = {name: sum(n for stack, n in stacks.items() if name in stack) for name in planted}
    return max(abs(100 * seen[name] / sum(seen.values()) - planted[name]) for name in planted)


def right_share(stacks: Stacks) -> float:
    """Of the unmarked stacks whose native frames tell which Python function must have called."""
    verdicts: Counter[bool] = Counter()
    for stack, count in stacks.items():
        for native, caller in ("adler32", "checksum"), ("long_pow", "power"):
            if any(native in frame for frame in stack) and not set(MARKS) & set(stack):
                verdicts[caller in stack] += count
    return 100 * verdicts[True] / verdicts.total()


def run(folder: Path) -> Iterator[Figure]:
    has_spy = has("py-spy")
    yield Figure("Worst error of a planted share", share_error(*ours("shares")), "points",
                 "py-spy", share_error(*spys("shares")) if has_spy else None, at_most=3)
    stacks = ours("alternate")[1]
    yield Figure("Joined stacks that are right", right_share(stacks), "%", "py-spy",
                 right_share(spys("alternate")[1]) if has_spy else None, at_least=99)
    marked = sum(count for stack, count in stacks.items() if set(MARKS) & set(stack))
    yield Figure("Stacks that are marked", 100 * marked / stacks.total(), "%")
    job = [*JOB, "fixed", 2]
    peers = [unchecked([*SPY, *job])] if has_spy else []
    alone, recorded, *spied = race(job, [*RECORD, *job], *peers, runs=3)
    yield Figure("CPU at 1 kHz, with the recorder's", recorded.cpu / alone.cpu, "times", "py-spy",
                 spied[0].cpu / alone.cpu if spied else None, at_most=1.10)
