"""How well simulated cycles predict CPU time, beside instruction counts and the peers' formulas,
and what simulating costs. TALLYHO_BENCH_DETAIL=1 also prints each pair that may be tuned to."""

import json
import math
import os
import random
import re
import statistics
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from exact import workloads
from harness import (
    SOURCE,
    TALLYHO,
    Command,
    Figure,
    Skip,
    cost,
    has,
    need,
    output,
    peak_megabytes,
    program,
    race,
)

PAIRS = SOURCE / "bench/pairs"
SIMULATE: Command = [TALLYHO, "stat", "--simulate", "--json", "-o", "counts.json"]
CACHEGRIND: Command = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--branch-sim=yes",
                       "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64",
                       "--cachegrind-out-file=cachegrind.out"]
# Every third pair, in the order of their names, is never looked at while the model is tuned.
HELD_OUT_EVERY = 3


@dataclass(frozen=True)
class Pair:
    name: str
    sides: tuple[Command, Command]


def simulated(command: Command, *options: str) -> dict[str, float]:
    cost([*SIMULATE, *options, "--", *command])
    rows = map(json.loads, Path("counts.json").read_text().splitlines())
    return {row["event"]: row["value"] for row in rows if "event" in row}


def peers_formulas(command: Command) -> dict[str, float]:
    cost([*CACHEGRIND, *command])
    found = dict(re.findall(r"^(events|summary): (.*)", Path("cachegrind.out").read_text(), re.M))
    n = dict(zip(found["events"].split(), map(int, found["summary"].split())))
    l1, last = n["I1mr"] + n["D1mr"] + n["D1mw"], n["ILmr"] + n["DLmr"] + n["DLmw"]
    return {
        "gungraun": n["Ir"] + n["Dr"] + n["Dw"] - l1 + 5 * (l1 - last) + 35 * last,
        "Cachegrind": n["Ir"] + 10 * l1 + 100 * last + 10 * (n["Bcm"] + n["Bim"]),
    }


def predictions(command: Command) -> dict[str, float]:
    counts = simulated(command, "-e", "cycles,instructions")
    return counts | (peers_formulas(command) if has("valgrind") else {})


def least_times(*commands: Command) -> list[float]:
    """The commands alternate, so that a slow minute of the machine hurts all alike."""
    rounds = [[cost(command).cpu for command in commands] for _ in range(5)]
    return [min(times) for times in zip(*rounds)]


def all_pairs(folder: Path) -> list[Pair]:
    pairs = []
    for source in sorted(PAIRS.glob("*.c")):
        built = folder / source.stem
        output([need("gcc"), "-O2", "-fno-math-errno", source, "-o", built, "-lm"])
        pairs += [Pair(name, ([built, name, 0], [built, name, 1]))
                  for name in output([built]).split()]
    builds = {"O2": ["-O2"], "O0": ["-O0"], "Os-scalar": ["-Os", "-DXXH_VECTOR=0"]}
    for name, flags in builds.items():
        output([need("g++"), *flags, PAIRS / "libraries.cpp", "-o", folder / name])
    jobs = [("hash", "Os-scalar"), ("map", "O0"), ("regex", "O0"), ("sort", "O0")]
    pairs += [Pair(f"{job}_O2_or_{other}", ([folder / "O2", job], [folder / other, job]))
              for job, other in jobs]
    return sorted(pairs, key=lambda pair: pair.name)


def ratios(pair: Pair, is_shown: bool) -> dict[str, float]:
    """The second side over the first: for "time", and for each predictor."""
    first, second = (predictions(side) | {"time": time}
                     for side, time in zip(pair.sides, least_times(*pair.sides)))
    found = {name: second[name] / first[name] for name in first}
    if is_shown:
        speeds = (f"{side['cycles'] / side['time'] / 1e9:.1f}" for side in (first, second))
        print(f"    {pair.name:<32} time {found['time']:6.2f}x, cycles {found['cycles']:6.2f}x;"
              f" simulated GHz {' and '.join(speeds)}", flush=True)
    return found


def scores(title: str, results: list[dict[str, float]]) -> Iterator[Figure]:
    differing = [r for r in results if not 0.8 <= r["time"] <= 1.25]

    def right(name: str) -> float:
        return 100 * statistics.mean((r[name] - 1) * (r["time"] - 1) > 0 for r in differing)

    def error(name: str) -> float:
        return math.exp(statistics.median(abs(math.log(r[name] / r["time"])) for r in differing))

    measures: list[tuple[str, str, Callable[[str], float], float | None, float | None]] = [
        ("right direction", "%", right, None, 90),
        ("ratio off by", "x", error, 1.5, None),
    ]
    for text, unit, measure, at_most, at_least in measures:
        name = f"{len(differing)} of {len(results)} {title}, {text}"
        yield Figure(name, measure("cycles"), unit, "instructions", measure("instructions"),
                     at_most, at_least)
        for peer in sorted(set(results[0]) - {"time", "cycles", "instructions"}):
            yield Figure(f"  the same by {peer}'s formula", measure(peer), unit)


def judge_pairs(folder: Path) -> Iterator[Figure]:
    pairs = all_pairs(folder)
    held_out = pairs[HELD_OUT_EVERY - 1::HELD_OUT_EVERY]
    shows = bool(os.environ.get("TALLYHO_BENCH_DETAIL"))
    yield from scores("pairs", [ratios(pair, shows) for pair in pairs if pair not in held_out])
    yield from scores("held-out pairs", [ratios(pair, False) for pair in held_out])


def mean_error(predicted: list[float], times: list[float]) -> float:
    """In percent, after the one scale factor that centres them."""
    scale = statistics.geometric_mean(t / p for p, t in zip(predicted, times))
    return 100 * statistics.mean(abs(p * scale / t - 1) for p, t in zip(predicted, times))


def judge_programs(folder: Path) -> Iterator[Figure]:
    commands = workloads(folder)
    timed = list(commands)
    commands |= {
        "gzip": ["gzip", "-c", folder / "small", folder / "small", folder / "small"],
        "sed": ["sed", "-E", "s/([0-9]+)a/\\1/g", folder / "small"],
    }
    times = least_times(*commands.values())
    counts, slowdowns, peers = [], [], []
    for (name, command), time in zip(commands.items(), times):
        taken = cost([*SIMULATE, "--", *command]).cpu
        rows = map(json.loads, Path("counts.json").read_text().splitlines())
        counts.append({row["event"]: row["value"] for row in rows if "event" in row})
        if name not in timed:
            continue
        slowdowns.append(taken / time)
        peers += [cost([*CACHEGRIND, *command]).cpu / time] if has("valgrind") else []
        yield Figure(f"{name}, CPU time over native", slowdowns[-1], "x", "Cachegrind",
                     peers[-1] if peers else None)
    mean = statistics.geometric_mean(slowdowns)
    yield Figure(f"geometric mean of those {len(slowdowns)}", mean, "x", at_most=4)
    if peers:
        yield Figure("speed over Cachegrind's", statistics.geometric_mean(peers) / mean, "x",
                     at_least=8)
    sleepers: Command = [program("many"), "sleepers", 1000]
    for name, command in {"sort": commands["sort"], "cc1": commands["cc1"],
                          "1,000 threads": sleepers}.items():
        added = peak_megabytes([*SIMULATE, "--", *command]) - 1.1 * peak_megabytes(command)
        yield Figure(f"memory added to {name}, less a tenth", added, "MB", at_most=128)
    by_instructions = mean_error([count["instructions"] for count in counts], times)
    yield Figure(f"mean error on {len(times)} real programs",
                 mean_error([count["cycles"] for count in counts], times), "%", "instructions",
                 by_instructions, min(12, by_instructions * 2 / 3))


def judge_layouts(folder: Path) -> Iterator[Figure]:
    """The same program with its functions in another order, and its code and stack padded."""
    output([need("g++"), "-O2", "-ffunction-sections", "-c", PAIRS / "libraries.cpp", "-o", "o.o"])
    generator = random.Random(1)
    for seed in range(5):
        Path("padding.c").write_text(f'__asm__(".text; .skip {generator.randrange(1, 65536)}");')
        shuffle = f"-Wl,--shuffle-sections=*={seed + 1}"
        link = ["g++", "-fuse-ld=lld", shuffle, "padding.c", "o.o", "-o", f"p{seed}"]
        if subprocess.run(link, capture_output=True).returncode:
            raise Skip("shuffling a program's functions needs lld")
    changes = []
    for job in ("map", "regex", "sort"):
        first, *others = (
            simulated([folder / f"p{seed}", job, "x" * generator.randrange(4096)])["cycles"]
            for seed in range(5))
        changes += [abs(other / first - 1) * 100 for other in others]
    yield Figure("median change from relinking and padding", statistics.median(changes), "%",
                 at_most=0.5)


def run(folder: Path) -> Iterator[Figure]:
    if not TALLYHO.with_name("tallyho-translator").exists():
        raise Skip("this build has no translator")
    native, ours = race(["true"], [*SIMULATE, "--", "true"], runs=15)
    yield Figure("`true`, elapsed", ours.wall * 1e3, "ms", "native", native.wall * 1e3)
    yield from judge_pairs(folder)
    yield from judge_programs(folder)
    yield from judge_layouts(folder)
