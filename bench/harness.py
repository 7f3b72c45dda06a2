"""What the benchmarks share, and the program that runs them: harness.py [NAME]...

A benchmark is bench/NAME.py with a function `run(folder: Path) -> Iterator[Figure]`. The folder is
an empty scratch one, and is also the working directory.
"""

import importlib
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass
from functools import cache
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("TALLYHO_BUILD", SOURCE / "build")).resolve()
TALLYHO = BUILD / "tallyho"

Command = Sequence[object]


class Skip(Exception):
    """The benchmark cannot run here, for the reason given."""


@dataclass(frozen=True)
class Figure:
    """One of our results, its peer's from the same run, and its target, all in one unit."""

    name: str
    value: float
    unit: str
    peer: str = ""
    peer_value: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    def misses_target(self) -> bool:
        is_high = self.at_most is not None and self.value > self.at_most
        return is_high or (self.at_least is not None and self.value < self.at_least)

    def __str__(self) -> str:
        peer = "" if self.peer_value is None else f"{self.peer} {self.amount(self.peer_value)}"
        bounds = (("at least", self.at_least), ("at most", self.at_most))
        target = ", ".join(f"{word} {self.amount(v)}" for word, v in bounds if v is not None)
        verdict = target and (": MISSED" if self.misses_target() else ": met")
        return f"  {self.name:<48} {self.amount(self.value):>14}  {peer:<28} {target}{verdict}"

    def amount(self, value: float) -> str:
        digits = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        return f"{digits} {self.unit}".rstrip()


@dataclass(frozen=True)
class Cost:
    """In seconds, for a command and the children that it waited for."""

    wall: float
    cpu: float


def need(name: str) -> str:
    """The path of an installed program. Skips the benchmark without it."""
    path = shutil.which(name)
    if path is None:
        raise Skip(f"{name} is not installed; `make bench` installs it, or says how to")
    return path


def need_translator() -> None:
    if not (BUILD / "tallyho-translator").exists():
        raise Skip("this build has no translator, which needs x86-64")


@cache
def has(name: str) -> bool:
    """Whether a program is installed, for a benchmark that goes on without it. Says so if not."""
    try:
        return bool(need(name))
    except Skip as reason:
        print(f"  left out: {reason}")
        return False


def program(name: str) -> Path:
    """One of bench/programs or tests/programs. Skips the benchmark if it was not built."""
    for path in (BUILD / "bench" / name, BUILD / "tests/programs" / name):
        if path.exists():
            return path
    raise Skip(f"{name} was not built")


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def output(command: Command) -> str:
    """The standard output of a command, which must succeed."""
    need(str(command[0]))
    return subprocess.run(words(command), capture_output=True, text=True, check=True).stdout


def named_costs(command: Command) -> dict[str, float]:
    """From a program that prints "NAME NUMBER" lines. Skips the benchmark if it fails."""
    try:
        lines = output(command)
    except subprocess.CalledProcessError as failure:
        raise Skip((failure.stderr or failure.stdout).strip()) from failure
    return {name: float(value) for name, value in re.findall(r"^(\S+) ([\d.]+)$", lines, re.M)}


def cost(command: Command) -> Cost:
    """Runs a command once, with its output thrown away. It must succeed."""
    argv = words(command)
    path = need(argv[0])
    silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(path, argv, os.environ, file_actions=silence), 0)
    wall = time.perf_counter() - start
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), argv)
    return Cost(wall, usage.ru_utime + usage.ru_stime)


def race(*commands: Command, runs: int = 5) -> list[Cost]:
    """Each command's median cost. They take turns, so a change in load falls on all alike."""
    rounds = [[cost(command) for command in commands] for _ in range(runs)]
    return [
        Cost(statistics.median(c.wall for c in costs), statistics.median(c.cpu for c in costs))
        for costs in zip(*rounds)
    ]


def peak_megabytes(command: Command) -> float:
    """The largest resident set. Started from here, a command would inherit Python's figure."""
    with tempfile.NamedTemporaryFile("r") as report:
        cost([need("time"), "-f", "%M", "-o", report.name, *command])
        return int(report.read()) * 1024 / 1e6


def run_benchmark(name: str) -> list[Figure]:
    print(name, flush=True)
    figures = []
    with tempfile.TemporaryDirectory(prefix="tallyho-bench-") as folder, chdir(folder):
        try:
            for figure in importlib.import_module(name).run(Path(folder)):
                print(str(figure).rstrip(), flush=True)
                figures.append(figure)
        except Skip as reason:
            print(f"  skipped: {reason}")
    return figures


def main(names: list[str]) -> int:
    known = sorted({path.stem for path in (SOURCE / "bench").glob("*.py")} - {"harness"})
    if unknown := set(names) - set(known):
        print(f"no benchmark {', '.join(unknown)}; there are {', '.join(known)}", file=sys.stderr)
        return 2
    machine = f"{platform.machine()}, {os.cpu_count()} CPUs, Linux {platform.release()}"
    print(f"{machine}, load {os.getloadavg()[0]:.1f}")
    figures = [figure for name in names or known for figure in run_benchmark(name)]
    missed = sum(figure.misses_target() for figure in figures)
    print(f"{len(figures)} figures; {missed} missed their targets")
    return 0


if __name__ == "__main__":
    # The benchmarks raise the Skip of the module that they import, which is not __main__.
    sys.exit(importlib.import_module("harness").main(sys.argv[1:]))
