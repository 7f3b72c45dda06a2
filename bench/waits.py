"""What it costs to look at a server with 1,000 threads, each of which wakes once a second."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import TALLYHO, Figure, cost, need, program, race

THREADS = 1000
SECONDS = 10


def cpu_seconds(pid: int) -> float:
    accounts = (task / "schedstat" for task in Path(f"/proc/{pid}/task").iterdir())
    return sum(int(account.read_text().split()[0]) for account in accounts) / 1e9


def core_percent(pid: int, *command: object) -> float:
    """What the command and the server use together while the command runs."""
    before = cpu_seconds(pid)
    spent = cost(command)
    return 100 * (spent.cpu + cpu_seconds(pid) - before) / spent.wall


def run(folder: Path) -> Iterator[Figure]:
    command = [os.fspath(program("waiting")), "idle", str(THREADS), "1000"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout and server.stdout.readline()
        pid = server.pid
        alone = core_percent(pid, "sleep", SECONDS)
        recorded = core_percent(pid, TALLYHO, "record", "--wall", "-p", pid, "sleep", SECONDS)
        yield Figure("record --wall, 1,000 threads, of a core", recorded - alone, "%", at_most=5)
        # The server exits if one of its waits fails or ends early, as they do under gdb.
        ours, = race([TALLYHO, "stacks", "-p", pid])
        if server.poll() is not None:
            raise RuntimeError("a system call of the server failed")
        gdb = cost([need("gdb"), "-batch", "-nx", "-ex", "thread apply all bt", "-p", pid])
    yield Figure("stacks, 1,000 threads", ours.wall * 1000, "ms", "gdb", gdb.wall * 1000,
                 at_most=gdb.wall * 100)
