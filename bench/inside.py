"""What a program pays to measure itself: on this machine, and beside PAPI in the arm64 guest."""

from collections.abc import Iterator
from pathlib import Path

from harness import SOURCE, Figure, named_costs, need, program

# "Flat" allows for the caches, which 10,000 regions do not fit in.
FLAT = 1.5


def scaling(cost: dict[str, float], place: str, unit: str) -> Iterator[Figure]:
    for many, one, kind in (("10,000", "region", "regions"), ("64", "thread", "threads")):
        base = cost[f"one_{one}"]
        name = f"{place}: a region, among {many} {kind}"
        yield Figure(name, cost[f"many_{kind}"], unit, f"with 1 {one}", base, at_most=FLAT * base)


def on_host() -> Iterator[Figure]:
    cost = named_costs([program("self_costs"), "task-clock", 200_000])
    call = cost["system_call"]
    yield Figure("host: read task-clock", cost["read"], "ns", "read()", call, at_most=call / 10)
    yield Figure("host: a region that nothing collects", cost["idle_region"], "ns", at_most=10)
    yield Figure("host: a region of task-clock", cost["region"], "ns")
    yield from scaling(cost, "host", "ns")


def in_guest() -> Iterator[Figure]:
    need("qemu-system-aarch64")
    job = "bench/self_costs instructions,cycles 10000 && bench/papi_costs 2000"
    cost = named_costs([SOURCE / "scripts/guest", "arm64", "sh", "-c", job])
    for name, key, limit in (
        ("read two events", "read", 90),
        ("a region of two events", "region", 300),
        ("open a first session", "open", cost["papi_open"] / 20),
    ):
        yield Figure(f"arm64: {name}", cost[key], "insn", "PAPI", cost[f"papi_{key}"], limit)
    for kind, key in (("whose name is no literal", "one"), ("inside another", "nested")):
        yield Figure(f"arm64: a region {kind}", cost[f"{key}_region"], "insn", at_most=300)
    yield from scaling(cost, "arm64", "insn")


def run(_folder: Path) -> Iterator[Figure]:
    yield from on_host()
    yield from in_guest()
