"""An option that would have no effect is refused, and a hint names only what works."""

import re

import pytest
from harness import need_translator
from recordings import Recording


@pytest.fixture(name="recorded")
def recorded_fixture(tallyho):
    recording = Recording()
    recording.sample(1 << 30)
    (tallyho.folder / "perf.data").write_bytes(recording.file())
    return tallyho


@pytest.mark.parametrize("typed, answer", [
    ("report --percent-limit 5", "without --tree"),
    ("report --periods", "without --format folded"),
    ("report --tree --limit 3", "--limit has no effect"),
    ("report --tree --all --percent-limit 5", "not both"),
    ("report --tree -n", "-n has no effect"),
    ("report --off-cpu -e cycles", "not both"),
    ("report --format folded --limit 3", "no views or rows"),
    ("diff perf.data perf.data --all --limit 3", "not both"),
    ("script -F tid,sym", "only with the field ip"),
    ("script -F ip,symoff", "without the fields ip and sym"),
    ("script -F tid --inline", "without the fields ip and sym"),
    ("top --catalog . true", "without -e"),
])
def test_reading_commands(recorded, typed, answer):
    assert answer in recorded(*typed.split(), status=2).stderr


@pytest.mark.parametrize("command", ["report perf.data", "diff perf.data perf.data"])
def test_help_offers_only_formats_that_work(recorded, command):
    formats = re.search(r"--format ([a-z|]+)$", recorded("help", command.split()[0]).stdout, re.M)
    for name in formats[1].split("|"):
        recorded(*command.split(), "--format", name, "-o", name)
        assert (recorded.folder / name).stat().st_size


@pytest.mark.parametrize("typed, answer", [
    ("--exact --block", "no effect with --exact"),
    ("--exact -m 8", "no effect with --exact"),
    ("--exact --call-graph fp", "no effect with --exact"),
    ("--cpu-id GenuineIntel-6-8F", "without -e"),
    ("-e page-faults/period=5/ -c 9", "a rate of its own"),
])
def test_record_keeps_the_earlier_recording(recorded, typed, answer):
    earlier = (recorded.folder / "perf.data").read_bytes()
    assert answer in recorded("record", *typed.split(), "true", status=125).stderr
    assert (recorded.folder / "perf.data").read_bytes() == earlier


def test_the_hint_for_a_missing_view_can_be_followed(recorded):
    hint = recorded("report", "--memory", status=2).stderr
    if "PMU" not in hint:
        pytest.skip("this machine has a PMU")
    options = "--simulate --memory" if "--simulate" in hint else "-e page-faults -d"
    assert options in hint
    if "--simulate" in hint:
        need_translator()
    recorded("record", *options.split(), "true")
    assert "Cache line" in recorded("report", "--memory").stdout
