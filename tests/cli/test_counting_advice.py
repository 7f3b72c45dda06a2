"""stat, compare and verify refuse options that have no effect, and their hints lead somewhere."""

import pytest
from harness import BUILD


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


@pytest.mark.skipif(not (BUILD / "tallyho-translator").exists(), reason="there is no translator")
@pytest.mark.parametrize("event", ["cache-misses", "cycles", "branch-misses", "instructions",
                                   "instructions:k", "branches", "loads", "task-clock"])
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
    assert event in ("cache-misses", "cycles", "branch-misses", "instructions:k") \
        or native["value"] or exact["value"]
