"""What a program pays to measure itself: on this machine, and beside PAPI in the arm64 guest."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import SOURCE, Command, Figure, Skip, need, output, program

# "Flat" allows for the caches, which 10,000 regions do not fit in.
FLAT = 1.5


def costs(command: Command) -> dict[str, float]:
    try:
        lines = output(command)
    except subprocess.CalledProcessError as failure:
        raise Skip((failure.stderr or failure.stdout).strip()) from failure
    return {name: float(value) for name, value in re.findall(r"^(\w+) ([\d.]+)$", lines, re.M)}


def scaling(cost: dict[str, float], place: str, unit: str) -> Iterator[Figure]:
    for many, one, kind in (("10,000", "region", "regions"), ("64", "thread", "threads")):
        base = cost[f"one_{one}"]
        name = f"{place}: a region, among {many} {kind}"
        yield Figure(name, cost[f"many_{kind}"], unit, f"with 1 {one}", base, at_most=FLAT * base)


def on_host() -> Iterator[Figure]:
    cost = costs([program("self_costs"), "task-clock", 200_000])
    call = cost["system_call"]
    yield Figure("host: read task-clock", cost["read"], "ns", "read()", call, at_most=call / 10)
    yield Figure("host: a region that nothing collects", cost["idle_region"], "ns", at_most=10)
    yield Figure("host: a region of task-clock", cost["region"], "ns")
    yield from scaling(cost, "host", "ns")


def in_guest() -> Iterator[Figure]:
    need("qemu-system-aarch64")
    job = "bench/self_costs instructions,cycles 10000 && bench/papi_costs 2000"
    cost = costs([SOURCE / "scripts/guest", "arm64", "sh", "-c", job])
    for name, key, limit in (
        ("read two events", "read", 90),
        ("a region of two events", "region", 300),
        ("open a first session", "open", cost["papi_open"] / 20),
    ):
        yield Figure(f"arm64: {name}", cost[key], "insn", "PAPI", cost[f"papi_{key}"], limit)
    yield Figure("arm64: a region whose name is no literal", cost["one_region"], "insn")
    yield Figure("arm64: a region inside another", cost["nested_region"], "insn")
    yield from scaling(cost, "arm64", "insn")


def run(_folder: Path) -> Iterator[Figure]:
    yield from on_host()
    yield from in_guest()
