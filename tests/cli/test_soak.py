"""Long runs must not grow. `make soak` gives this test ten minutes."""

import os
import subprocess
import time
from pathlib import Path

SECONDS = float(os.environ.get("TALLYHO_SOAK_SECONDS", 1))
SETTLED_SECONDS = 60  # by then buffers and caches have their size
ALLOWED_GROWTH_KIB = 512
TOOLS = {
    "stat": ["stat", "-I", 100, "--json"],
    "stat --function": ["stat", "-I", 100, "--json", "--function", "tick"],
    # Often enough that the kernel's names, which are loaded once they matter, come early.
    "record": ["record", "-e", "page-faults", "-c", 2],
    "record --block": ["record", "-e", "page-faults", "-c", 20, "--block", "-z"],
}


def holdings(process):
    """KiB of private memory, and open descriptors."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return (int(status.split("RssAnon:")[1].split()[0]),
            len(os.listdir(f"/proc/{process.pid}/fd")))


def floor_of(readings):
    """What a tool holds for live tasks comes and goes; a leak lifts the least that it holds."""
    return [min(column) for column in zip(*readings)]


def test_memory_and_descriptors_stay_flat(tallyho):
    storm = [tallyho.program("storm"), "steady", 4]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    tools = {name: tallyho.start(*options, "-o", "/dev/null", "--", *storm, **pipes)
             for name, options in TOOLS.items()}
    readings = {name: [] for name in tools}
    try:
        for tool in tools.values():
            assert tool.stdout.readline() == "ready\n"
        for _ in range(100):
            time.sleep(SECONDS / 100)
            for name, tool in tools.items():
                readings[name].append(holdings(tool))
    finally:
        for tool in tools.values():
            tool.communicate(timeout=60)
    assert [tool.returncode for tool in tools.values()] == [0] * len(tools)
    floors = {name: (floor_of(seen[20:60]), floor_of(seen[60:])) for name, seen in readings.items()}
    print("KiB and descriptors, early and late:", floors)
    for name, (early, late) in floors.items():
        if SECONDS * 0.2 >= SETTLED_SECONDS:
            assert late[0] - early[0] <= ALLOWED_GROWTH_KIB and late[1] <= early[1], name
        assert late[1] <= early[1] + 32, name
