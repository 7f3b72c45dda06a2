"""What a call costs when it is counted, or is a trigger."""

import platform
from collections.abc import Iterator
from pathlib import Path

from harness import TALLYHO, Command, Figure, program, race


def nanoseconds_a_call(calls: int, options: Command, baseline: Command) -> float:
    """The CPU time, of program and tool, that the options add to each call of a loop."""
    workload = ["--", program("functions"), "repeat", calls]
    plain, triggered = race(*([TALLYHO, "stat", *o, *workload] for o in (baseline, options)))
    return (triggered.cpu - plain.cpu) / calls * 1e9


def run(folder: Path) -> Iterator[Figure]:
    clock = ["-e", "task-clock"]
    counted = nanoseconds_a_call(20_000, ["-e", "calls:leaf"], ["-e", "calls:finish"])
    yield Figure("calls:FUNCTION, a call", counted / 1000, "us")
    inside = nanoseconds_a_call(5_000, [*clock, "--function", "leaf"], clock)
    yield Figure("--function, a call", inside / 1000, "us")
    if platform.machine() == "x86_64":
        for name, options in ("--function", ["--function", "leaf"]), ("calls:", ["-ecalls:leaf"]):
            cost = nanoseconds_a_call(30_000_000, ["--exact", *options], ["--exact"])
            yield Figure(f"{name} under --exact, a call", cost, "ns", at_most=20)
