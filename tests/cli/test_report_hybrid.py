"""A hybrid CPU's recording has an event for each core type. The views cover them all."""

import gzip
import json

import pytest
from recordings import CYCLES, Recording, padded

EVENT_DESCRIPTIONS = 12


def write(path, *names):
    """The Nth event has 10 * N samples, in the object /gone/N."""
    recording = Recording(*[CYCLES] * len(names))
    described = recording.pack("II", len(names), 128)
    for number, name in enumerate(names, 1):
        described += (recording.attribute(CYCLES) + recording.pack("II", 1, len(padded(name)))
                      + padded(name) + recording.pack("Q", number))
        recording.map(f"/gone/{number}", start=number << 24)
        for _ in range(10 * number):
            recording.sample(number << 24, event=number)
    recording.features[EVENT_DESCRIPTIONS] = described
    path.write_bytes(recording.file())


def samples(tallyho, *options):
    events = json.loads(tallyho("report", "--json", *options).stdout)["events"]
    return {event["name"]: event["samples"] for event in events}


@pytest.mark.parametrize("names, expected", [
    (["cpu_core/cycles/", "cpu_atom/cycles/"], {"cycles": 30}),
    (["cpu_core/cycles:ppp/", "cpu_atom/cycles:pp/"], {"cycles:ppp": 30}),
    (["cpu_atom/cycles/Pu", "cpu_core/cycles/Pu", "cpu_lowpower/cycles/Pu"], {"cycles:Pu": 60}),
    (["armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/"], {"cycles": 30}),
    (["cpu_core/cycles/"], {"cpu_core/cycles/": 10}),
    (["cpu_core/cycles/u", "cpu_atom/cycles/k"],
     {"cpu_core/cycles/u": 10, "cpu_atom/cycles/k": 20}),
    (["uncore_a/cycles/", "uncore_b/cycles/"], {"uncore_a/cycles/": 10, "uncore_b/cycles/": 20}),
])
def test_only_one_event_on_several_core_types_is_summed(tallyho, folder, names, expected):
    write(folder / "perf.data", *names)
    assert samples(tallyho) == expected


def test_every_view_has_both_core_types_unless_one_is_chosen(tallyho, folder):
    write(folder / "perf.data", "cpu_core/cycles/", "cpu_atom/cycles/")
    write(folder / "plain.data", "cycles")
    assert tallyho("report", "--format", "folded").stdout == "[1] 10\n[2] 20\n"
    assert tallyho("report", "--format", "folded", "--diff", "plain.data").stdout == (
        "[1] 10 10\n[2] 0 20\n")
    assert "66.7% of it is cpu_atom/cycles/" in tallyho("report").stdout
    assert b"cycles samples" in gzip.decompress(
        tallyho("report", "--format", "pprof", text=False).stdout)
    assert samples(tallyho, "-e", "cycles") == {"cycles": 30}
    assert samples(tallyho, "-e", "cpu_atom/cycles/") == {"cpu_atom/cycles/": 20}
    assert tallyho("script").stdout.count("cpu_atom/cycles/") == 20
