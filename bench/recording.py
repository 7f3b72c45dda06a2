"""tallyho record beside perf record --call-graph dwarf."""

import json
import os
import random
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import TALLYHO, Command, Figure, cost, need, output, peak_megabytes, program, race
from harness import words

PEER = "perf"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# perf keeps a parent's mappings after an exec. Where its libc lay below the child's, perf loses the
# frames under main, which nobody misses.
ROOTS = re.compile(r" (main|_start|_dl_start_user|_*clone3?|__libc_start_main|start_thread)\b")


def ours(command: Command, *options: object) -> Command:
    return [TALLYHO, "record", "-o", "ours.data", *options, "--", *command]


def perfs(command: Command, hertz: int = 999, is_root: bool = os.geteuid() == 0) -> Command:
    options = ["--no-buildid-cache", "-F", hertz, "--call-graph", "dwarf", "-o", "perf.data"]
    options += [] if is_root else ["--all-user", "--user-callchains"]
    return [need("perf"), "record", *options, "--", *command]


def summary(command: Command) -> str:
    return subprocess.run(words(command), capture_output=True, check=True).stderr.decode()


def number(text: str, words_after: str) -> float:
    found = re.search(r"([\d,.]+)" + words_after, text)
    assert found, text
    return float(found[1].replace(",", ""))


def workloads(folder: Path) -> dict[str, Command]:
    generator = random.Random(1)
    text = " ".join(str(generator.randrange(5000)) for _ in range(250_000))
    (folder / "text").write_text(text)
    (folder / "unit.cpp").write_text('#include <regex>\nstd::regex pattern("a*b");\n')
    rows = "with recursive n(i) as (select 1 union all select i+1 from n limit 1000000) "
    script = "import json\nfor _ in range(40): json.loads(json.dumps([{'a': [1.5] * 9}] * 3000))"
    return {
        "python3": ["/usr/bin/python3", "-c", script],
        "sqlite3": [need("sqlite3"), ":memory:", rows + "select count(distinct i % 9973) from n"],
        "xz": [need("xz"), "-c", "text"],
        "g++": [need("g++"), "-c", "unit.cpp"],
        "64 threads": [program("stack_shapes"), "busy", 64, 1],
    }


def stacks_and_sizes(name: str, command: Command) -> Iterator[Figure]:
    text = summary(ours(command))
    cost(perfs(command))
    script = output(["perf", "script", "--no-inline", "--max-stack", 1000, "-F", "ip,sym"])
    samples = script.strip("\n").split("\n\n")
    whole = 100 * sum(bool(ROOTS.search(sample)) for sample in samples) / len(samples)
    yield Figure(f"whole stacks, {name}", number(text, "% whole"), "%", PEER, whole, at_least=99)
    size = os.path.getsize("ours.data") / number(text, " samples kept")
    peer = os.path.getsize("perf.data") / len(samples)
    yield Figure(f"file, for a sample of {name}", size, "B", PEER, peer, at_most=peer / 15)


def loss(folder: Path, hertz: int, prefix: Command, who: str) -> Figure:
    shared = folder / f"shared-{hertz}"
    shared.mkdir()
    for path in (folder, shared):
        path.chmod(0o777)
    tallyho, shapes = (shutil.copy(path, shared) for path in (TALLYHO, program("stack_shapes")))
    busy: Command = [shapes, "busy", 64, 2]
    within: Command = [*prefix, "env", "-C", shared]
    text = summary([*within, tallyho, "record", "-F", hertz, "--", *busy])
    kept, lost = number(text, " samples kept"), number(text, " lost")
    cost([*within, *perfs(busy, hertz, who == "root")])
    report = output([TALLYHO, "report", "-i", shared / "perf.data", "--format", "json"])
    event = json.loads(report)["events"][0]
    peer = 100 * event["lost"] / (event["samples"] + event["lost"])
    name = f"lost of 64 threads at {hertz} Hz, {who}"
    return Figure(name, 100 * lost / (kept + lost), "%", PEER, peer, at_most=0)


def crowd_loss(folder: Path, prefix: Command, who: str, options: Command) -> Figure:
    """The threads start at once, and each sample has 16 KiB of stack to copy."""
    shared = Path(tempfile.mkdtemp(dir=folder))
    for path in (folder, shared):
        path.chmod(0o777)
    tallyho, crowd = (shutil.copy(path, shared) for path in (TALLYHO, program("crowd")))
    two_cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    within: Command = [*prefix, "taskset", "-c", two_cpus, "env", "-C", shared]
    text = summary([*within, tallyho, "record", *options, "--", crowd, 200, 2, 16])
    kept, lost = number(text, " samples kept"), number(text, " lost")
    name = " ".join([f"lost of 200 threads, {who}", *map(str, options)])
    return Figure(name, 100 * lost / (kept + lost), "%", at_most=0)


def run(folder: Path) -> Iterator[Figure]:
    commands = workloads(folder)
    for name, command in commands.items():
        yield from stacks_and_sizes(name, command)

    is_root = os.geteuid() == 0
    yield loss(folder, 1000, NOBODY if is_root else [], "no root")
    if is_root:
        yield loss(folder, 10_000, [], "root")
    for stacks in (), ("-g",), ("--call-graph=none",):
        yield crowd_loss(folder, NOBODY if is_root else [], "no root", stacks)
        if is_root:
            yield crowd_loss(folder, [], "root", stacks)

    work = [*commands["sqlite3"], *[commands["sqlite3"][-1]] * 3]  # about a second
    alone, *others = race(work, ours(work), perfs(work), ours(work, "--call-graph=none"), runs=11)
    extra, peer_extra, timer = (100 * (both.cpu / alone.cpu - 1) for both in others)
    yield Figure("more CPU for sqlite3 and the recorder", extra, "%", PEER, peer_extra, at_most=5)
    yield Figure("the same with no stacks", timer, "%")

    nanoseconds, depth = output([program("unwind_cost")]).split()
    yield Figure(f"unwinding {depth} warm frames", float(nanoseconds), "ns", at_most=2000)

    short, peer = race(ours(["true"]), perfs(["true"]), runs=3)
    peer_ms = peer.wall * 1000
    yield Figure("record -- true", short.wall * 1000, "ms", PEER, peer_ms, at_most=peer_ms / 25)

    spin = [program("stack_shapes"), "busy", 1]
    # User mode only: the kernel's symbols are loaded once, when a recording has grown long enough.
    options = ["-F", 5000, "-e", "cpu-clock:u"]
    brief, long = (peak_megabytes(ours([*spin, seconds], *options)) for seconds in (1, 5))
    yield Figure("memory after 5 s at 5 kHz", long, "MB", "after 1 s", brief, at_most=brief * 1.1)
