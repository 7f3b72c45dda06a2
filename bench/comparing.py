"""How often `compare` is right on a busy machine, beside hyperfine and `perf stat -r`.

A trial runs on each CPU, beside an xz. TRIALS in the environment sets how many there are of a kind.
"""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import get_ident

from harness import TALLYHO, Figure, need, output, program, race, words

TRIALS = int(os.environ.get("TRIALS", 40))
PEER_RUNS = 10  # hyperfine's least, and what people give perf


def ours(a: str, b: str) -> int:
    """1 if B is called slower, -1 if faster, and 0 if neither."""
    row = json.loads(output([TALLYHO, "compare", "--json", a, b]).splitlines()[0])
    return {"worse": 1, "better": -1}.get(row["verdict"], 0)


def by_hyperfine(a: str, b: str) -> int:
    saved = Path(f"peer.{get_ident()}")
    output([need("hyperfine"), "-N", "-r", PEER_RUNS, "--export-json", saved, a, b])
    first, second = (r["user"] + r["system"] for r in json.loads(saved.read_text())["results"])
    return 1 if second > first else -1


def by_perf(a: str, b: str) -> int:
    def mean(command: str) -> float:
        saved = Path(f"peer.{get_ident()}")
        options = ["-r", PEER_RUNS, "-x,", "-e", "task-clock", "-o", saved]
        output([need("perf"), "stat", *options, *command.split()])
        return float(saved.read_text().splitlines()[-1].split(",")[0])

    return 1 if mean(a) < mean(b) else -1


def shares(tool: Callable[[str, str], int], a: str, b: str) -> dict[int, float]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        answers = list(pool.map(tool, [a] * TRIALS, [b] * TRIALS))
    return {answer: 100 * answers.count(answer) / TRIALS for answer in (-1, 0, 1)}


def run(folder: Path) -> Iterator[Figure]:
    churn = program("churn")
    rounds = 0.05 / race([churn, 10**8])[0].cpu * 10**8
    usual, slower = (f"{churn} {int(rounds * factor)}" for factor in (1, 1.03))
    argv = words([need("xz"), "-6", "-c", "/dev/urandom"])
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as rival, ExitStack() as ending:
        ending.callback(rival.kill)
        yield Figure("identical called different", 100 - shares(ours, usual, usual)[0], "%",
                     at_most=5)
        found = shares(ours, usual, slower)
        yield Figure("3% slowdown found", found[1], "%", at_least=95)
        for name, peer in (("hyperfine", by_hyperfine), ("perf stat -r", by_perf)):
            wrong = shares(peer, usual, slower)[-1]
            yield Figure("wrong sign", found[-1], "%", name, wrong, at_most=0)
