"""The CPU time of every command and public function, at a usual size and at ten times that."""

import functools
import json
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import TALLYHO, Command, Figure, named_costs, need, output, program, race, words

# Ten times the work, and the caches that it no longer fits.
GROWTH = 20

# What the program `many` makes, how many of it are usual, and the commands that it puts to work.
TRANSLATED = ["stat --exact", "stat --pin all", "stat --simulate", "run", "record --exact",
              "record --simulate --memory"]
RUNS = {
    ("children", 300): ["stat", "stat --per-process", "record", "record --wall", *TRANSLATED],
    ("threads", 500): ["stat", "stat --per-thread", "record", "record --block", "record --wall",
                       *TRANSLATED],
    ("sleepers", 200): ["stat -I 10 --per-thread", "record --block", "record --wall", *TRANSLATED],
    ("execs", 50): ["stat --function main", "record", *TRANSLATED],
    ("mappings", 3000): ["record", *TRANSLATED],
    ("regions", 2000): ["stat", "stat --json", "stat --simulate"],
    ("regions", 300): ["compare --exact", "compare --simulate"],
    ("calls", 3000): ["stat -e calls:step", "stat --exact --function step",
                      "compare --simulate --benchmarks step"],
    ("counters", 80): ["run"],
    ("faults", 10_000): ["record -e page-faults -c 1", "record -z -e page-faults -c 1"],
}
SAMPLED = "-e page-faults -c 1"
# How a recording is made, and what reads it.
READERS = {
    SAMPLED: ["report", "report --tree", "report --sort process", "script",
              *(f"report --format {name}" for name in ("json", "folded", "html", "svg", "pprof"))],
    "--simulate --memory": ["report --tree", "report --memory", "report --format callgrind"],
}
PERF_OPTIONS = {"stat": "", "record": "--call-graph dwarf --no-buildid-cache"}


def grown(name: str, size: int, command: Callable[[int], Command]) -> Figure:
    usual, large = (1000 * race(command(n), runs=3)[0].cpu for n in (size, 10 * size))
    name = name.format(f"{10 * size:,}")
    return Figure(name, large, "ms", "a tenth", usual, at_most=GROWTH * usual)


def measuring(options: str, thing: str, count: int) -> Command:
    work: Command = [program("many"), thing, count]
    verb = options.split()[0]
    if verb == "compare":
        return [TALLYHO, *options.split(), *[shlex.join(words(work))] * 2]
    return [TALLYHO, *options.split(), *([] if verb == "run" else ["-o", "out"]), "--", *work]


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
def recording(children: int, how: str = SAMPLED) -> str:
    path = f"{children}{how}.data"
    work = [program("many"), "children", children]
    output([TALLYHO, "record", *how.split(), "-o", path, "--", *work])
    return path


def reading(options: str, how: str, children: int) -> Command:
    return [TALLYHO, *options.split(), "-i", recording(children, how)]


def saved_ranks(regions: int) -> Command:
    output(measuring("stat --json", "regions", regions))
    header, rows = Path("out").read_text().split("\n", 1)
    for rank in range(8):
        first = json.dumps({**json.loads(header), "rank": rank, "ranks": 8})
        Path(f"rank{rank}").write_text(f"{first}\n{rows}")
    return [TALLYHO, "merge", *(f"rank{rank}" for rank in range(8))]


def others() -> Iterator[Figure]:
    for how, readers in READERS.items():
        for options in readers:
            name = f"{options}, {{}} {'' if how == SAMPLED else 'simulated '}children"
            yield grown(name, 300, functools.partial(reading, f"{options} -o out", how))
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
