"""What people who know perf type, and their slips."""

import csv
import json
import re
import signal
import subprocess

import pytest
from harness import json_lines

SPIN = ["sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"]


def events_of(rows):
    return [row["event"] for row in rows]


def test_each_d_adds_cache_events(tallyho):
    plain, one, two, three, four = (
        set(events_of(tallyho.stat(*["-d"] * level, "true"))) for level in range(5))
    assert one - plain == {"L1-dcache-loads", "L1-dcache-load-misses", "LLC-loads",
                           "LLC-load-misses"}
    assert "dTLB-load-misses" in two - one and "L1-dcache-prefetches" in three - two
    assert plain < one < two < three == four
    assert events_of(tallyho.stat("-d", "-e", "faults", "true"))[:2] == ["faults",
                                                                         "L1-dcache-loads"]


def test_a_cause_that_two_events_share_is_given_once(unprivileged):
    notes = unprivileged("stat", "-e", "cpu-migrations,page-faults", "true").stderr
    assert notes.count("sysctl") == 1
    assert "page-faults: user mode only, for the same cause as cpu-migrations\n" in notes


def test_null_gives_only_times_and_memory(tallyho):
    assert events_of(tallyho.stat("-n", "-r", "2", "true")) == [
        "duration_time", "user_time", "system_time", "max-rss"]


def test_runs_that_append_at_once_lose_nothing(tallyho):
    runs = [tallyho.start("stat", "-x,", "-e", "task-clock", "--append", "-o", "log", "true")
            for _ in range(8)]
    assert [run.wait() for run in runs] == [0] * 8
    assert (tallyho.folder / "log").read_text().count(",task-clock") == 8


def test_appended_csv_has_one_header(tallyho):
    for event in ("task-clock", "page-faults"):
        tallyho("stat", "--csv", "-e", event, "--append", "-o", "log", "true")
    with open(tallyho.folder / "log") as log:
        assert events_of(csv.DictReader(log)) == ["task-clock", "page-faults"]


def test_a_timeout_ends_the_command_in_each_repeat(tallyho):
    (row,) = tallyho.stat("--timeout", "50", "-r", "2", "-e", "duration_time", "sleep", "1000",
                          status=128 + signal.SIGTERM)
    assert row["n"] == 2 and row["min"] >= 50e6


def test_an_interval_count_leaves_an_attached_process_running(tallyho):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        rows = tallyho.stat("-p", process.pid, "-e", "task-clock", "-I", "50",
                            "--interval-count", "3")
        assert process.poll() is None
    times = [row["time"] for row in rows if "time" in row]
    assert len(times) <= 3 and times[-1] >= 0.15  # an interval that is late takes in the next


def test_pre_and_post_surround_each_run_and_are_not_counted(tallyho):
    rows = tallyho.stat("-r", "2", "-e", "max-rss", "--post", "echo post >>log", "--pre",
                        "echo pre >>log; dd if=/dev/zero of=/dev/null bs=200M count=1",
                        "sh", "-c", "echo run >>log")
    assert (tallyho.folder / "log").read_text().split() == ["pre", "run", "post"] * 2
    assert 0 < rows[0]["value"] < 150e6


def test_a_pre_that_fails_stops_the_run(tallyho):
    result = tallyho("stat", "--pre", "exit 3", "touch", "ran", status=125)
    assert "'exit 3' exited with status 3" in result.stderr
    assert not (tallyho.folder / "ran").exists()


def test_record_takes_perfs_sizes_and_defaults(tallyho):
    tallyho("record", "-gTPN", "-k", "mono", "-m", "256K", "--", *SPIN)
    assert json.loads(tallyho("report", "--json").stdout)["events"][0]["samples"] > 0


def test_list_takes_perfs_classes(tallyho):
    hardware, software = (events_of(json_lines(tallyho("list", "--json", word).stdout))
                          for word in ("hw", "software"))
    assert "cycles" in hardware and "task-clock" in software
    assert not set(hardware) & set(software)


def test_report_takes_perfs_spellings(tallyho):
    tallyho("record", "--", *SPIN)
    for perfs, ours in [
        ("--stdio --no-children -f -g none", ""), ("--children", "--sort total"),
        ("--children -g", "--tree"),
        ("-g", "--tree"), ("-g --stdio", "--tree"), ("-g graph,0.5,callee", "--inverted"),
        ("--call-graph=folded", "--format folded"), ("--sort dso,symbol", ""),
        ("-s comm,dso", "-s comm,object"), ("-s overhead,pid", "--sort thread"),
        ("--sort srcline", "--sort line"), ("--dsos libc*", "--object libc*"),
        ("--comms sh", "--thread sh"), ("--json", "--format json"),
    ]:
        assert tallyho("report", *perfs.split()).stdout == tallyho("report", *ours.split()).stdout
    hottest = json.loads(tallyho("report", "--json").stdout)["events"][0]["functions"][0]
    assert re.search(rf"Samples .*\n.*% +{hottest['self']:,}  ", tallyho("report", "-n").stdout)
    assert (tallyho("annotate", "--stdio").stdout ==
            tallyho("report", "--annotate", hottest["name"]).stdout)


def test_the_outputs_name_chooses_the_format(tallyho):
    tallyho("record", "--", *SPIN)
    for name, start in [("a.HTML", b"<!"), ("a.json", b"{"), ("a.pb.gz", b"\x1f\x8b")]:
        tallyho("report", "-o", name)
        assert (tallyho.folder / name).read_bytes().startswith(start)
    tallyho("report", "--format", "text", "-o", "a.json")
    assert (tallyho.folder / "a.json").read_text() == tallyho("report").stdout


def test_diff_compares_the_last_two_recordings(tallyho):
    tallyho("record", "--", *SPIN)
    assert "record twice" in tallyho("diff", status=2).stderr
    tallyho("record", "--", *SPIN)
    expected = tallyho("report", "--diff", "perf.data.old").stdout
    assert tallyho("diff").stdout == expected
    assert tallyho("diff", "perf.data.old", "perf.data").stdout == expected
    assert tallyho("diff", "perf.data", "perf.data.old").stdout != expected


@pytest.mark.parametrize("typed, answer", [
    (["recrod"], "did you mean record?"),
    (["c2c", "record"], "record --memory"),
    (["stat", "--all-user", "true"], "cycles:u"),
    (["stat", "--log-fd=3", "true"], "-o /dev/fd/N"),
    (["stat", "-v", "true"], "tallyho encode"),
    (["stat", "-exact", "true"], "two dashes: --exact"),
    (["stat", "--per", "true"], "--per-thread"),
    (["stat", "--json=yes", "true"], "--json takes no argument"),
    (["stat", "-I", "1s", "true"], "--interval-print MS"),
    (["stat", "-p", "firefox"], "pidof"),
    (["stat", "--interval-count", "2", "true"], "needs -I"),
    (["stat", "-n", "-e", "cycles", "true"], "-n counts nothing"),
    (["stat", "ls -l"], "leave out the quotes"),
    (["stat", "NAME=value", "true"], "env NAME=value"),
    (["stat", "local-program"], "./local-program"),
    (["record", "-F", "max", "-c", "5", "true"], "a frequency or a period, not both"),
    (["record", "-k", "realtime", "true"], "CLOCK_MONOTONIC"),
    (["record", "-g", "dwarf", "true"], "--call-graph does"),
    (["stat", "--", "-e", "cycles", "true"], "before the --"),
    (["report", "--sort", "cpu,symbol"], "is not one of"),
    (["report"], "tallyho record -- COMMAND"),
    (["report", "--format", "png"], "html and svg are flame graphs"),
    (["report", "-g", "perf.data"], "'perf.data' is not one of"),
    (["compare", "--", "ls", "-l"], "in quotes"),
    (["compare", "--baseline", "file"], "give the command to measure too"),
], ids=lambda value: " ".join(value) if isinstance(value, list) else "")
def test_a_slip_gets_the_way_forward(tallyho, typed, answer):
    (tallyho.folder / "local-program").touch(0o755)
    result = tallyho(*typed, status=None)
    assert result.returncode in (2, 125, 127) and answer in result.stderr
