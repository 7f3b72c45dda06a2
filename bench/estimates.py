"""How good estimates are, with 12 and 24 events on six counters, where the truth is known."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import SOURCE, TALLYHO, Figure, need, output, program, words

SEEDS = 20
COLUMNS = "instructions,branches,conditional-branches,calls,returns,loads,stores,syscalls"


class Estimate(NamedTuple):
    truth: float
    value: float
    low: float
    high: float
    by_kernel: float


def judge(title: str, estimates: list[Estimate]) -> Iterator[Figure]:
    errors = [100 * abs(e.value / e.truth - 1) for e in estimates]
    theirs = statistics.mean(100 * abs(e.by_kernel / e.truth - 1) for e in estimates)
    contained = 100 * statistics.mean(e.low <= e.truth <= e.high for e in estimates)
    half_width = statistics.median(50 * (e.high - e.low) / e.truth for e in estimates)
    ours = statistics.mean(errors)
    yield Figure(f"{title}: mean error", ours, "%", "perf's scaling", theirs, at_most=theirs / 2)
    yield Figure(f"{title}: truth in the interval", contained, "%", at_least=90)
    width = half_width / statistics.median(errors)
    yield Figure(f"{title}: half-width over error", width, "x", at_most=4)


def trace_of(command: list[object]) -> str:
    """A line of exact counts for each millisecond."""
    stat = [TALLYHO, "stat", "--exact", "-I", 1, "-x", ",", "-o", "trace", "-e", COLUMNS, "--"]
    subprocess.run(words([*stat, *command]), stdout=subprocess.DEVNULL, check=True)
    values = [line.split(",")[1] for line in Path("trace").open()]
    return "".join(" ".join(row) + "\n" for row in zip(*[iter(values)] * 8))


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
        argv = words([program("replay"), events])
        text = "".join(subprocess.check_output(argv, input=trace, text=True) for trace in traces)
        estimates = [Estimate(*map(float, line.split())) for line in text.splitlines()]
        yield from judge(f"replayed, {events} events", estimates)


def in_guest(events: int) -> Iterator[Figure]:
    names = ",".join(["instructions:u", "instructions:k"] * (events // 2))
    stat = "tallyho stat --json -e {} -- bench/phases $seed"
    ways = ["instructions:u,instructions:k", names, f"{names} --turn kernel"]
    script = f"for seed in $(seq {SEEDS}); do {'; '.join(map(stat.format, ways))}; done"
    text = output([SOURCE / "scripts/guest", "arm64", "sh", "-c", script])
    rows = [json.loads(line) for line in text.splitlines() if line.startswith('{"event"')]
    estimates = []
    while rows:
        truths, ours, theirs = ([rows.pop(0) for _ in range(n)] for n in (2, events, events))
        for i, (row, peer) in enumerate(zip(ours, theirs)):
            bounds = (row["value"], row["low"], row["high"])
            estimates.append(Estimate(truths[i % 2]["value"], *bounds, peer["value"]))
    yield from judge(f"arm64 guest, {events} events", estimates)


def run(folder: Path) -> Iterator[Figure]:
    yield from replayed()
    for events in (12, 24):
        yield from in_guest(events)
