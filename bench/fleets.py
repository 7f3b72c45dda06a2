"""Merging many ranks, and exporting for a long time."""

import json
from collections.abc import Iterator
from pathlib import Path

from harness import TALLYHO, Figure, output, peak_megabytes, program, race


def merge_command(ranks: int) -> list[object]:
    output([TALLYHO, "stat", "--json", "-o", "one", "--", "true"])
    first, rows = Path("one").read_text().split("\n", 1)
    for rank in range(ranks):
        header = json.dumps({**json.loads(first), "rank": rank, "ranks": ranks})
        Path(f"r{rank}").write_text(f"{header}\n{rows}")
    return [TALLYHO, "merge", *(f"r{rank}" for rank in range(ranks))]


def run(folder: Path) -> Iterator[Figure]:
    few = peak_megabytes(merge_command(100))
    command = merge_command(10000)
    yield Figure("merging 10,000 ranks", race(command, runs=3)[0].wall, "s", at_most=2)
    yield Figure("its memory", peak_megabytes(command), "MB", "100 ranks", few, at_most=few + 1)
    exporter = program("many_intervals")
    short, long = (peak_megabytes([exporter, count]) for count in (1000, 1000000))
    yield Figure("memory after a million intervals", long, "MB", "1,000", short,
                 at_most=short + 0.3)
