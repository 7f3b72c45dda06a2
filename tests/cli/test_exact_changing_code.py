"""Counts stay exact, and no stale code runs, when code changes and the code cache is flushed."""

import json
import struct
import subprocess

import pytest
from harness import BUILD, SOURCE, json_lines
from test_exact import build, exact, pytestmark  # noqa: F401

SKIPPED = 77
SPIN_ROUNDS = 20000


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    library = f"-I{SOURCE}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD},-z,now", "-ltallyho"
    path = tmp_path_factory.mktemp("changing") / "changing"
    return build(SOURCE / "tests/exact/changing.c", path, *library)


def alone(command, program, rounds, *options):
    rounds = struct.pack("l", rounds)
    return command(*options, "--", program, "flushes_alone", input=rounds, text=False)


def test_flushes_change_no_total_and_no_region(tallyho, program):
    def counts(rounds):
        rows = alone(tallyho.stat, program, rounds, "--exact", "-e", "instructions")
        return {row.get("region"): row["value"] for row in rows}

    # Only the last is enough for a flush.
    first, second, last = counts(100000), counts(200000), counts(900000)
    for region in None, "rewriting":
        assert last[region] - first[region] == 8 * (second[region] - first[region]) > 0


def test_flushes_change_no_benchmark(tallyho, program):
    def count(rounds):
        (tallyho.folder / "rounds").write_bytes(struct.pack("l", rounds))
        result = tallyho("compare", "--exact", "--json", "-r", 1, "-w", 0, "--input", "rounds",
                         f"{program} flushes_alone")
        [row] = [row for row in json_lines(result.stdout) if "benchmark" in row]
        return row["median"]

    first, second, last = count(100000), count(101000), count(600000)
    assert last - first == 500 * (second - first) > 0


def test_flushes_change_no_profile(tallyho, program):
    def total(rounds):
        summary = alone(tallyho, program, rounds, "record", "--exact").stderr.decode()
        return int(summary.split("instructions: ")[1].split()[0].replace(",", ""))

    first, second, last = total(100000), total(101000), total(600000)
    assert last - first == 500 * (second - first) > 0


def test_a_flushed_thread_keeps_its_instructions_when_others_start_later(tallyho, program):
    command = "sh", "-c", f"{program} flushes_alone; /bin/true"
    summary = tallyho("record", "--exact", *command, input=struct.pack("l", 600000), text=False)
    by_path, by_instruction = (
        json.loads(tallyho("report", "--json", *options).stdout)["events"][0]["period"]
        for options in ([], ["--inline"]))
    assert by_path == by_instruction
    assert f"instructions: {by_path:,}, recorded" in summary.stderr.decode()


def test_flushes_leave_each_threads_own_count_exact(tallyho, program):
    options = "--exact", "-e", "instructions", "--per-thread"
    *threads, total = tallyho.stat(*options, "--", program, "flushes_in_a_crowd")
    assert len({row["tid"] for row in threads}) == len(threads)
    assert sum(row["value"] for row in threads) == total["value"]


def test_flushes_among_threads_forks_and_signals_change_no_total(tallyho, folder, program):
    options = "--exact", "-e", "conditional-branches", "--function", "spin"
    command = "--", program, "flushes_in_a_crowd"
    expected = int(tallyho("stat", "--json", "-o", "counts", *options, *command).stdout)
    assert json_lines((folder / "counts").read_text())[-1]["value"] == expected
    recorded = tallyho("record", "--exact", *command)
    rows = tallyho("report", "--format", "folded").stdout.splitlines()
    in_spin = sum(int(row.split()[-1]) for row in rows if row.split()[0].split(";")[-1] == "spin")
    rounds = int(recorded.stdout)
    assert in_spin == 2 * rounds + rounds // SPIN_ROUNDS
    total = int(recorded.stderr.split("instructions: ")[1].split()[0].replace(",", ""))
    assert sum(int(row.split()[-1]) for row in rows) == total


@pytest.mark.parametrize(
    "case",
    [
        "flips",
        "flips_beside_a_thread",
        "flips_keep_translations",
        "protection_partly_fails",
        "patch_reaches_another_thread",
        "code_from_userfaultfd",
    ],
)
def test_changed_code_runs_as_it_does_natively(tallyho, program, case):
    status = subprocess.run([program, case], timeout=60).returncode
    if status == SKIPPED:
        pytest.skip("userfaultfd is not allowed here")
    assert status == 0 and exact(tallyho, "--", program, case)["status"] == "counted"
