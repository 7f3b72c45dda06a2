"""The translator's CPU time and memory on real programs, beside native runs and Cachegrind."""

import random
import statistics
from collections.abc import Iterator
from pathlib import Path

from harness import (SOURCE, TALLYHO, Command, Figure, cost, has, need, need_translator, output,
                     peak_megabytes, race)

EXACT: Command = [TALLYHO, "stat", "--exact", "-o", "/dev/null", "--"]
CACHEGRIND: Command = [
    "valgrind",
    "--tool=cachegrind",
    "--cache-sim=no",
    "--trace-children=yes",
    "--cachegrind-out-file=/dev/null",
]

RECORD: Command = [TALLYHO, "record", "--exact", "-q", "-o", "calls.data", "--"]
CALLGRIND: Command = ["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null"]

SMALL_PROGRAM = """
#include <stdio.h>
int sum(int count) { int s = 0; for (int i = 0; i < count; i++) s += i * i; return s; }
int main(void) { printf("%d\\n", sum(10)); }
"""
PYTHON = """
import json, re
words = {}
for i in range(400000):
    key = 'w%d' % (i * 7919 % 5003)
    words[key] = words.get(key, 0) + i
for _ in range(40):
    assert len(re.findall(r'w\\d+', json.dumps(sorted(words.items())))) == 5003
"""
PERL = """
my %seen;
for my $i (1 .. 700000) { my $key = "w" . $i * 7919 % 5003; $seen{$key}++ if $key =~ /[1-7]$/ }
print scalar(keys %seen);
"""
LUA = """
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local t = {}
for i = 1, 200000 do t[i] = i * 7919 % 100003 end
table.sort(t)
print(fib(31), t[1])
"""
SQL = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 300000)
    select i, i * 7919 % 5003 as k, hex(i) as s from n;
create index by_key on t(k);
select count(*), max(s) from t group by k order by 2 limit 1;
"""
AWK = "{ for (i = 1; i <= NF; i++) seen[$i]++ } END { for (word in seen) n++; print n }"
JAVASCRIPT = """
const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
const words = new Map();
for (let i = 0; i < 1500000; i++) {
    const key = 'w' + i * 7919 % 5003;
    words.set(key, (words.get(key) || 0) + i);
}
console.log(fib(35), JSON.stringify([...words]).length);
"""


def write_text(path: Path, lines: int) -> Path:
    generator = random.Random(1)
    words = [f"{generator.getrandbits(24):x}" for _ in range(4000)]
    path.write_text("".join(" ".join(generator.choices(words, k=8)) + "\n" for _ in range(lines)))
    return path


def compilation(folder: Path) -> Command:
    source = folder / "source.i"
    includes = [f"-I{SOURCE / name}" for name in ("src", "include")]
    text = SOURCE / "src/translator/x86_64/rewrite.c"
    source.write_text(output([need("gcc"), "-E", "-D_GNU_SOURCE", *includes, text]))
    cc1 = output(["gcc", "-print-prog-name=cc1"]).strip()
    return [cc1, "-quiet", "-fpreprocessed", "-O2", source, "-o", "/dev/null"]


def workloads(folder: Path) -> dict[str, Command]:
    small, large = write_text(folder / "small", 15000), write_text(folder / "large", 250000)
    commands: dict[str, Command] = {
        "xz": ["xz", "-c", "-T1", small],
        "bzip2": ["bzip2", "-c", small, small, small],
        "zstd": ["zstd", "-c", "-7", "--single-thread", large],
        "sort": ["sort", "--parallel=1", large],
        "awk": ["awk", AWK, large],
        "sqlite3": ["sqlite3", ":memory:", SQL],
        "python3": ["/usr/bin/python3", "-c", PYTHON],
        "perl": ["perl", "-e", PERL],
        "lua": ["lua", "-e", LUA],
        "cc1": compilation(folder),
    }
    return {name: command for name, command in commands.items() if has(str(command[0]))}


def slowdown(command: Command) -> tuple[float, float]:
    """The translated run's CPU time over the native one, and the native one. Two runs come first,
    so that there is a snapshot."""
    race([*EXACT, *command], runs=2)
    native, exact = race(command, [*EXACT, *command], runs=3)
    return exact.cpu / native.cpu, native.cpu


def cachegrind_slowdown(command: Command, native: float) -> float | None:
    return cost([*CACHEGRIND, *command]).cpu / native if has("valgrind") else None


def suite(commands: dict[str, Command]) -> Iterator[Figure]:
    ours, theirs = [], []
    for name, command in commands.items():
        ratio, native = slowdown(command)
        peer = cachegrind_slowdown(command, native)
        ours.append(ratio)
        theirs += [peer] if peer else []
        yield Figure(f"{name}, CPU time over native", ratio, "x", "Cachegrind", peer)
    mean = statistics.geometric_mean(ours)
    peer = statistics.geometric_mean(theirs) if theirs else None
    yield Figure(f"geometric mean of those {len(ours)}", mean, "x", "Cachegrind", peer, 1.25)
    if peer:
        yield Figure("speed over Cachegrind's", peer / mean, "x", at_least=12)


def call_graphs(commands: dict[str, Command]) -> Iterator[Figure]:
    ours, theirs = [], []
    for name, command in commands.items():
        native, recorded = race(command, [*RECORD, *command], runs=3)
        peer = cost([*CALLGRIND, *command]).cpu / native.cpu if has("valgrind") else None
        ours.append(recorded.cpu / native.cpu)
        theirs += [peer] if peer else []
        yield Figure(f"{name} with a call graph, over native", ours[-1], "x", "Callgrind", peer)
    mean = statistics.geometric_mean(ours)
    peer = statistics.geometric_mean(theirs) if theirs else None
    yield Figure(f"geometric mean of those {len(ours)}", mean, "x", "Callgrind", peer, 2.5)
    if peer:
        yield Figure("speed over Callgrind's", peer / mean, "x", at_least=14)


def large_profile(folder: Path) -> Iterator[Figure]:
    source = folder / "small.c"
    source.write_text(SMALL_PROGRAM)
    cost([*RECORD, "sh", "-c", f"clang -O2 -c {source} -o /dev/null; " * 10])
    size = (folder / "calls.data").stat().st_size
    yield Figure("ten clang compiles, file", size / 1e6, "MB", at_most=142)
    report: Command = [TALLYHO, "report", "-i", "calls.data"]
    yield Figure("their report, CPU time", race(report, runs=3)[0].cpu, "s", at_most=2.2)
    yield Figure("their report, memory", peak_megabytes(report), "MB", at_most=142)


def run(folder: Path) -> Iterator[Figure]:
    need_translator()
    commands = workloads(folder)
    yield from suite(commands)
    yield from call_graphs(commands)
    if has("clang"):
        yield from large_profile(folder)
    if has("node"):
        commands["node"] = ["node", "-e", JAVASCRIPT]
        yield Figure("node, CPU time over native", slowdown(commands["node"])[0], "x", at_most=4)

    for start, limit in ((["true"], 5), (["/usr/bin/python3", "-c", "pass"], 40)):
        native, exact = race(start, [*EXACT, *start], runs=15)
        name = f"`{' '.join(start)}`, elapsed"
        yield Figure(name, exact.wall * 1e3, "ms", "native", native.wall * 1e3, limit)

    threaded = ["xz", "-c", "-1", "-T2", "--block-size=1MiB", folder / "large"]
    native, exact = race(threaded, [*EXACT, *threaded], runs=1)
    yield Figure("CPUs that two threads use", exact.cpu / exact.wall, "", "native",
                 native.cpu / native.wall, at_least=1.8)
    added = {n: peak_megabytes([*EXACT, *c]) - peak_megabytes(c) for n, c in commands.items()}
    most = max(added, key=added.__getitem__)
    yield Figure(f"most memory added ({most})", added[most], "MB", at_most=64)
