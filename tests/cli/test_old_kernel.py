"""The command, where the system calls and flags that came after Linux 5.4 fail."""

import json
import subprocess
import sys

import pytest
from harness import Tallyho, json_lines, needs_translator


@pytest.fixture
def old(tallyho):
    command = Tallyho(tallyho.build, tallyho.folder, [tallyho.program("filtered"), "old"])
    if subprocess.run([*command.prefix, "true"], capture_output=True).returncode:
        pytest.skip("seccomp filters can't be installed here")
    return command


def test_the_filter_refuses_newer_calls(old):
    script = "import os; os.pidfd_open(os.getpid())"
    result = subprocess.run([*old.prefix, sys.executable, "-c", script], capture_output=True)
    assert b"Function not implemented" in result.stderr


@pytest.mark.parametrize("options", [[], ["--per-thread"], ["-I", "10"], ["-r", "2"]])
def test_a_command_is_counted(old, options):
    rows = old.stat(*options, "-e", "faults", "--", old.program("workers"), "touch", 1000, 2000)
    assert 3000 <= rows[-1]["value"] < 3500


def test_the_commands_status_is_passed_on(old):
    old("stat", "--", "sh", "-c", "exit 7", status=7)


def test_the_end_of_an_attached_process_is_seen(old):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        argv = ["stat", "--json", "-I", "10", "-e", "task-clock", "-p", process.pid]
        with old.start(*argv, stderr=subprocess.PIPE) as stat:
            stat.stderr.readline()
            process.stdin.close()
            assert json_lines(stat.stderr.read())[-1]["status"] == "counted"
    assert stat.returncode == 0


def test_regions_are_counted(old):
    rows = old.stat("-e", "faults", "--", old.program("regions"), "loops")
    assert {"empty", "loop"} <= {row.get("region") for row in rows if row["status"] == "counted"}


@pytest.mark.parametrize("options", [[], ["--block"], ["-z"]])
def test_a_recording_is_made_and_read(old, options):
    old("record", *options, "-e", "faults", "-c", 100, "--", old.program("workers"), "touch", 3000)
    [event] = json.loads(old("report", "--format", "json").stdout)["events"]
    assert event["samples"] + event["lost"] >= 28
    assert event["functions"][0]["object"].endswith("workers")


def test_commands_are_compared(old):
    result = old("compare", "--json", "-r", 3, "-e", "faults", "true", "true")
    assert 0.5 < json_lines(result.stdout)[-1]["ratio"] < 2


@needs_translator
def test_exact_counts_are_the_same(old, tallyho):
    arguments = ["--exact", "-e", "instructions", "--", old.program("known_length")]
    assert old.stat(*arguments)[0]["value"] == tallyho.stat(*arguments)[0]["value"] > 0
