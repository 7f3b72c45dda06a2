"""A program's own seccomp rules know nothing of the translator's system calls."""

import signal

import pytest
import test_exact
from harness import SOURCE
from test_exact import build, exact

pytestmark = test_exact.pytestmark


@pytest.fixture(scope="module")
def sandboxed(tmp_path_factory):
    return build(SOURCE / "tests/exact/sandboxed.c", tmp_path_factory.mktemp("sandbox") / "program")


@pytest.mark.parametrize("way", ["strict", "ends", "writes", "maps"])
def test_a_sandboxed_program_runs_to_its_end(tallyho, sandboxed, way):
    assert exact(tallyho, "--", sandboxed, way)["status"] == "counted"
    if way != "strict":  # writing a call graph takes mmap
        assert tallyho("record", "--exact", "--", sandboxed, way).stdout == "done\n"


def test_a_program_that_is_killed_for_the_translators_call_has_no_count(tallyho, sandboxed):
    row = exact(tallyho, "--", sandboxed, "forks", status=128 + signal.SIGSYS)
    assert row["value"] is None and "seccomp" in row["reason"]
