"""stat, compare and verify refuse options that have no effect, and their hints lead somewhere."""

import re

import pytest
from harness import needs_translator


@pytest.mark.parametrize("typed, answer", [
    ("stat --append true", "without -o"),
    ("stat --metric-no-threshold true", "without -M"),
    ("stat --exact -d true", "-d has no effect"),
    ("stat -n --rerun true", "no event uses a counter"),
    ("stat -e duration_time --turn 5 true", "no event uses a counter"),
    ("stat --catalog . true", "without -e"),
    ("verify --catalog . true", "without -e"),
    ("compare --catalog . true true", "without -e"),
    ("compare --runs 3 --time 1 true true", "--time has no effect"),
    ("compare --exact --margin 2 true true", "--margin has no effect"),
    ("compare --save base.json --margin 2 true", "something to compare with"),
])
def test_an_option_with_no_effect_is_refused(tallyho, typed, answer):
    status = 125 if typed.startswith("stat") else 2
    assert answer in tallyho(*typed.split(), status=status).stderr


@needs_translator
@pytest.mark.parametrize("event", ["cache-misses", "cycles", "branch-misses", "instructions",
                                   "instructions:k", "branches", "loads", "loads:k",
                                   "task-clock"])
def test_following_a_hint_about_exact_counts_gives_a_value(tallyho, event):
    # The second event keeps stat from choosing the exact engine by itself.
    native, _ = tallyho.stat("-e", f"{event},page-faults", "--", "true")
    [exact] = tallyho.stat("--exact", "-e", event, "--", "true")
    if native["value"] is None and "--exact" in native["reason"]:
        assert exact["value"] > 0
    if native["value"] is None and "--simulate" in native["reason"]:
        assert tallyho.stat("--simulate", "-e", event, "--", "true")[0]["status"] == "counted"
    if exact["value"] is None and "without --exact" in exact["reason"]:
        assert native["value"] is not None
    assert event in ("cache-misses", "cycles", "branch-misses", "instructions:k", "loads:k") \
        or native["value"] or exact["value"]


@needs_translator
@pytest.mark.parametrize("metric, name", [("ipc", "ipc"), ("topdown", "retiring")])
def test_following_a_hint_about_a_metric_gives_a_value(tallyho, metric, name):
    def row_with(*options):
        rows = tallyho.stat(*options, "-M", metric, "--", "true")
        return next(row for row in rows if name in (row.get("metric"), row.get("event")))

    native = row_with()
    if "no PMU" not in (native.get("reason") or ""):
        pytest.skip("this machine has a PMU")
    assert re.findall("--exact|--simulate", native["reason"]) == ["--simulate"]
    assert row_with("--simulate")["value"] > 0


@needs_translator
@pytest.mark.parametrize("event, option", [("flops", "--exact"), ("L2-misses", "--simulate")])
def test_record_names_the_option_that_gives_an_event(tallyho, event, option):
    assert option in tallyho("record", "-e", event, "true", status=125).stderr
    tallyho("record", option, "-e", event, "true")
