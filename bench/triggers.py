"""What a call costs when it is counted, or is a trigger."""

import platform
from collections.abc import Iterator
from pathlib import Path

from harness import TALLYHO, Command, Figure, program, race


def nanoseconds_a_call(
    calls: int, options: Command, baseline: Command, step: str = "repeat"
) -> float:
    """The CPU time, of program and tool, that the options add to each call of a loop."""
    workload = ["--", program("functions"), step, calls]
    plain, triggered = race(*([TALLYHO, "stat", *o, *workload] for o in (baseline, options)))
    return (triggered.cpu - plain.cpu) / calls * 1e9


def run(folder: Path) -> Iterator[Figure]:
    clock = ["-e", "task-clock"]
    counted = nanoseconds_a_call(20_000, ["-e", "calls:leaf"], ["-e", "calls:finish"])
    yield Figure("calls:FUNCTION, a call", counted / 1000, "us")
    inside = nanoseconds_a_call(5_000, [*clock, "--function", "leaf"], clock)
    yield Figure("--function, a call", inside / 1000, "us")
    if platform.machine() != "x86_64":
        return
    for name, options, step in (
        ("--function", ["--function", "leaf"], "repeat"),
        ("calls:", ["-ecalls:leaf"], "repeat"),
        ("a start or a stop", ["--start-at", "leaf", "--stop-at", "second"], "alternate"),
    ):
        cost = nanoseconds_a_call(30_000_000, ["--exact", *options], ["--exact"], step)
        yield Figure(f"{name} under --exact, a call", cost, "ns", at_most=20)
    variable = ["--exact", "--start-at", "write:effect", "--stop-at", "write:effect"]
    cost = nanoseconds_a_call(3_000_000, variable, ["--exact"])
    yield Figure("a start or a stop under --exact, at a variable", cost, "ns", at_most=20)
