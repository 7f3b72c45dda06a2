"""The CPU time of every command and public function, at a usual size and at ten times that."""

import functools
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import TALLYHO, Command, Figure, named_costs, need, output, program, race

# Ten times the work, and the caches that it no longer fits.
GROWTH = 20

# What the program `many` makes, how many of it are usual, and the commands that it puts to work.
RUNS = {
    ("children", 300): ["stat", "stat --per-process", "stat --exact", "record", "record --exact"],
    ("threads", 500): ["stat", "stat --per-thread", "stat --exact", "record", "record --block"],
    ("sleepers", 200): ["stat -I 10 --per-thread", "stat --exact", "record --block"],
    ("execs", 50): ["stat --function main", "stat --exact", "record"],
    ("mappings", 3000): ["stat --exact", "record"],
    ("regions", 2000): ["stat", "stat --json"],
    ("calls", 3000): ["stat -e calls:step", "stat --exact --function step"],
    ("faults", 10_000): ["record -e page-faults -c 1", "record -z -e page-faults -c 1"],
}
PERF_OPTIONS = {"stat": "", "record": "--call-graph dwarf --no-buildid-cache"}


def grown(name: str, size: int, command: Callable[[int], Command]) -> Figure:
    usual, large = (1000 * race(command(n), runs=3)[0].cpu for n in (size, 10 * size))
    name = name.format(f"{10 * size:,}")
    return Figure(name, large, "ms", "a tenth", usual, at_most=GROWTH * usual)


def measuring(options: str, thing: str, count: int) -> Command:
    return [TALLYHO, *options.split(), "-o", "out", "--", program("many"), thing, count]


def runs() -> Iterator[Figure]:
    for (thing, size), commands in RUNS.items():
        for options in commands:
            command = functools.partial(measuring, options, thing)
            yield grown(f"{options}, {{}} {thing}", size, command)
        work = [program("many"), thing, 10 * size]
        yield Figure("  the program alone", 1000 * race(work, runs=3)[0].cpu, "ms")
        for verb in sorted(PERF_OPTIONS.keys() & set(commands)):
            peer = [need("perf"), verb, *PERF_OPTIONS[verb].split(), "-o", "out", "--", *work]
            yield Figure(f"  under perf {verb}", 1000 * race(peer, runs=3)[0].cpu, "ms")


@functools.cache
def recording(children: int) -> str:
    path = f"{children}.data"
    faults = ["-q", "-e", "page-faults", "-c", 1, "-o", path]
    output([TALLYHO, "record", *faults, "--", program("many"), "children", children])
    return path


def reading(options: str, children: int) -> Command:
    return [TALLYHO, *options.split(), "-i", recording(children)]


def saved_ranks(regions: int) -> Command:
    output(measuring("stat --json", "regions", regions))
    header, rows = Path("out").read_text().split("\n", 1)
    for rank in range(8):
        first = json.dumps({**json.loads(header), "rank": rank, "ranks": 8})
        Path(f"rank{rank}").write_text(f"{first}\n{rows}")
    return [TALLYHO, "merge", *(f"rank{rank}" for rank in range(8))]


def others() -> Iterator[Figure]:
    formats = (f"report --format {name} -o out" for name in ("json", "folded", "html", "pprof"))
    for options in ["report", "report --tree", "report --sort process", *formats, "script"]:
        name = options.removesuffix(" -o out") + ", {} children"
        yield grown(name, 300, functools.partial(reading, options))
    yield grown("merge, 8 ranks of {} regions", 200, saved_ranks)
    yield grown("stat, {} repeats", 20, lambda n: [TALLYHO, "stat", "-r", n, "true"])
    yield grown("compare, {} runs", 20, lambda n: [TALLYHO, "compare", "-r", n, "true", "true"])
    yield grown("encode, {} events", 20, lambda n: [TALLYHO, "encode", *["nhm::INST_RETIRED"] * n])
    ours, peer = race([TALLYHO, "list"], [need("perf"), "list"])
    yield Figure("list", 1000 * ours.cpu, "ms", "perf", 1000 * peer.cpu, at_most=500 * peer.cpu)
    yield Figure("doctor", 1000 * race([TALLYHO, "doctor"])[0].cpu, "ms")


def library() -> Iterator[Figure]:
    """The size is that of the threads, regions, overflows, samples or recorded children."""
    usual, large = (
        named_costs([program("library_costs"), size, program("many"), recording(size)])
        for size in (300, 3000)
    )
    for name, nanoseconds in large.items():
        tenth = usual[name] / 1000
        yield Figure(name, nanoseconds / 1000, "us", "a tenth", tenth, at_most=GROWTH * tenth)


def run(_folder: Path) -> Iterator[Figure]:
    yield from runs()
    yield from others()
    yield from library()
