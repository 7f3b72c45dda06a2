"""Counting a launched command: its numbers, its surroundings and its exit status."""

import csv
import os
import pty
import re
import shutil
import signal
import statistics
import subprocess
import sys

import pytest
from harness import json_lines, need

SPLIT_FIELDS = {"pid", "tid", "cpu", "time"}
OVERHEAD = 400  # faults that starting a program takes, at most


def totals(rows):
    return {row["event"]: row for row in rows if not SPLIT_FIELDS & row.keys()}


def values(rows, event, field):
    return [row["value"] for row in rows if row["event"] == event and field in row]


def test_threads_and_children_are_counted(tallyho):
    workers = tallyho.program("workers")
    script = f"{workers} touch 3000 2000; {workers} touch 5000; true"
    [faults] = tallyho.stat("-e", "page-faults", "--", "sh", "-c", script)
    assert (faults["status"], faults["source"]) == ("counted", "software")
    assert 10000 <= faults["value"] < 10000 + 3 * OVERHEAD


def test_a_real_program_does_its_job(tallyho, folder):
    (folder / "data").write_bytes(bytes(range(256)) * 4000)
    result = tallyho("stat", "--", need("xz"), "-k", "data")
    assert (folder / "data.xz").exists() and result.stdout == ""
    assert "task-clock" in result.stderr and "\033" not in result.stderr


def test_every_row_has_a_value_or_a_reason(unprivileged):
    for row in unprivileged.stat("--", "true"):
        assert row["source"] and (row["status"] == "counted" or row["reason"])
        assert (row["value"] is not None) == (row["status"] in ("counted", "estimated"))


def test_switches_are_true_without_root(unprivileged):
    script = "sleep .01; sleep .01; sleep .01"
    rows = totals(unprivileged.stat("-e", "cs,migrations,faults", "--", "sh", "-c", script))
    assert rows["cs"]["value"] >= 6 and rows["cs"]["source"] == "rusage"
    assert rows["migrations"]["status"] == "denied"
    assert "user mode only" in rows["faults"]["reason"]


@pytest.mark.parametrize("event", ["cs:u", "task-clock:u"])
def test_a_mode_that_the_kernel_would_ignore_gives_no_value(tallyho, event):
    [row] = tallyho.stat("-e", event, "--", "sleep", "0.01")
    assert row["value"] is None and row["reason"]


def test_a_setuid_program_is_not_zero(unprivileged):
    if not os.stat(need("mount")).st_mode & 0o4000:
        pytest.skip("mount is not setuid")
    every, user = unprivileged.stat("-e", "faults,faults:u", "--", "mount", "--version")
    assert every["value"] > 20 and every["source"] == "rusage"
    assert user["status"] == "not-counted" and "setuid" in user["reason"]


@pytest.mark.parametrize("options", [[], ["--per-process"]])
def test_a_descendant_that_loses_its_counters_is_flagged(unprivileged, folder, options):
    shutil.copy(need("sh"), folder / "unreadable")
    (folder / "unreadable").chmod(0o111)
    loop = "-c 'i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done'"
    # Unsplit, the loss must pass an allowance that grows with the switches, up to half of the time.
    script = f"sh {loop}; " + f"./unreadable {loop}; " * (1 if options else 4) + f"sh {loop}"
    total = unprivileged.stat("-e", "page-faults", *options, "--", "sh", "-c", script)[-1]
    assert total["status"] == "counted" and "drops the counters" in total["reason"]


@pytest.mark.parametrize("user", ["tallyho", "unprivileged"])
def test_intervals_add_up_and_sleep_counts_zero(request, user):
    tallyho = request.getfixturevalue(user)
    script = f"{tallyho.program('workers')} touch 2000; exec sleep 0.5"
    rows = tallyho.stat("-I", "20", "-e", "faults,task-clock,cs", "--", "sh", "-c", script)
    for event, total in totals(rows).items():
        assert sum(values(rows, event, "time")) == total["value"] > 0
        assert 0 in values(rows, event, "time")
    times = [row["time"] for row in rows if row["event"] == "cs" and "time" in row]
    # At most one interval ends in each step of the grid, and then the last one.
    steps = [int(time * 50 + 1e-6) for time in times[:-1]]
    assert steps == sorted(set(steps))


@pytest.mark.parametrize("user", ["tallyho", "unprivileged"])
def test_each_thread_has_a_row(request, user):
    tallyho = request.getfixturevalue(user)
    command = [tallyho.program("workers"), "touch", 1000, 2000, 3000]
    rows = tallyho.stat("--per-thread", "-e", "faults,cs", "--", *command)
    by_name = {row["name"]: row["value"] for row in rows if "tid" in row and row["event"] != "cs"}
    assert by_name.keys() == {"workers", "1000", "2000", "3000"}
    assert all(0 <= by_name[str(pages)] - pages < 50 for pages in (1000, 2000, 3000))
    for event, total in totals(rows).items():
        assert sum(values(rows, event, "tid")) == total["value"] > 0


@pytest.mark.parametrize("split,field", [("--per-process", "pid"), ("--per-cpu", "cpu")])
def test_parts_and_their_intervals_add_up(tallyho, split, field):
    workers = tallyho.program("workers")
    script = f"{workers} touch 1000 1000 & {workers} touch 3000; wait"
    rows = tallyho.stat(split, "-I", "2", "-e", "faults", "--", "sh", "-c", script)
    total = totals(rows)["faults"]["value"]
    parts = [row for row in rows if field in row]
    assert sum(row["value"] for row in parts if "time" in row) == total >= 5000
    assert sum(row["value"] for row in parts if "time" not in row) == total
    assert len({row[field] for row in parts}) == (3 if field == "pid" else os.cpu_count())


def test_following_leaves_signals_and_exec_alone(tallyho):
    program = """if True:
        import os, signal, threading
        signal.signal(signal.SIGUSR1, lambda *_: print("handled", flush=True))
        os.kill(os.getpid(), signal.SIGUSR1)
        if not (child := os.fork()):
            os.kill(os.getpid(), signal.SIGSTOP)
            os._exit(0)
        print(os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]), flush=True)
        os.kill(child, signal.SIGCONT)
        os.waitpid(child, 0)
        threading.Thread(target=os.execvp, args=("sh", ["sh", "-c", "exit 7"])).start()
    """
    result = tallyho("stat", "--per-thread", "--", sys.executable, "-c", program, status=7)
    assert result.stdout == "handled\nTrue\n"


def test_repeats_give_the_mean_and_the_first_failure(tallyho, folder):
    pages = [126, 225, 524, 1024, 1725]
    (folder / "plan").write_text("".join(f"{count}\n" for count in pages))
    # The shell shares its input from run to run.
    script = f"read n; {tallyho.program('workers')} touch $n; [ $n != 524 ] || exit 3"
    with open(folder / "plan") as plan:
        [row] = tallyho.stat("-r", 5, "-e", "faults", "--", "sh", "-c", script,
                             status=3, stdin=plan)
    assert row["n"] == 5
    assert row["value"] - row["min"] == pytest.approx(statistics.mean(pages) - 126, abs=30)
    assert row["max"] - row["min"] == pytest.approx(1725 - 126, abs=30)
    assert row["stddev"] == pytest.approx(statistics.stdev(pages), abs=30)


@pytest.mark.parametrize(
    "arguments,status,cause",
    [
        (["sh", "-c", "exit 42"], 42, ""),
        (["sh", "-c", "kill -KILL $$"], 137, ""),
        (["no-such-program"], 127, "cannot run no-such-program"),
        (["-r", "2", "no-such-program"], 127, "cannot run no-such-program"),
        (["/dev/null"], 126, "Permission denied"),
        (["-o", "/dev/full", "true"], 125, "No space left"),
        (["-o", "/dev/full", "-I", "1", "sleep", "0.05"], 125, "No space left"),
        (["-o", "/dev/full", "-r", "2", "false"], 125, "No space left"),
        (["-o", "no/such/folder", "true"], 125, "no/such/folder"),
        (["-e", "cycels", "true"], 125, "cycles"),
        (["--per-tread", "true"], 125, "--per-thread"),
        (["-I", "1.5", "true"], 125, "whole number"),
        (["--json", "--csv", "true"], 125, "one of"),
        (["-p", "4194305"], 125, "no process"),
        ([], 125, "nothing to measure"),
    ],
)
def test_exit_status(tallyho, arguments, status, cause):
    assert cause in tallyho("stat", *arguments, status=status).stderr


@pytest.mark.parametrize("options", [[], ["-I", 60_000]])
def test_an_earlier_result_outlives_a_run_that_fails_to_start(tallyho, folder, options):
    (folder / "old").write_text("earlier" * 1000)
    for name in ("old", "new"):
        tallyho("stat", *options, "-o", name, "no-such-program", status=127)
    assert (folder / "old").read_text() == "earlier" * 1000 and not (folder / "new").exists()
    tallyho("stat", *options, "-o", "old", "true")
    assert "earlier" not in (folder / "old").read_text()


def test_a_reader_who_comes_before_the_first_interval_gets_it(tallyho, folder):
    for event in "page-faults", "task-clock":  # into a new file, and then over it
        options = ["-e", event, "-I", 60_000, "-o", "log", "sh", "-c", "echo; read line"]
        with tallyho.start("stat", *options, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
            run.stdout.readline()
            with open(folder / "log") as reader:
                run.communicate("\n")
                assert event in reader.read()


def test_a_descriptor_that_appends_keeps_what_its_file_held(tallyho, folder):
    (folder / "log").write_text("earlier\n")
    with open(folder / "log", "a") as log:
        tallyho("stat", "-o", f"/dev/fd/{log.fileno()}", "true", pass_fds=[log.fileno()])
    assert re.match("earlier\n.*task-clock", (folder / "log").read_text(), re.DOTALL)


def test_root_of_a_user_namespace_can_name_its_descriptors(unprivileged):
    unprivileged.prefix += [need("unshare"), "--map-root-user"]
    if unprivileged("--version", status=None).returncode:
        pytest.skip("user namespaces are denied")
    for path in "/dev/stdout", "/dev/fd/1":
        assert "task-clock" in unprivileged("stat", "-o", path, "true").stdout


def test_results_share_a_stream_with_the_command(tallyho, folder):
    with open(folder / "out", "w") as out:
        tallyho.start("stat", "-o", "/dev/stdout", "echo", "first", stdout=out).wait()
    assert (folder / "out").read_text().startswith("first\n")


def test_a_closed_pipe_is_our_failure(tallyho):
    reader, writer = os.pipe()
    os.close(reader)
    assert tallyho.start("stat", "true", stderr=writer).wait() == 125


@pytest.mark.parametrize("leaving_the_group", [[], ["setsid"]])
def test_ctrl_c_still_prints_results_in_colour(tallyho, leaving_the_group):
    command = ["sh", "-c", "echo ready; exec sleep 60"]
    pid, terminal = pty.fork()
    if not pid:
        argv = tallyho.argv("stat", "--", *leaving_the_group, *command)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execve(argv[0], argv, {"TERM": "xterm", "PATH": os.environ["PATH"]})
    shown = os.read(terminal, 100)
    os.write(terminal, b"\3")
    status = os.waitpid(pid, 0)[1]
    with pytest.raises(OSError):
        while True:
            shown += os.read(terminal, 4096)
    assert os.waitstatus_to_exitcode(status) == 130
    assert b"task-clock" in shown and b"\033[1m" in shown


def test_sigterm_reaches_the_command(tallyho):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = tallyho.start("stat", "--", "sh", "-c", "echo; exec sleep 60", **pipes)
    process.stdout.readline()
    process.terminate()
    assert "task-clock" in process.communicate()[1] and process.returncode == 143


def test_names_stay_text(tallyho, folder):
    name = '=a,"b\033[2J\n'
    (folder / name).symlink_to(need("true"))
    command = ["--per-thread", "-e", "faults", "--", f"./{name}"]
    assert tallyho.stat(*command)[0]["name"] == name
    lines = tallyho("stat", "--csv", *command).stderr.splitlines(keepends=True)
    assert next(csv.DictReader(lines))["name"] == "'" + name
    assert "\033" not in tallyho("stat", *command).stderr


def test_csv_and_json_have_the_same_fields(tallyho):
    command = ["-r", 2, "-e", "task-clock,faults,cs:u", "--", "true"]
    header, *rows = json_lines(tallyho("stat", "--json", *command).stderr)
    assert (header["version"], header["command"]) == (1, ["true"]) and "event" not in header
    table = list(csv.DictReader(tallyho("stat", "--csv", *command).stderr.splitlines()))
    for row, cells in zip(rows, table, strict=True):
        filled = {field for field, value in row.items() if value not in (None, "")}
        assert filled == {field for field, cell in cells.items() if cell}


@pytest.mark.parametrize("options", [[], ["-r", "2"], ["-I", "5000"]])
def test_columns_are_perfs(tallyho, options):
    command = ["stat", "-x", ";", *options, "-e", "task-clock,page-faults", "--", "sleep", "0.1"]
    perf = subprocess.run([need("perf"), *command], capture_output=True, text=True)
    if perf.returncode or not perf.stderr:  # with -I it can miss a command's end
        pytest.skip(f"perf does not work here: {perf.stderr}")

    def shape(text):
        lines = [line.replace(":u", "").split(";")[:-2] for line in text.splitlines()]
        return [[re.sub(r"[ \d]", "", cell) for cell in line] for line in lines]

    assert shape(tallyho(*command).stderr) == shape(perf.stderr)[:2]


def test_an_interrupted_run_stays_out_of_the_mean(tallyho, folder):
    script = "[ -e again ] && { echo; exec sleep 60; }; touch again"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    options = ["-r", 5, "--json", "-o", "counts", "-e", "faults"]
    process = tallyho.start("stat", *options, "--", "sh", "-c", script, **pipes)
    process.stdout.readline()
    process.terminate()
    assert "run 2 was interrupted, and is left out" in process.communicate()[1]
    assert json_lines((folder / "counts").read_text())[1]["n"] == 1


@pytest.mark.parametrize("closed", [[2], [0, 1, 2]])
def test_closed_streams_stay_closed_and_out_of_the_results(tallyho, closed):
    def close():
        for stream in closed:
            os.close(stream)

    command = ["sh", "-c", "[ -e /proc/$$/fd/2 ] || exit 3"]
    [row] = tallyho.stat("-r", 2, "-e", "faults", "--", *command, status=3, preexec_fn=close)
    assert row["n"] == 2


def test_rusage_says_when_it_leaves_out_a_child(unprivileged):
    work = f"{unprivileged.program('workers')} touch 5000"
    options = ["-e", "cs,faults", "--", "sh", "-c"]
    assert "reason" not in unprivileged.stat(*options, work)[0]
    orphaned = f"mkfifo pipe; (sh -c '{work}; echo > pipe; exec sleep 0' &); read line < pipe"
    assert "did not wait for" in unprivileged.stat(*options, orphaned)[0]["reason"]
