"""tallyho-valgrind beside the real Cachegrind and Callgrind: its misses, and its speed."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from exact import workloads
from harness import TALLYHO, Command, Figure, cost, need, need_translator

OURS = TALLYHO.with_name("tallyho-valgrind")
CACHES = ["--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]
MISSES = {"I1": ["I1mr"], "D1": ["D1mr", "D1mw"], "LL": ["ILmr", "DLmr", "DLmw"]}


def profile(program: Path | str, tool: str, command: Command,
            path: Path) -> tuple[dict[str, int], float]:
    """The misses of each cache, and the CPU time."""
    spent = cost(["env", "PYTHONHASHSEED=0", "PERL_HASH_SEED=0", program, "-q",
                  f"--tool={tool}", f"--{tool}-out-file={path}", *CACHES, *command]).cpu
    fields = dict(line.split(":", 1) for line in path.read_text().splitlines()
                  if line.startswith(("events:", "summary:")))
    totals = dict(zip(fields["events"].split(), map(int, fields["summary"].split())))
    return {cache: sum(totals[name] for name in names) for cache, names in MISSES.items()}, spent


def run(folder: Path) -> Iterator[Figure]:
    need_translator()
    real, path = need("valgrind"), folder / "out"
    speeds: dict[str, list[float]] = {"cachegrind": [], "callgrind": []}
    for name, command in workloads(folder).items():
        for tool, ratios in speeds.items():
            ours, our_time = profile(OURS, tool, command, path)
            theirs, their_time = profile(real, tool, command, path)
            ratios.append(their_time / our_time)
            for cache in MISSES if tool == "cachegrind" else []:
                error = 100 * abs(ours[cache] / theirs[cache] - 1)
                yield Figure(f"{name}, {cache} misses off Cachegrind's by", error, "%", at_most=10)
    for tool, ratios in speeds.items():
        yield Figure(f"speed over {tool.title()}'s with caches, geometric mean",
                     statistics.geometric_mean(ratios), "x")
