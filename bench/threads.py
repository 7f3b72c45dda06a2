"""What it costs to make threads take turns, and whether their counts then repeat."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from exact import write_text
from harness import SOURCE, TALLYHO, Command, Figure, has, need_translator, output, race

PARALLEL: Command = [TALLYHO, "stat", "--pin", "cpus=2", "-o", "/dev/null", "--"]
IN_TURNS: Command = [TALLYHO, "stat", "--pin", "cpus=2,threads,clock", "-o", "/dev/null", "--"]
PROGRAMS = SOURCE / "tests/exact"
PYTHON = """
import threading
def count():
    words = {}
    for i in range(400000):
        key = 'w%d' % (i * 7919 % 5003)
        words[key] = words.get(key, 0) + i
for _ in range(3):
    threading.Thread(target=count).start()
"""


def workloads(folder: Path) -> dict[str, Command]:
    text = write_text(folder / "text", 250000)
    commands: dict[str, Command] = {
        "xz": ["xz", "-c", "-1", "-T4", "--block-size=1MiB", text],
        "zstd": ["zstd", "-c", "-7", "-T4", "-B1048576", text],
        "sort": ["sort", "--parallel=4", text],
        "Python": ["/usr/bin/python3", "-c", PYTHON],
    }
    commands = {name: line for name, line in commands.items() if has(str(line[0]))}
    builds: dict[str, tuple[Command, str, str]] = {
        "libgomp": (["gcc", "-O2", "-fopenmp"], "parallel_loops.c", "500"),
        "libomp": (["clang", "-O2", "-fopenmp"], "parallel_loops.c", "500"),
        "Rust": (["rustc", "-O"], "channels.rs", "4000"),
        "Go": (["go", "build"], "workers.go", "1000"),
    }
    for name, (compiler, source, size) in builds.items():
        if has(str(compiler[0])):
            output([*compiler, "-o", folder / name, PROGRAMS / source])
            commands[name] = [folder / name, size]
    return commands


def count(command: Command) -> int:
    pinned: Command = ["--pin", "all", "--pin-random", "-e", "instructions"]
    output([TALLYHO, "stat", *pinned, "--json", "-o", "counts", "--", "sh", "-c",
            'exec "$@" > /dev/null', "-", *command])
    return int(json.loads(Path("counts").read_text().splitlines()[-1])["value"])


def run(folder: Path) -> Iterator[Figure]:
    need_translator()
    commands, ratios = workloads(folder), []
    for name, command in commands.items():
        parallel, in_turns = race([*PARALLEL, *command], [*IN_TURNS, *command])
        ratios.append(in_turns.cpu / parallel.cpu)
        yield Figure(f"{name}, CPU time over --exact", ratios[-1], "x", at_most=1.5)
    mean = statistics.geometric_mean(ratios)
    yield Figure(f"geometric mean of those {len(ratios)}", mean, "x", at_most=1.5)
    varying = sum(len({count(command) for _ in range(3)}) > 1 for command in commands.values())
    yield Figure("of those, programs whose count varies", varying, "", at_most=0)
