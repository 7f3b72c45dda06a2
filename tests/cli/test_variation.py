"""When exact counts vary, the output names the source and the option that fixes it."""

import pytest
import test_exact
from harness import SOURCE
from test_exact import build

pytestmark = test_exact.pytestmark

WORDS = {"getrandom": "calls getrandom", "urandom": "/dev/urandom", "clock": "reads the clock",
         "pipe": "from a pipe", "unknown": "process ID"}
FIXES = {"getrandom": "--pin-random", "clock": "--pin clock"}


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    return build(SOURCE / "tests/exact/varying.c", tmp_path_factory.mktemp("varying") / "program")


def named_in(text):
    return [source for source, words in WORDS.items() if words in text]


@pytest.mark.parametrize("source", WORDS)
def test_repeated_runs_name_the_source_and_no_other(tallyho, program, source):
    command = "-r", 4, "-e", "instructions", "--", program, f"uses_{source}"
    [row] = tallyho.stat("--exact", *command)
    assert named_in(row["reason"]) == [source]
    if source in FIXES:
        assert FIXES[source] in row["reason"]
        [fixed] = tallyho.stat(*FIXES[source].split(), *command)
        assert fixed["min"] == fixed["max"] and "reason" not in fixed
