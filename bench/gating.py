"""The CI gate: whether it blames the right benchmark, and its time beside Callgrind's."""

import json
import platform
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import SOURCE, TALLYHO, Command, Figure, Skip, need, output, race, words

SUITE = "./suite"
MODES = ("--exact", "--simulate")


def build(planted: int = -1) -> None:
    output([need("cc"), "-O2", f"-DPLANTED={planted}", SOURCE / "bench/suite/suite.c", "-o", SUITE,
            "-lm"])


def gate(mode: str) -> Command:
    return [TALLYHO, "compare", "--baseline", f"base{mode}", "--fail-above", 1, SUITE]


def judge(mode: str) -> tuple[int, dict[str, Any]]:
    """The gate's exit status, and each benchmark's row for the deciding event."""
    result = subprocess.run(words([*gate(mode), "--json"]), stdout=subprocess.PIPE, text=True)
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    return result.returncode, {row["benchmark"]: row for row in rows
                               if "benchmark" in row and row["event"] == rows[0]["event"]}


def planted_regressions(names: list[str]) -> Iterator[Figure]:
    caught, blamed = dict.fromkeys(MODES, 0), dict.fromkeys(MODES, 0)
    moved = dict.fromkeys(MODES, 0.0)
    for number, name in enumerate(names):
        build(number)
        for mode in MODES:
            status, rows = judge(mode)
            others = [rows[other] for other in names if other != name]
            caught[mode] += status == 1 and rows[name]["fails"]
            blamed[mode] += sum(row["fails"] for row in others)
            moved[mode] = max(moved[mode], *(abs(row["b"] / row["a"] - 1) for row in others))
    for mode in MODES:
        yield Figure(f"{mode}: 2% regressions caught", caught[mode], "", at_least=len(names))
        yield Figure(f"{mode}: other benchmarks that failed", blamed[mode], "", at_most=0)
        yield Figure(f"{mode}: largest move of another", 100 * moved[mode], "%",
                     at_most=0 if mode == "--exact" else None)


def against_callgrind(case: str, status: int) -> Figure:
    """A gate that fails also has to explain why."""
    ours, callgrind = race(
        ["sh", "-c", f"{shlex.join(words(gate('--simulate')))}; test $? = {status}"],
        [need("valgrind"), "--tool=callgrind", "--cache-sim=yes", "--callgrind-out-file=out",
         SUITE], runs=3)
    return Figure(f"CPU time of a gate that {case}", ours.cpu, "s", "Callgrind", callgrind.cpu,
                  callgrind.cpu / 4)


def run(folder: Path) -> Iterator[Figure]:
    if platform.machine() != "x86_64":
        raise Skip("exact counts need x86-64")
    build()
    names = output([SUITE]).split()
    for mode in MODES:
        output([TALLYHO, "compare", mode, "--benchmarks", "bench_*", "--save", f"base{mode}",
                SUITE])
    yield against_callgrind("passes", 0)
    build(len(names) // 2)
    yield against_callgrind("fails", 1)
    yield from planted_regressions(names)
