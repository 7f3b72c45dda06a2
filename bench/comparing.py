"""How often `compare` is right on a busy machine, beside hyperfine and `perf stat -r`.

TRIALS in the environment sets how many there are of each kind. Each takes up to half a minute.
"""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from harness import TALLYHO, Figure, need, output, program, race, words

TRIALS = int(os.environ.get("TRIALS", 40))
PEER_RUNS = 10  # hyperfine's least, and what people give perf


def ours(a: str, b: str) -> int:
    """1 if B is called slower, -1 if faster, and 0 if neither."""
    row = json.loads(output([TALLYHO, "compare", "--json", a, b]).splitlines()[0])
    return {"worse": 1, "better": -1}.get(row["verdict"], 0)


def by_hyperfine(a: str, b: str) -> int:
    output([need("hyperfine"), "-N", "-r", PEER_RUNS, "--export-json", "peer.json", a, b])
    first, second = (r["user"] + r["system"] for r in json.load(open("peer.json"))["results"])
    return 1 if second > first else -1


def by_perf(a: str, b: str) -> int:
    def mean(command: str) -> float:
        options = ["-r", PEER_RUNS, "-x,", "-e", "task-clock", "-o", "peer.csv"]
        output([need("perf"), "stat", *options, *command.split()])
        return float(Path("peer.csv").read_text().splitlines()[-1].split(",")[0])

    return 1 if mean(a) < mean(b) else -1


def shares(tool: Callable[[str, str], int], a: str, b: str) -> dict[int, float]:
    answers = [tool(a, b) for _ in range(TRIALS)]
    return {answer: 100 * answers.count(answer) / TRIALS for answer in (-1, 0, 1)}


def run(folder: Path) -> Iterator[Figure]:
    churn = program("churn")
    rounds = 0.05 / race([churn, 10**8])[0].cpu * 10**8
    usual, slower = (f"{churn} {int(rounds * factor)}" for factor in (1, 1.03))
    with ExitStack() as rivals:
        for _ in range(os.cpu_count() or 1):
            argv = words([need("xz"), "-6", "-c", "/dev/urandom"])
            rival = rivals.enter_context(subprocess.Popen(argv, stdout=subprocess.DEVNULL))
            rivals.callback(rival.kill)
        yield Figure("identical called different", 100 - shares(ours, usual, usual)[0], "%",
                     at_most=5)
        found = shares(ours, usual, slower)
        yield Figure("3% slowdown found", found[1], "%", at_least=95)
        for name, peer in (("hyperfine", by_hyperfine), ("perf stat -r", by_perf)):
            wrong = shares(peer, usual, slower)[-1]
            yield Figure("wrong sign", found[-1], "%", name, wrong, at_most=0)
