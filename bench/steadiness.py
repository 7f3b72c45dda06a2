"""How often the gate fails unchanged programs, and misses a regression, on other runners.

Each trial has other variables, paths, CPUs and, for root, users, and an xz keeps the machine busy.
TRIALS in the environment sets their number.
"""

import json
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import BUILD, SOURCE, Figure, need, need_translator, output, words

TRIALS = int(os.environ.get("TRIALS", 100))
LIMIT = 0.1
# Each has the number that sets its work, and a command in which {} is the checkout.
PROGRAMS = {
    "true": (0, "true"),
    "small C": (100, "./c {}/input"),
    "C": (3_000_000, "{}/c {}/input"),
    "pthreads": (1_000_000, "./c {}/input threads"),
    "OpenMP": (1_000_000, "./c {}/input openmp"),
    "small Rust": (100, "./rust {}/input"),
    "Rust threads": (1_000_000, "./rust {}/input threads"),
    "Go": (1_000_000, "./go {}/input"),
    "Python": (100_000, "python3 {}/sum.py {}/input"),
    "node": (100_000, "node sum.js {}/input"),
    "sh": (100, "cd {} && ./c input && ./c {}/input > /dev/null"),
    "bash": (100, "bash -c 'for i in 1 2 3; do ./c {}/input; done'"),
}
SLOWED = "C", "pthreads", "OpenMP", "Rust threads"  # the number sets nearly all their work
PREFIXES = "GITHUB RUNNER CI LD MALLOC PYTHON GO NODE LC npm".split()


def build(checkout: Path) -> None:
    shutil.copytree(SOURCE / "tests/unchanged", checkout)
    output([need("gcc"), "-O2", "-fopenmp", "-pthread", checkout / "sum.c", "-o", checkout / "c"])
    output([need("rustc"), "-O", checkout / "sum.rs", "-o", checkout / "rust"])
    output([need("go"), "build", "-o", checkout / "go", checkout / "sum.go"])
    need("node")
    for name in "tallyho", "tallyho-translator":  # where any user can reach them
        shutil.copy(BUILD / name, checkout.parent)


class Runner:
    """A machine of a CI service, with the checkout in a place of its own."""

    def __init__(self, folder: Path, chance: random.Random) -> None:
        self.folder = folder
        self.checkout = folder / ("w" * chance.randint(1, 60)) / f"{chance.getrandbits(32):x}"
        shutil.copytree(folder / "checkout", self.checkout, copy_function=os.link)
        self.checkout.chmod(0o777)
        self.variables = {"PATH": "/usr/bin:/bin", "HOME": "/nowhere", "PWD": str(self.checkout)}
        for i in range(chance.choice([0, 5, 30, 120, 200])):
            name = f"{chance.choice(PREFIXES)}_SETTING_{'X' * chance.randrange(12)}{i}"
            self.variables[name] = "v" * int(chance.expovariate(1 / 40))
        cpus = sorted(os.sched_getaffinity(0))
        chosen = chance.sample(cpus, chance.randint(1, len(cpus)))
        self.prefix = [need("taskset"), "-c", ",".join(map(str, chosen))]
        if not os.geteuid() and chance.getrandbits(1):
            self.prefix += [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]

    def compare(self, name: str, *options: object, work: float = 1) -> tuple[int, Any]:
        """The exit status and the first row."""
        turns, command = PROGRAMS[name]
        (self.checkout / "input").write_text(f"{turns * work:.0f}\n")
        argv = [*self.prefix, self.folder / "tallyho", "compare", "--json", *options,
                command.replace("{}", str(self.checkout))]
        ran = subprocess.run(words(argv), cwd=self.checkout, env=self.variables, text=True,
                             capture_output=True)
        if ran.returncode not in (0, 1):
            raise subprocess.CalledProcessError(ran.returncode, ran.args, stderr=ran.stderr)
        return ran.returncode, json.loads(ran.stdout.splitlines()[0])


def trials(folder: Path) -> Iterator[Figure]:
    chance = random.Random(int(os.environ.get("SEED", 1)))
    kinds = [(name, mode) for name in PROGRAMS for mode in ("--exact", "--simulate")]
    baselines = {}
    for name, mode in kinds:
        runner = Runner(folder, chance)
        baselines[name, mode] = runner.checkout / "base.json"
        runner.compare(name, mode, "--save", baselines[name, mode])

    alarms = 0
    for trial in range(TRIALS):
        name, mode = kinds[trial % len(kinds)]
        gate = "--baseline", baselines[name, mode], "--fail-above", LIMIT
        status, row = Runner(folder, chance).compare(name, *gate)
        alarms += status
        if status or os.environ.get("VERBOSE"):
            shown = {key: row.get(key) for key in ("ratio", "low", "high", "fails", "n")}
            print(name, mode, shown, file=sys.stderr)
    yield Figure(f"false alarms at {LIMIT}% in {TRIALS} runs", alarms, "", at_most=0)

    slowed = [kind for kind in kinds if kind[0] in SLOWED] * 3
    caught = sum(
        Runner(folder, chance).compare(
            name, "--baseline", baselines[name, mode], "--fail-above", 1, work=1.025)[0]
        for name, mode in slowed)
    yield Figure("runs with 2.5% more work that fail at 1%", 100 * caught / len(slowed), "%",
                 at_least=100)


def run(folder: Path) -> Iterator[Figure]:
    need_translator()
    folder.chmod(0o755)
    build(folder / "checkout")
    with open("/dev/urandom", "rb") as noise:
        with subprocess.Popen([need("xz")], stdin=noise, stdout=subprocess.DEVNULL) as load:
            try:
                yield from trials(folder)
            finally:
                load.kill()
