"""Multiplexed event sets, and reruns. Software events stand in for hardware ones."""

import pytest

SETS = ["-e", "faults", "--set", "minor-faults", "--set", "page-faults"]


@pytest.mark.parametrize("turn", [[], ["--turn", "0.5"], ["--turn", "FAULTS=2000"]])
def test_sets_share_the_run_between_them(tallyho, turn):
    # One thread does the work. The kernel can miss a thread that is being created while a set is
    # switched off, and that thread then counts both sets, and their times, for one time slice.
    command = [tallyho.program("workers"), "touch", 100000]
    always, first, second = tallyho.stat(*SETS, *turn, "--", *command)
    assert always["status"] == "counted"
    assert 0 < first["raw"] + second["raw"] <= always["value"]
    for row in (first, second):
        assert row["status"] == "estimated" and 0 < row["coverage"] < 1
        assert row["raw"] <= row["low"] <= row["value"] <= row["high"]


def is_bounded(row):
    return row["status"] == "estimated" and row["low"] <= row["value"] <= row["high"]


@pytest.mark.parametrize(
    "options",
    [["-r", "2"], ["-I", "5"], ["--per-thread"], ["--start-at", "main"], ["--function", "touch"]],
)
def test_every_estimate_has_an_interval(tallyho, options):
    command = [tallyho.program("workers"), "touch", *[2000] * 50]
    rows = tallyho.stat(*SETS, *options, "--", *command)
    estimates = [row for row in rows if row["status"] == "estimated"]
    assert estimates and all(map(is_bounded, estimates))


def test_a_set_whose_time_slice_never_came_has_no_value(tallyho):
    rows = tallyho.stat(*SETS, "--turn", "100000", "--", "true")
    assert [row["status"] for row in rows] == ["counted", "counted", "not-counted"]


def test_reruns_count_every_set_in_full(tallyho, folder):
    script = f"echo run >> log; {tallyho.program('workers')} touch 3000"
    rows = tallyho.stat(*SETS, "--rerun", "--", "sh", "-c", script)
    assert all(row["status"] == "counted" and 3000 < row["value"] < 3500 for row in rows)
    assert (folder / "log").read_text() == "run\n" * 2


def test_reruns_stop_at_a_failure(tallyho):
    rows = tallyho.stat(*SETS, "--rerun", "--", "false", status=1)
    assert rows[-1]["value"] is None


@pytest.mark.parametrize(
    "options,cause",
    [
        (["--turn", "soon"], "milliseconds"),
        (["--turn", "minor-faults=5"], "all the time"),
        (["--set", "duration_time"], "cannot be multiplexed"),
        (["--rerun", "-I", "10"], "--rerun"),
    ],
)
def test_what_cannot_be_multiplexed_is_refused(tallyho, options, cause):
    assert cause in tallyho("stat", *SETS, *options, "true", status=125).stderr
