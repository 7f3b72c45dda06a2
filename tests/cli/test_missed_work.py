"""Work that a count or a recording misses: background jobs, and programs that lose their events."""

import errno
import os
import re
import shutil
import subprocess
import time

import pytest
from harness import BUILD, SOURCE, json_lines, need, need_events, need_translator, run

# It works only once it is told to, and uses only builtins, so that it never calls exec.
# The shell opens its file, which a late job would create while the folder is being removed.
JOB = "exec 4>>finished; (read line <go; echo out; echo err >&2; echo done >&4) &"
DETACHED = f"exec >/dev/null 2>&1; {JOB}"


def need_translator_for(words):
    if "--exact" in words:
        need_translator()


@pytest.fixture
def job(folder):
    """Lets the background jobs go on after the test, and checks that they can."""
    os.mkfifo(folder / "go")
    yield
    go = os.open(folder / "go", os.O_RDWR)
    os.write(go, b"\n" * 100)
    deadline = time.monotonic() + 60
    while not (folder / "finished").read_text() and time.monotonic() < deadline:
        time.sleep(0.01)
    os.close(go)
    assert (folder / "finished").read_text().startswith("done\n")


@pytest.mark.parametrize("options", [
    ["-e", "faults,task-clock,user_time,max-rss"], ["-e", "faults", "-r", "2"], ["-e", "user_time"],
    ["-e", "faults", "--per-thread"], ["--exact"], ["--exact", "--per-process"]])
def test_every_count_says_that_it_misses_a_background_job(tallyho, job, options):
    need_translator_for(options)
    rows = tallyho.stat(*options, "--", "sh", "-c", DETACHED)
    assert rows and all("background" in row["reason"] for row in rows)


def test_perfs_columns_come_with_a_warning(tallyho, job):
    assert "background" in tallyho("stat", "-x,", "-o", "out", "--", "sh", "-c", DETACHED).stderr


@pytest.mark.parametrize("options", [[], ["--exact"], ["--block"]])
def test_a_recording_says_that_it_misses_a_background_job(tallyho, job, options):
    need_translator_for(options)
    assert "background" in tallyho("record", *options, "--", "sh", "-c", DETACHED).stderr
    report = tallyho("report")
    assert "background" in report.stdout + report.stderr


@pytest.mark.parametrize("options", [[], ["--exact"], ["-e", "duration_time"]])
def test_no_gate_passes_and_no_baseline_is_saved_on_a_partial_count(tallyho, job, options):
    need_translator_for(options)
    compare = ["compare", "-r", 1, "-w", 0, *options]
    assert "background" in tallyho(*compare, "--fail-above", 1, ":", JOB, status=2).stderr
    assert "background" in tallyho(*compare, "--save", "base", JOB, status=2).stderr
    assert not (tallyho.folder / "base").exists()
    assert "background" in tallyho(*compare, ":", JOB).stdout
    for row in json_lines(tallyho(*compare, "--json", ":", JOB).stdout):
        assert row["verdict"] == "inconclusive" and "background" in row["reason"]


def test_the_library_says_that_it_misses_a_background_job(folder, job):
    need_events()
    (folder / "measure.c").write_text(r"""
        #include <tallyho.h>
        int main(int argc, char **argv)
        {
            tly_options options = {.size = sizeof options, .command = argv + 1};
            tly_session *session = tly_open("page-faults", &options);
            return tly_start(session) || tly_wait(session) || tly_print(session, stdout);
        }""")
    run("cc", "-o", folder / "measure", folder / "measure.c", f"-I{SOURCE}/include",
        BUILD / "libtallyho.so", f"-Wl,-rpath,{BUILD}")
    assert "background" in run(folder / "measure", "sh", "-c", f"cd {folder}; {DETACHED}")


@pytest.mark.parametrize("options", [["-e", "faults,user_time"], ["--exact"]])
def test_a_command_that_waits_is_not_partial(tallyho, options):
    need_translator_for(options)
    script = "for i in $(seq 60); do env true & env true | cat; done; wait"
    for row in tallyho.stat(*options, "--", "sh", "-c", script):
        assert "partial" not in row.get("reason", "")


def test_the_accounts_say_that_they_lack_an_orphan(tallyho):
    script = "mkfifo a b; (sh -c 'exec 3>b; read line <a' &); exec 3<b; echo >a; cat <&3"
    clock, user = tallyho.stat("-e", "task-clock,user_time", "--", "sh", "-c", script)
    assert "partial" not in clock.get("reason", "") and "did not wait for" in user["reason"]


@pytest.fixture(params=["unreadable", "setuid", "setgid", "capable"])
def hidden(request, unprivileged, folder):
    """A copy of tests/programs/workers, for which the kernel drops the counters."""
    path = folder / "hidden"
    shutil.copy(unprivileged.program("workers"), path)
    if request.param != "unreadable" and (os.geteuid() or os.statvfs(folder).f_flag & os.ST_NOSUID):
        pytest.skip("only root can make such a program, in a folder that allows it")
    if request.param == "capable":
        run(need("setcap"), "cap_net_raw+ep", path)
    else:
        path.chmod({"unreadable": 0o111, "setuid": 0o4755, "setgid": 0o2755}[request.param])
    return "./hidden"


def test_a_short_child_that_loses_its_counters_is_counted_or_named(unprivileged, hidden):
    script = f"for i in $(seq 100); do env true; done; {hidden} touch 10000; true"
    every, user = unprivileged.stat("-e", "faults,faults:u", "--", "sh", "-c", script)
    assert every["source"] == "rusage" and every["value"] > user["value"] + 10000
    assert "partial: leaves out hidden" in user["reason"]
    gate = ["compare", "-e", "faults:u", "--fail-above", 1, ":", f"{hidden} touch 1; :"]
    assert "leaves out hidden" in unprivileged(*gate, status=2).stderr


@pytest.mark.parametrize("event", ["cpu-clock", "page-faults", "page-faults:u"])
def test_a_recording_names_such_a_child_and_has_its_time(unprivileged, hidden, event):
    script = f"{hidden} touch 50000; true"
    summary = unprivileged("record", "-e", event, "--", "sh", "-c", script).stderr
    assert "hidden was not sampled" in summary
    unseen, whole = map(float, re.search(r"not seen: (\S+) s of (\S+) s", summary).groups())
    assert unseen > 0.005 and unseen > whole / 2
    if event != "page-faults":  # which is sampled in the kernel too, where that is allowed
        for text in summary, unprivileged("report").stdout:
            assert ("not seen is an estimate" in text) == (event == "page-faults:u")


def test_an_attached_count_names_such_a_child(unprivileged, folder, hidden):
    os.mkfifo(folder / "go")
    (folder / "go").chmod(0o666)
    script = f"echo; read line <go; {hidden} touch 100; true"
    with subprocess.Popen([*unprivileged.prefix, "sh", "-c", script], cwd=folder,
                          stdout=subprocess.PIPE) as shell:
        try:
            shell.stdout.readline()
            wait = f"echo >go; until grep -q zombie /proc/{shell.pid}/status; do sleep 0.01; done"
            [row] = unprivileged.stat("-e", "faults", "-p", shell.pid, "--", "sh", "-c", wait)
        finally:
            shell.kill()
    assert "partial: leaves out hidden" in row["reason"]


def test_a_background_job_is_found_without_perf_events(tallyho, job):
    tallyho.prefix = [tallyho.program("filtered"), errno.EPERM]
    [row] = tallyho.stat("-e", "task-clock", "--", "sh", "-c", DETACHED)
    assert row["source"] == "rusage" and "background" in row["reason"]
