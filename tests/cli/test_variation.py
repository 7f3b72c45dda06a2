"""When exact counts vary, the output names the source and the option that fixes it."""

import pytest
import test_exact
from harness import SOURCE, json_lines
from test_exact import build

pytestmark = test_exact.pytestmark

WORDS = {"getrandom": "calls getrandom", "urandom": "/dev/urandom", "clock": "reads the clock",
         "pipe": "from a pipe", "timer": "sets a timerfd", "unknown": "process ID"}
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


def test_a_comparison_names_the_source_and_explains_no_noise(tallyho, program):
    command = f"{program} uses_getrandom"
    [row] = json_lines(tallyho("compare", "--exact", "-r", 3, "--json", command, command).stdout)
    assert row["varies_with"] == ["getrandom"] and "functions" not in row
    text = tallyho("compare", "--exact", "-r", 3, "--markdown", "summary", command, command).stdout
    assert named_in(text) == named_in((tallyho.folder / "summary").read_text()) == ["getrandom"]
    assert "by function" not in text


def test_the_functions_add_up_to_the_difference_of_the_medians(tallyho, program):
    commands = "true", f"{program} uses_getrandom"
    [row] = json_lines(tallyho("compare", "--exact", "-r", 11, "--json", *commands).stdout)
    for table in row["functions"], row["paths"]:
        assert sum(line["change"] for line in table) == row["b"] - row["a"]
