"""The commands that Tallyho starts get what they would get from a shell."""

import subprocess

import pytest
from harness import json_lines, need, need_translator

# All that a process inherits and can read, but for the variable that is documented.
DESCRIBE = """#!/bin/sh
{
    cat /proc/self/timerslack_ns /proc/self/limits /proc/self/personality /proc/self/oom_score_adj
    grep -E '^(se.slice|policy|prio) ' /proc/self/sched
    grep -E '^(Umask|Sig(Blk|Ign)|Cpus_allowed|NoNewPrivs|THP_enabled)' /proc/self/status
    ls /proc/self/fd
    env | grep -vE '^(TALLYHO_REGIONS|_)=' | sort
} >"$1" 2>/dev/null
exit 0
"""
AROUND = ["--pre", "./describe pre", "--post", "./describe post"]


@pytest.mark.parametrize("words", [
    ["stat", "-I", "10", *AROUND, "--", "./describe", "measured"],
    ["stat", "-r", "2", "-e", "faults,PAPI_TOT_INS", *AROUND, "--", "./describe", "measured"],
    ["stat", "-I", "10", "--per-thread", *AROUND, "--", "./describe", "measured"],
    ["record", "--", "./describe", "measured"],
    ["compare", "-r", "2", "--setup", "./describe pre", "--prepare", "./describe post",
     "./describe measured", "true"],
])
def test_nothing_that_tallyho_changes_for_itself_is_inherited(tallyho, folder, words):
    (folder / "describe").write_text(DESCRIBE)
    (folder / "describe").chmod(0o755)
    subprocess.run(["./describe", "alone"], cwd=folder, check=True)
    tallyho(*words)
    for name in ["measured"] if words[0] == "record" else ["pre", "measured", "post"]:
        assert (folder / name).read_text() == (folder / "alone").read_text(), name


@pytest.mark.parametrize("command", [
    ":", "cd /", "exit 0", "ulimit -s", "exec true", "command true", "eval true", ". /dev/null",
    "umask 22", "'cd' /", "\ttype ls", "export A", "set -e", "wait"])
def test_compare_runs_the_shells_builtins(tallyho, command):
    tallyho("compare", "-r", "1", "-w", "0", command, "true")


def test_compare_sees_the_work_that_grep_would_skip_for_dev_null(tallyho, folder):
    need_translator()
    need("grep")
    (folder / "small").write_text("match\n" * 10_000)
    (folder / "large").write_text("match\n" * 100_000)
    result = tallyho("compare", "--exact", "--json", "--fail-above", "1", "grep match small",
                     "grep match large", status=1)
    assert json_lines(result.stdout)[-1]["ratio"] > 5


def test_a_baseline_and_its_rival_both_have_a_shell_or_neither(tallyho):
    need_translator()
    tallyho("compare", "--exact", "--save", "with", "${NOTHING}/bin/true")
    result = tallyho("compare", "--json", "--baseline", "with", "/bin/true")
    assert json_lines(result.stdout)[-1]["ratio"] > 0.95
    tallyho("compare", "--exact", "--save", "without", "/bin/true")
    assert "shell" in tallyho("compare", "--baseline", "without", "/bin/tru?", status=2).stderr
