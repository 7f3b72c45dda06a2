"""The pinned clock tells the real date, unless a command's work depends on it."""

import sys
import time

import pytest
import test_exact
from harness import json_lines, need, write_json_lines
from test_exact import built  # noqa: F401

pytestmark = test_exact.pytestmark

DAY = 86400
GATE = "compare", "--baseline", "base.json", "--fail-above", 0.1


@pytest.fixture
def dated(built, folder):  # noqa: F811
    (folder / "size").write_text("1000000")
    return f"{built('dated.c', '-O1')} size"


def header_of(folder):
    return json_lines((folder / "base.json").read_text())[0]


def edit_header(folder, **fields):
    header, *rest = json_lines((folder / "base.json").read_text())
    lines = [{**header, **fields}, *rest]
    write_json_lines(folder / "base.json", lines)


def take_dates(folder):
    dates = [int(word) for word in (folder / "dates").read_text().split()]
    (folder / "dates").unlink()
    return dates


@pytest.mark.parametrize("pins, date", [("date", 1735689600), ("all,date=86400", DAY)])
def test_a_date_can_be_chosen(tallyho, pins, date):
    assert int(tallyho("stat", "--pin", pins, "--", "date", "+%s").stdout) == date


def test_the_date_is_real_and_elapsed_time_repeats(tallyho):
    began = time.time()
    first, second = (tallyho("stat", "--pin", "all", "--", "date", "+%s %N").stdout.split()
                     for _ in range(2))
    assert began <= int(first[0]) <= time.time() + 1 and first[1] == second[1]


def test_a_command_that_only_reads_the_date_keeps_it_and_runs_no_more(tallyho, folder, dated):
    began = time.time()
    tallyho("compare", "--exact", "--save", "base.json", f"{dated} 0")
    first, second = take_dates(folder)
    assert began <= first < second <= time.time() + 3
    assert header_of(folder)["date"] == second and "date" not in header_of(folder)["pin"]
    assert "date is fixed" not in tallyho(*GATE, f"{dated} 0").stdout
    assert len(take_dates(folder)) == 1
    (folder / "size").write_text("1020000")
    assert "date is fixed" not in tallyho(*GATE, f"{dated} 0", status=1).stdout


@pytest.mark.parametrize("mode", ["--exact", "--simulate"])
def test_work_that_depends_on_the_date_gets_a_fixed_one(tallyho, folder, dated, mode):
    saved = tallyho("compare", mode, "--save", "base.json", f"{dated} 1")
    date = take_dates(folder)[-1]
    assert header_of(folder)["pin"].endswith(f",date={date}") and abs(date - time.time()) < 600
    assert f"--pin date={date}" in saved.stdout + saved.stderr
    row = json_lines(tallyho(*GATE, "--json", f"{dated} 1").stdout)[0]
    assert (row["ratio"], row["fixed_date"], take_dates(folder)) == (1, date, [date])
    (folder / "size").write_text("1020000")
    tallyho(*GATE, f"{dated} 1", status=1)


def test_two_commands_get_the_same_fixed_date(tallyho, dated):
    commands = "compare", "--exact", "--json", f"{dated} 1", f"{dated} 1"
    row = json_lines(tallyho(*commands).stdout)[0]
    assert (row["low"], row["high"]) == (1, 1) and row["fixed_date"]
    row = json_lines(tallyho(*commands, "--no-pin", "date", "--runs", 4).stdout)[0]
    assert row["varies_with"] == ["date"] and "fixed_date" not in row


def test_work_that_seldom_changes_with_the_date_passes_years_later(tallyho, folder, dated):
    command = f"{dated} {10**9}"
    tallyho("compare", "--pin", f"date={DAY}", "--save", "base.json", command)
    edit_header(folder, pin="threads,clock,cpus=4,environment", date=DAY)
    row = json_lines(tallyho(*GATE, "--json", command).stdout)[0]
    assert (row["ratio"], row["fixed_date"]) == (1, DAY)
    tallyho(*GATE, "--no-pin", "date", command, status=1)
    (folder / "size").write_text("1002000")
    tallyho(*GATE, command, status=1)


@pytest.mark.parametrize("size, failing", [(100000, []), (9000000, ["bench_sized"])])
def test_a_real_change_does_not_hide_that_another_benchmark_follows_the_date(
        tallyho, folder, dated, size, failing):
    command = f"{dated} {10**9}"
    tallyho("compare", "--pin", f"date={DAY}", "--benchmarks", "bench_*", "--save", "base.json",
            command)
    edit_header(folder, pin="threads,clock,cpus=4,environment", date=DAY)
    (folder / "size").write_text(str(size))
    rows = json_lines(tallyho(*GATE, "--json", command, status=len(failing)).stdout)
    assert [row["benchmark"] for row in rows if row["fails"]] == failing


def test_make_finds_no_file_in_the_future(tallyho, folder):
    (folder / "Makefile").write_text("out: in\n\tcp in out\n")
    command = f"{need('make')} 2>>said"
    text = tallyho("compare", "--exact", "--prepare", "touch in", "--runs", 3, command).stdout
    assert not (folder / "said").read_text() and "date is fixed" not in text


def test_the_date_catches_up_with_a_new_file_but_not_with_one_from_the_future(tallyho):
    # The kernel's work takes real time, and hardly any on the pinned clock.
    script = """
import os, time
began = time.time()
with open("/dev/urandom", "rb", 0) as slow, open("new", "wb", 0) as new:
    while os.fstat(new.fileno()).st_mtime < time.time() + 0.2:
        slow.read(1 << 22)
        new.write(b"x")
modified = os.stat("new").st_mtime
assert 0 <= time.time() - modified <= 1.1
os.utime("new", (0, began + 1000))
assert os.stat("new").st_mtime > time.time()
"""
    tallyho("stat", "--pin", "all", "--", sys.executable, "-c", script)


def test_a_new_certificate_is_valid(tallyho):
    make = "req -x509 -newkey ed25519 -nodes -subj /CN=test -days 1 -keyout key -out cert"
    tallyho("compare", "--exact", "--runs", 2, "--prepare", f"{need('openssl')} {make}",
            "openssl verify -CAfile cert cert")


def test_a_baseline_of_another_scheduler_is_refused(tallyho, folder):
    tallyho("compare", "--exact", "--save", "base.json", "true")
    version = header_of(folder)["scheduler"]
    edit_header(folder, scheduler=version + 1)
    assert (f"scheduler version is '{version + 1}', and here is '{version}'"
            in tallyho(*GATE, "true", status=2).stderr)
    edit_header(folder, scheduler="new")
    assert '"scheduler" is not a number' in tallyho(*GATE, "true", status=2).stderr
    tallyho("compare", "--no-pin", "threads,clock", "--save", "base.json", "true")
    assert "scheduler" not in header_of(folder)
    tallyho(*GATE, "true")
