"""How good estimates are, with 12 and 24 events on six counters, where the truth is known."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness import SOURCE, TALLYHO, Figure, need, output, program, words

SEEDS = 20
COLUMNS = "instructions,branches,conditional-branches,calls,returns,loads,stores,syscalls"
PAIR = "instructions:u,instructions:k"
PINNED_PAIR = "instructions:uD,instructions:kD"

# The ways of tests/scripted/kernel/replay.h, with their numbers of events.
OTHER_REPLAYS = {
    "intervals of 100 ms": ("intervals", 12),
    "metrics": ("ratios", 12),
    "kernel multiplexing, 12 events": ("kernel", 12),
    "kernel multiplexing, 24 events": ("kernel", 24),
    "counters taken half-way": ("taken", 4),
    "a session read every 10 ms": ("session", 12),
    "a session read once": ("once", 12),
    "a region": ("region", 12),
}

Row = dict[str, Any]


class Estimate(NamedTuple):
    truth: float
    value: float
    low: float
    high: float
    by_kernel: float = 0


def judge_intervals(
    title: str, estimates: list[Estimate], widest: float | None = None
) -> Iterator[Figure]:
    contained = 100 * statistics.mean(e.low <= e.truth <= e.high for e in estimates)
    half_width = statistics.median((e.high - e.low) / 2 / e.truth for e in estimates)
    error = statistics.median(abs(e.value / e.truth - 1) for e in estimates)
    yield Figure(f"{title}: truth in the interval", contained, "%", at_least=90)
    yield Figure(f"{title}: half-width over error", half_width / error, "x", at_most=widest)


def judge(title: str, estimates: list[Estimate]) -> Iterator[Figure]:
    ours = statistics.mean(100 * abs(e.value / e.truth - 1) for e in estimates)
    theirs = statistics.mean(100 * abs(e.by_kernel / e.truth - 1) for e in estimates)
    yield Figure(f"{title}: mean error", ours, "%", "perf's scaling", theirs, at_most=theirs / 2)
    yield from judge_intervals(title, estimates, widest=4)


def trace_of(command: list[object]) -> str:
    """A line of exact counts for each millisecond."""
    stat = [TALLYHO, "stat", "--exact", "-I", 1, "-x", ",", "-o", "trace", "-e", COLUMNS, "--"]
    subprocess.run(words([*stat, *command]), stdout=subprocess.DEVNULL, check=True)
    values = [line.split(",")[1] for line in Path("trace").open()]
    return "".join(" ".join(row) + "\n" for row in zip(*[iter(values)] * 8))


def replay(traces: list[str], way: str, events: int) -> list[Estimate]:
    argv = words([program("replay"), events, way])
    text = "".join(subprocess.check_output(argv, input=trace, text=True) for trace in traces)
    return [Estimate(*map(float, line.split())) for line in text.splitlines()]


def replayed() -> Iterator[Figure]:
    Path("a.cc").write_text("#include <regex>\n#include <iostream>\nint main() {}\n")
    rows = "with recursive n(i) as (select 1 union all select i + 1 from n limit 400000)"
    sql = f"create table t as {rows} select i, hex(i * i) h from n; create index k on t(h)"
    python = "import json; a = [str(i) for i in range(10**6)]; json.loads(json.dumps(sorted(a)))"
    perl = "$h{$_} = $_ for 1..6e5; @k = sort keys %h"
    commands: list[list[object]] = [
        [need("g++"), "-O2", "-c", "a.cc"],
        [need("sqlite3"), ":memory:", sql],
        ["/usr/bin/python3", "-c", python],
        [need("perl"), "-e", perl],
        [need("xz"), "-c", need("bash")],
    ]
    traces = [trace_of(command) for command in commands for _ in range(SEEDS // len(commands))]
    for events in (12, 24):
        yield from judge(f"replayed, {events} events", replay(traces, "own", events))
    for title, (way, events) in OTHER_REPLAYS.items():
        yield from judge_intervals(f"replayed, {title}", replay(traces, way, events))


def pairs(events: int) -> str:
    return ",".join([PAIR] * (events // 2))


def stat(options: str) -> str:
    return f"tallyho stat --json -e {options} -- bench/phases $seed"


def rows_in_guest(*commands: str) -> Iterator[list[list[Row]]]:
    """For each seed, the rows of each command."""
    script = f"for seed in $(seq {SEEDS}); do {'; echo ==; '.join(commands)}; echo ==; done"
    text = output([SOURCE / "scripts/guest", "--timeout", 3600, "arm64", "sh", "-c", script])
    runs = [
        [json.loads(line) for line in part.splitlines() if line.startswith('{"event"')]
        for part in text.split("==")
    ]
    return map(list, zip(*[iter(runs)] * len(commands)))


def estimates_of(truths: list[Row], rows: list[Row]) -> list[Estimate]:
    """The rows name the two events of `truths` over and over."""
    return [
        Estimate(truths[i % 2]["value"], row["value"], row["low"], row["high"])
        for i, row in enumerate(rows)
        if row["status"] == "estimated"
    ]


def in_guest(events: int) -> Iterator[Figure]:
    own, by_kernel = [], []
    ways = [PAIR, pairs(events), f"{pairs(events)} --turn kernel"]
    for truths, ours, theirs in rows_in_guest(*map(stat, ways)):
        peers = estimates_of(truths, theirs)
        by_kernel += peers
        own += [e._replace(by_kernel=p.value) for e, p in zip(estimates_of(truths, ours), peers)]
    yield from judge(f"arm64 guest, {events} events", own)
    yield from judge_intervals(f"arm64 guest, kernel multiplexing, {events} events", by_kernel)


def other_ways_in_guest() -> Iterator[Figure]:
    """The truth is a pair of pinned events in the same run."""
    taker = f"tallyho stat -o /dev/null -a -e {PINNED_PAIR},instructions:D -- usleep 150000"
    twelve = f"{PINNED_PAIR},{pairs(12)}"
    four = stat(f"{PINNED_PAIR},{PAIR}")
    ways = {
        "counters taken meanwhile": f"(usleep 99000; {taker}) & {four}; wait",
        "under a trigger": stat(f"{twelve} --function main"),
        "a session": f"bench/phases $seed session {twelve}",
        "a region": f"bench/phases $seed region {twelve}",
    }
    for title, runs in zip(ways, zip(*rows_in_guest(*ways.values()))):
        estimates = [e for rows in runs for e in estimates_of(rows[:2], rows[2:])]
        yield from judge_intervals(f"arm64 guest, {title}", estimates)


def run(folder: Path) -> Iterator[Figure]:
    yield from replayed()
    for events in (12, 24):
        yield from in_guest(events)
    yield from other_ways_in_guest()
