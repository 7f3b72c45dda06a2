"""What it costs to resolve a name: from a catalog, through libpfm4, and with neither."""

import os
from collections.abc import Iterator
from pathlib import Path

from harness import SOURCE, TALLYHO, Figure, Skip, race


def run(folder: Path) -> Iterator[Figure]:
    catalogs = Path(os.environ.get("TALLYHO_TEST_DATA", SOURCE / "../shared/data"), "catalogs")
    if not catalogs.exists():
        raise Skip(f"{catalogs} is missing; TALLYHO_TEST_DATA names the folder that holds it")
    encode = [TALLYHO, "encode", "--catalog", catalogs, "--cpu-id", "GenuineIntel-6-8F"]
    named, unneeded, without, vendor = race(
        [*encode, "L2_RQSTS.MISS"],
        [*encode, "cycles"],
        [TALLYHO, "encode", "cycles"],
        [TALLYHO, "encode", "PERF_COUNT_HW_CPU_CYCLES"],
        runs=51,
    )
    yield Figure(
        "encode a name of the Sapphire Rapids catalog",
        named.wall * 1e3,
        "ms",
        peer="libpfm4 name",
        peer_value=vendor.wall * 1e3,
        at_most=10,
    )
    yield Figure(
        "encode a name that needs no catalog",
        unneeded.wall * 1e3,
        "ms",
        peer="no --catalog",
        peer_value=without.wall * 1e3,
    )
