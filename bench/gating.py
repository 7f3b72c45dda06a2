"""The CI gate: whether it blames the right benchmark, and its time beside Callgrind's."""

import json
import resource
import shlex
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from exact import CALLGRIND, workloads
from harness import SOURCE, TALLYHO, Command, Figure, cost, need, need_translator, output, words

SUITE = "./suite"
MODES = ("--exact", "--simulate")


def build(planted: int = -1) -> None:
    output([need("cc"), "-O2", f"-DPLANTED={planted}", SOURCE / "bench/suite/suite.c", "-o", SUITE,
            "-lm"])


def save(mode: str, *arguments: str) -> None:
    output([TALLYHO, "compare", mode, "--save", f"base{mode}", *arguments])


def judge(mode: str, command: str = SUITE, before: Command = ()) -> tuple[int, dict[str, Any]]:
    """The gate's exit status, and each benchmark's row for the deciding event."""
    gate = [*before, TALLYHO, "compare", "--baseline", f"base{mode}", "--fail-above", 1, "--json"]
    result = subprocess.run(words([*gate, command]), stdout=subprocess.PIPE, text=True)
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    return result.returncode, {row["benchmark"]: row for row in rows
                               if "benchmark" in row and row["event"] == rows[0]["event"]}


def planted_regressions(names: list[str]) -> Iterator[Figure]:
    caught, blamed = dict.fromkeys(MODES, 0), dict.fromkeys(MODES, 0)
    moved = {(mode, shares): 0.0 for mode in MODES for shares in (False, True)}
    for number, name in enumerate(names):
        build(number)
        for mode in MODES:
            status, rows = judge(mode)
            others = [rows[other] for other in names if other != name]
            caught[mode] += status == 1 and rows[name]["fails"]
            blamed[mode] += sum(row["fails"] for row in others)
            # These change malloc's free lists, so that later ones really do other work.
            key = mode, "allocate" in name
            moved[key] = max(moved[key], *(abs(row["b"] / row["a"] - 1) for row in others))
    for mode in MODES:
        yield Figure(f"{mode}: 2% regressions caught", caught[mode], "", at_least=len(names))
        yield Figure(f"{mode}: other benchmarks that failed", blamed[mode], "", at_most=0)
        yield Figure(f"{mode}: largest move of another", 100 * moved[mode, False], "%",
                     at_most=0 if mode == "--exact" else None)
        yield Figure(f"{mode}: the same, after a change to the heap", 100 * moved[mode, True], "%")


def gate_time(status: int, command: str = SUITE, before: Command = ()) -> float:
    """Its CPU time, with every run that it makes to decide and to explain."""
    start = resource.getrusage(resource.RUSAGE_CHILDREN)
    if judge("--simulate", command, before)[0] != status:
        raise RuntimeError(f"the gate on {command} did not exit with {status}")
    end = resource.getrusage(resource.RUSAGE_CHILDREN)
    return end.ru_utime + end.ru_stime - start.ru_utime - start.ru_stime


def callgrind_time(command: Command) -> float:
    return cost([*CALLGRIND, "--cache-sim=yes", *command]).cpu


def suite_times() -> Iterator[Figure]:
    peer = statistics.median(callgrind_time([SUITE]) for _ in range(3))
    for case, planted, before in [("passes", -1, ()),
                                  ("passes on another runner", -1, ("env", "RUNNER_NAME=other")),
                                  ("fails, and says why", 25, ())]:
        build(planted)
        ours = statistics.median(gate_time(planted >= 0, SUITE, before) for _ in range(3))
        yield Figure(f"the suite's gate {case}", ours, "s", "Callgrind", peer, peer / 4)


def program_times(folder: Path) -> Iterator[Figure]:
    for name, command in workloads(folder).items():
        if name in ("xz", "sqlite3", "lua"):
            line = shlex.join(words(command))
            save("--simulate", line)
            peer = callgrind_time(command)
            yield Figure(f"a gate on {name} passes", gate_time(0, line), "s", "Callgrind", peer,
                         peer / 4)


def run(folder: Path) -> Iterator[Figure]:
    need_translator()
    build()
    names = output([SUITE]).split()
    for mode in MODES:
        save(mode, "--benchmarks", "bench_*", SUITE)
    yield from suite_times()
    yield from planted_regressions(names)
    yield from program_times(folder)
