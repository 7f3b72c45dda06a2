"""The options that compare shares with hyperfine: names, parameters, input, hooks and CSV."""

import csv
import io
import itertools
import os
import random

import pytest
from harness import json_lines, needs_translator

ONCE = ["-r", 1, "-w", 0]
AWKWARD = ["it's", '"', "$(touch ran)", "`touch ran`", ";touch ran", "*", "~", "a\\", "x\ny", "#",
           "{other}", "$HOME", ">ran", "a,b", "é|&"]


def csv_rows(tallyho, *arguments):
    return list(csv.DictReader(io.StringIO(tallyho("compare", "--csv", *arguments).stdout)))


def names(tallyho, *arguments):
    return [row["command"] for row in csv_rows(tallyho, *ONCE, *arguments)[::3]]


def as_list(values):
    return ",".join(value.replace("\\", "\\\\").replace(",", "\\,") for value in values)


def test_a_single_command_is_summarised(tallyho, folder):
    (folder / "pages").write_text("")
    grows = ["--prepare", "echo >> pages",
             f"{tallyho.program('workers')} touch $(wc -l < pages)000"]
    shown = tallyho("compare", "-j", "-e", "faults", "-r", 3, "-w", 0, "--markdown", "md", *grows)
    row = json_lines(shown.stdout)[0]
    assert row["n"] == 3 and "verdict" not in row
    assert row["median"] - row["min"] == pytest.approx(1000, abs=100)
    assert row["max"] - row["mean"] == pytest.approx(1000, abs=100)
    assert row["stddev"] == pytest.approx(1000, abs=100)
    assert f"| <code>faults</code> | {row['median']:,} |" in (folder / "md").read_text()
    text = tallyho("compare", "-r", 2, "true").stdout
    assert "median" in text and "duration_time" in text and "verdict" not in text


@pytest.mark.parametrize("arguments,expected", [
    (["-n", "old", "true", "true 2"], ["old", "true 2"]),
    (["-L", "a", "1,2", "-L", "b", "x,", "true {a}{b}"],
     ["true 1x", "true 2x", "true 1", "true 2"]),
    (["-L", "n", "1,2", "true {n}", "true"], ["true 1", "true (n = 1)", "true 2", "true (n = 2)"]),
    (["-L", "n", "1,2", "-n", "size {n}", "true {n}"], ["size 1", "size 2"]),
    (["-L", "n", "1,2", "-n", "small", "-n", "large", "true {n}"], ["small", "large"]),
    (["-L", "n", "1,2", "-n", "a", "-n", "b{n}", "true {n}", "true {n}"],
     ["a (n = 1)", "b1", "a (n = 2)", "b2"]),
    (["true {n}", "-P", "n", "-1", "1"], ["true -1", "true 0", "true 1"]),
    (["-P", "n", "0.1", "0.35", "-D", "0.1", "true {n}"], ["true 0.1", "true 0.2", "true 0.3"]),
    (["-P", "n", "0.1", "0.3", "-D", "0.1", "true {n}"], ["true 0.1", "true 0.2", "true 0.3"]),
    (["--parameter-scan", "n", "1", "8", "-D", "3", "true {n}"], ["true 1", "true 4", "true 7"]),
])
def test_names_and_parameters(tallyho, arguments, expected):
    assert names(tallyho, *arguments) == expected


def test_labels_go_on_after_z(tallyho):
    text = tallyho("compare", *ONCE, "-P", "n", 1, 28, "true {n}").stdout
    assert " Z  true 26\nAA  true 27\nAB  true 28\n" in text


def test_json_has_the_name_and_the_parameters(tallyho):
    shown = tallyho("compare", "-j", *ONCE, "-L", "n", "1,2", "-n", "size {n}", "true {n}").stdout
    row = json_lines(shown)[0]
    assert (row["command"], row["name"], row["parameters"]) == ("true 2", "size 2", {"n": "2"})


@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_a_value_acts_as_a_shell_variable_would(tallyho, folder, quote):
    mix = random.Random(1)
    values = AWKWARD + ["-O2 -g"] + ["".join(mix.sample(AWKWARD, 3)) for _ in range(20)]
    tallyho("compare", *ONCE, "-L", "v", as_list(values), "-L", "other", "no",
            f": {{other}} \"'\" '\"' \\'; printf '%s\\0' {quote}{{v}}{quote} >> seen")
    words = values if quote else [word for value in values for word in value.split(" ")]
    assert sorted((folder / "seen").read_text().split("\0")[:-1]) == sorted(words)
    assert not (folder / "ran").exists()


def test_numbers_may_stand_in_shell_arithmetic(tallyho, folder):
    tallyho("compare", *ONCE, "-P", "n", 1, 3, "echo $((1 << {n})) >> seen")
    assert sorted((folder / "seen").read_text().split()) == ["2", "4", "8"]


@pytest.mark.parametrize("arguments,cause", [
    (["-L", "n", "1,2", "true"], "no command has {n}"),
    (["true", "-L", "n"], "VALUES is missing"),
    (["-L", "n", "1", "-P", "n", "1", "2", "true {n}"], "given twice"),
    (["-L", "{n}", "1", "true {n}"], "without braces"),
    (["-L", "n", "a;b", "echo \"$(echo {n})\""], "cannot be quoted"),
    (["-P", "n", "1", "x", "true {n}"], "not 'x'"),
    (["-P", "n", "2", "1", "true {n}"], "must go upwards"),
    (["-P", "n", "1", "2", "-D", "0", "true {n}"], "must go upwards"),
    (["-P", "n", "0.1", "0.5", "true {n}"], "needs --parameter-step-size"),
    (["-P", "n", "1", "1" + "0" * 20, "true {n}"], "15 digits"),
    (["-P", "n", "1", "1000000000", "true {n}"], "more than 500 values"),
    (["-P", "n", "1", "30", "-P", "m", "1", "30", "true {n} {m}"], "more than 500 commands"),
    (["-D", "2", "true"], "no effect"),
    (["-n", "a", "-n", "b", "true"], "2 names for 1 command"),
    (["-p", ":", "-p", ":", "true", "true", "true"], "--prepare once, or once for each"),
    (["--input", "absent", "cat"], "cannot open the input absent"),
    (["--input", ".", "cat"], "is a folder"),
    (["--json", "--csv", "true"], "--json or --csv"),
    (["--fail-above", "1", "true"], "something to compare with"),
    (["true", "true", "--fail-above"], "--fail-above needs an argument"),
    (["--fail-above", "-5", "true", "true"], "'-5' is not a number of 0 or more"),
    (["-i", "no-such-program"], "cannot run no-such-program"),
    (["-i", "--prepare", "false", "true"], "'false' exited with status 1"),
    (["-N", "true"], "shell syntax"),
])
def test_what_is_refused(tallyho, arguments, cause):
    assert cause in tallyho("compare", *arguments, status=2).stderr


def test_every_run_reads_the_whole_input(tallyho, folder):
    for name in "a b;", "c":
        (folder / name).write_text(f"from {name}\n")
    tallyho("compare", "-r", 2, "-L", "f", "a b;,c", "--input", "{f}", "cat >> seen")
    assert sorted((folder / "seen").read_text().splitlines()) == ["from a b;"] * 3 + ["from c"] * 3
    os.mkfifo(folder / "pipe")
    assert "is a pipe" in tallyho("compare", "--input", "pipe", "cat", status=2).stderr


def test_a_baseline_knows_its_name_and_that_it_had_input(tallyho, folder):
    (folder / "data").write_text("text")
    tallyho("compare", *ONCE, "-n", "before", "--input", "data", "--save", "base", "cat")
    assert "--input is 'data'" in tallyho("compare", "--baseline", "base", "cat", status=2).stderr
    assert names(tallyho, "--baseline", "base", "--input", "data", "cat") == ["before", "cat"]


def test_hooks_surround_the_runs(tallyho, folder):
    hooks = ["-s", "printf S >> log", "-p", "printf 1 >> log", "-p", "printf 2 >> log",
             "--conclude", "printf . >> log", "-c", "printf C >> log"]
    tallyho("compare", "-r", 2, *hooks, "printf a >> log", "printf b >> log")
    log = (folder / "log").read_text()
    assert log[0] + log[-1] == "SC"
    assert sorted(log[1:-1].split(".")) == ["", "1a", "1a", "1a", "2b", "2b", "2b"]


def test_each_run_finds_its_own_setup_in_place(tallyho, folder):
    tallyho("compare", "-r", 10, "-L", "v", "a,b,c", "--setup", "mkdir {v}; echo +{v} >> log",
            "--cleanup", "rmdir {v}; echo -{v} >> log", "test \"$(echo ?)\" = {v}")
    log = (folder / "log").read_text().split()
    assert [line.replace("+", "-") for line in log[::2]] == log[1::2]
    assert all(len(list(same)) == 1 for _, same in itertools.groupby(log[::2]))


def test_cleanup_follows_a_failure_and_its_own_failure_loses_nothing(tallyho, folder):
    failed = tallyho("compare", "--cleanup", "touch clean; exit 4", "exit 3", status=2)
    assert "status 3" in failed.stderr and (folder / "clean").exists()
    failed = tallyho("compare", *ONCE, "--cleanup", "exit 4", "true", status=2)
    assert "status 4" in failed.stderr and "task-clock" in failed.stdout


def test_ignored_failures_are_measured_and_reported(tallyho, folder):
    shown = tallyho("compare", "-i", "-r", 3, "--export-markdown", "md", "--export-csv", "csv",
                    ":", "exit 3").stdout
    assert " B failed in 3 runs, the last time with status 3." in shown and "A failed" not in shown
    assert "<code>exit 3</code> failed in 3 runs" in (folder / "md").read_text()
    rows = list(csv.DictReader((folder / "csv").open()))
    assert [(row["n"], row["failed_runs"]) for row in rows[::3]] == [("3", "0"), ("3", "3")]


@needs_translator
def test_the_functions_of_a_failing_command_add_up_to_its_change(tallyho):
    [row] = json_lines(tallyho("compare", "-j", "-i", "--exact", "true", "false").stdout)
    assert row["failed_runs"] == row["n"]
    assert sum(each["change"] for each in row.get("functions", [])) == row["b"] - row["a"]


def test_csv_agrees_with_json(tallyho, folder):
    shown = tallyho("compare", "-j", "-e", "faults", "-r", 8, "--export-csv", "out.csv", "-L",
                    "pages", "1000,2000", f"{tallyho.program('workers')} touch {{pages}}").stdout
    row = json_lines(shown)[0]
    a, b = (each for each in csv.DictReader((folder / "out.csv").open())
            if each["event"] == "faults")
    assert (float(a["median"]), float(b["median"])) == (row["a"], row["b"])
    assert [float(b[key]) for key in ("ratio", "low", "high")] == [row["ratio"], row["low"],
                                                                   row["high"]]
    assert (a["verdict"], b["verdict"], b["parameter_pages"]) == ("", "worse", "2000")


def test_names_and_values_stay_text(tallyho, folder):
    name = '=1+1,"<b>|`@x`\n# y\x1b[2J'
    arguments = [*ONCE, "-n", name, "-n", "two", "-L", "v", "@SUM(1),-2", "true {v}"]
    rows = csv_rows(tallyho, "--markdown", "md", *arguments)
    assert [(row["command"], row["parameter_v"]) for row in rows[::3]] == [
        ("'" + name, "'@SUM(1)"), ("two", "-2")]
    summary = (folder / "md").read_text()
    assert not any(markup in summary for markup in ("<b>", "`", "@", "\n# y", "\x1b"))
    assert "\x1b" not in tallyho("compare", *arguments).stdout


@pytest.mark.parametrize("option, value", [("--warmup", "0.5"), ("--warmup", "2%"),
                                           ("--time", "5%")])
def test_a_count_is_whole_and_a_time_is_no_percentage(tallyho, option, value):
    assert f"'{value}' is not a" in tallyho("compare", option, value, "true", status=2).stderr
