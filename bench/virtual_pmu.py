"""What a program pays under `tallyho run` for the counters that it opens."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from exact import workloads
from harness import TALLYHO, Command, Figure, named_costs, need_translator, program, race

RUN: Command = [TALLYHO, "run", "--"]
STAT: Command = [TALLYHO, "stat", "--exact", "-e", "instructions,branches", "-o", "/dev/null", "--"]


def run(folder: Path) -> Iterator[Figure]:
    need_translator()
    counters = program("own_counters")
    for blocks in 0, 1_000_000:
        costs = named_costs([*RUN, counters, "costs", blocks])
        after = f"after {blocks:,} more blocks"
        yield Figure(f"read of two events, {after}", costs["read"], "ns", at_most=250)
        yield Figure(f"rdpmc, {after}", costs["rdpmc"], "ns", at_most=50)

    ratios: dict[int, list[float]] = {1: [], 2: []}
    for name, command in workloads(folder).items():
        counted, *opened = race([*STAT, *command], *([*RUN, counters, n, *command] for n in ratios))
        for events, cost in zip(ratios, opened):
            ratios[events].append(cost.cpu / counted.cpu)
        yield Figure(f"{name} with two events, over stat --exact", ratios[2][-1], "times")
    for events, name in (1, "instructions"), (2, "instructions and branches"):
        mean = statistics.geometric_mean(ratios[events])
        yield Figure(f"geometric mean, with {name}", mean, "times", at_most=1.1)
