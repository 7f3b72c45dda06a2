"""Hot code in writable or shared memory never runs stale, and behaves as it does natively."""

import re
import struct
import subprocess

import pytest
from harness import SOURCE
from test_exact import build, exact, pytestmark  # noqa: F401

SKIPPED = 77
PROGRAM = SOURCE / "tests/exact/hot_generated.c"
CASES = [case for case in re.findall(r"CASE\((\w+)\)", PROGRAM.read_text())
         if case != "data_beside_code"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(PROGRAM, tmp_path_factory.mktemp("generated") / "generated")


@pytest.mark.parametrize("case", CASES)
def test_hot_code_changes_as_it_does_natively(tallyho, program, case):
    status = subprocess.run([program, case], timeout=60).returncode
    if status == SKIPPED:
        pytest.skip("asynchronous I/O is not allowed here")
    assert status == 0 and exact(tallyho, "--", program, case)["status"] == "counted"


@pytest.mark.parametrize("case", ["patches", "patch_across_pages", "patch_to_running_trace"])
def test_a_call_graph_and_a_simulation_count_the_same(tallyho, program, case):
    expected = exact(tallyho, "--", program, case)["value"]
    rows = tallyho.stat("--simulate", "-e", "instructions,cycles", "--", program, case)
    assert rows[0]["value"] == expected
    summary = tallyho("record", "--exact", "--", program, case).stderr
    assert f"instructions: {expected:,}," in summary


def test_writes_that_lift_the_protection_are_counted_once(tallyho, program):
    def counts(rounds):
        rows = tallyho.stat("--exact", "-e", "instructions,stores", "--", program,
                            "data_beside_code", input=struct.pack("l", rounds), text=False)
        return [row["value"] for row in rows]

    (instructions, stores), more = counts(10), counts(1000010)
    assert more == [instructions + 3000000, stores + 1000000]
