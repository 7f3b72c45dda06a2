"""Counting a process that is already running."""

import resource
import subprocess
from contextlib import contextmanager

import pytest
from harness import json_lines


@contextmanager
def running(tallyho, *arguments):
    """tests/programs/workers, once it is ready, and the number that it printed."""
    argv = [*tallyho.prefix, tallyho.program("workers"), *map(str, arguments)]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        yield process, int(process.stdout.readline())
    assert process.returncode == 0


def count_its_work(tallyho, process, *options):
    """Lets it go on once attached. Gives the rows, and the number that it printed when done."""
    relay = ["sh", "-c", 'echo; read number; echo "$number" > answer']
    argv = ["stat", "--json", *options, "--", *relay]
    streams = {"stdin": process.stdout, "stdout": process.stdin, "stderr": subprocess.PIPE}
    stat = tallyho.start(*argv, **streams)
    results = stat.communicate(timeout=120)[1]
    assert stat.returncode == 0, results
    return json_lines(results)[1:], int((tallyho.folder / "answer").read_text())


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_threads_that_start_later_are_counted(unprivileged, option):
    with running(unprivileged, "later", 1000, 2000) as (process, _):
        [row], _ = count_its_work(unprivileged, process, "-e", "faults", option, process.pid)
    assert 3000 <= row["value"] < 3100


def test_threads_that_start_later_have_rows(unprivileged):
    with running(unprivileged, "later", 1000, 2000, 3000) as (process, _):
        options = ["--per-thread", "-e", "faults", "-p", process.pid]
        (*threads, total), _ = count_its_work(unprivileged, process, *options)
    assert [row["name"] for row in threads] == ["workers", "1000", "2000", "3000"]
    assert all(0 <= row["value"] - int(row["name"]) < 50 for row in threads[1:])
    assert sum(row["value"] for row in threads) == total["value"]


@pytest.mark.parametrize("split", [[], ["--per-thread"]])
def test_threads_that_start_during_the_attach_count_once(tallyho, split):
    with running(tallyho, "breed", 900) as (process, address):
        options = [*split, "-e", f"mem:{address:#x}/8:w:u", "-p", process.pid]
        rows, threads = count_its_work(tallyho, process, *options)
    if rows[-1]["status"] == "unsupported":
        pytest.skip(rows[-1]["reason"])
    assert rows[-1]["value"] == threads and "reason" not in rows[-1]


def test_switches_are_true_without_root(unprivileged):
    with running(unprivileged, "later", 10, 10) as (process, _):
        options = ["-e", "cs", "-p", process.pid, "--", "sh", "-c", "echo; read done; sleep 0.1"]
        streams = {"stdin": process.stdout, "stdout": process.stdin, "stderr": subprocess.PIPE}
        results = unprivileged.start("stat", "--json", *options, **streams).communicate()[1]
    row = json_lines(results)[1]
    assert row["value"] >= 1 and row["source"] == "rusage"


@pytest.mark.parametrize("ending", ["exit", "signal"])
@pytest.mark.parametrize("option", ["-p", "-t"])
def test_it_ends_with_the_target_or_on_a_signal(tallyho, option, ending):
    with running(tallyho, "idle", 2) as (process, _):
        options = ["--json", "-I", "10", "-e", "task-clock", option, process.pid]
        stat = tallyho.start("stat", *options, stderr=subprocess.PIPE)
        stat.stderr.readline()
        process.stdin.close() if ending == "exit" else stat.terminate()
        total = json_lines(stat.stderr.read())[-1]
    assert stat.wait() == 0 and total["status"] == "counted" and "time" not in total


def test_thousands_of_threads_and_the_limit_on_files(tallyho):
    def limit(soft, hard):
        return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 8192:
        pytest.skip("the hard limit on open files is below 8192")
    with running(tallyho, "idle", 2000) as (process, _):
        options = ["-e", "task-clock,faults", "-p", process.pid, "--", "true"]
        rows = tallyho.stat("--per-thread", *options, preexec_fn=limit(1024, 8192))
        refused = tallyho("stat", *options, preexec_fn=limit(1024, 1024), status=125)
    assert len(rows) == 2 * 2002 and all(row["status"] == "counted" for row in rows)
    assert "ulimit -n" in refused.stderr


def test_threads_have_rows_where_ptrace_is_refused(unprivileged):
    with running(unprivileged, "later", 1000, 2000) as (process, _):
        # A task has one tracer, and the first `stat` is it.
        options = ["--json", "--per-thread", "-p", process.pid]
        tracer = unprivileged.start("stat", "-I", 500, *options, stderr=subprocess.PIPE)
        tracer.stderr.readline()
        rows, _ = count_its_work(unprivileged, process, "-e", "faults,cs", *options)
        tracer.terminate()
        tracer.communicate()
    faults, total = (row for row in rows if row["event"] == "faults")
    assert (faults["tid"], faults["name"]) == (process.pid, "workers")
    assert 3000 <= faults["value"] == total["value"] < 3100
    assert "with their creator" in total["reason"] and "tracing it already" in total["reason"]
    assert any(row["event"] == "cs" and row.get("tid") == process.pid for row in rows)


@pytest.mark.parametrize("split", [[], ["--per-thread"], ["--per-cpu"]])
def test_task_clock_from_another_events_time_is_the_kernels_own(unprivileged, split):
    with running(unprivileged, "later", 1000, 2000) as (process, _):
        # In braces it is opened; bare, it is the running time of the faults.
        options = [*split, "-e", "task-clock,faults,{task-clock,minor-faults}", "-p", process.pid]
        rows = count_its_work(unprivileged, process, *options)[0]
    borrowed, _, opened, _ = rows[-4:]
    assert borrowed["status"] == "counted" and "reason" not in borrowed
    assert opened["value"] > 0 and borrowed["value"] == pytest.approx(opened["value"], rel=0.5)
