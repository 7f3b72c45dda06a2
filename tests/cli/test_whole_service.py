"""Children, containers, command lines, and tables by several keys."""

import contextlib
import json
import os
import platform
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import SOURCE, event_of, need, run
from recordings import Recording


def samples(tallyho, name):
    return sum(row["total"] for row in event_of(tallyho)["functions"] if row["name"] == name)


@contextlib.contextmanager
def server(tallyho):
    """Gives the numbers of a process and of its busy grandchild."""
    with subprocess.Popen([*tallyho.prefix, tallyho.program("family"), "60"],
                          stdout=subprocess.PIPE) as process:
        try:
            yield process.pid, int(process.stdout.readline())
        finally:
            process.kill()


def test_an_attach_covers_existing_children(anyone):
    with server(anyone) as (pid, worker):
        for split in [], ["--per-process"]:
            options = ["-e", "task-clock", *split, "-p", pid, "--", "sleep", "0.3"]
            assert anyone.stat(*options)[-1 if split else 0]["value"] > 1e6
        assert not anyone.stat("--no-existing-children", *options[:2], *options[3:])[0]["value"]
        anyone("record", "-p", pid, "--", "sleep", "0.3")
    assert samples(anyone, "work") > 5
    row = event_of(anyone, "--sort", "process")["processes"][0]
    assert (row["pid"], row["command_line"]) == (worker, f"{anyone.program('family')} 60")


def test_an_attach_covers_the_children_of_a_process_with_many_threads(tallyho):
    script = '''import subprocess, sys, threading
for _ in range(1000):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
subprocess.run([sys.argv[1], "60"], preexec_fn=lambda: __import__("ctypes").CDLL(None).prctl(1, 9))
'''
    with subprocess.Popen(["python3", "-c", script, tallyho.program("family")],
                          stdout=subprocess.PIPE) as process:
        try:
            worker = int(process.stdout.readline())
            rows = tallyho.stat("-e", "task-clock", "--per-process", "-p", process.pid, "--",
                                "sleep", "0.3")
        finally:
            process.kill()
    assert max(rows, key=lambda row: row["value"] or 0)["pid"] == worker


def test_an_attach_to_its_own_parent_leaves_tallyho_out(tallyho, folder):
    command = f'"$0" record -p $$ -- {tallyho.program("family")} 0.2; true'
    subprocess.run(["sh", "-c", command, *tallyho.argv()], cwd=folder, check=True)
    assert not samples(tallyho, "work")


def test_another_users_child_is_left_out_with_a_note(unprivileged, tallyho):
    if os.geteuid():
        pytest.skip("only root can give a process another user's child")
    script = f"sleep 60 & echo $!; exec {' '.join(unprivileged.prefix)} sh -c 'echo; read line'"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        parent.stdout.readline()
        try:
            said = unprivileged("stat", "-e", "faults", "-p", parent.pid, "--", "true").stderr
        finally:
            os.kill(child, 9)
    assert "may not inspect" in said


@pytest.fixture
def contained(anyone, folder):
    """Records a shell command in new namespaces, where /tmp is empty but for the folder's files."""
    start = [need("unshare"), "--map-root-user", "--mount", "--pid", "--fork"]
    if subprocess.run([*anyone.prefix, *start, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make namespaces")
    return lambda command: anyone("record", "--", *start, "sh", "-c",
                                  f"mount -t tmpfs none /tmp && cp family* /tmp && {command}")


def test_a_containers_program_keeps_names_and_lines_from_its_debug_file(anyone, folder, contained):
    program = folder / "family"
    run("gcc", "-g", "-O2", SOURCE / "tests/programs/family.c", "-o", program)
    run("objcopy", "--only-keep-debug", program, folder / "family.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={folder}/family.debug", program)
    contained("/tmp/family 0.2")
    for path in folder.glob("family*"):
        path.unlink()
    assert samples(anyone, "work") > 20 and samples(anyone, "inlined_step") > 5
    assert event_of(anyone, "--sort", "line")["lines"][0]["file"].endswith("family.c")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the generated code is x86-64's")
def test_a_containers_maps_name_a_parent_and_its_child(anyone, folder, contained):
    shutil.copy(anyone.program("family"), folder)
    contained("/tmp/family generated")
    assert samples(anyone, "in_parent") > 20 and samples(anyone, "in_child") > 20


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the generated code is x86-64's")
@pytest.mark.skipif(tuple(map(int, platform.release().split(".")[:2])) < (5, 6),
                    reason="openat2 came in Linux 5.6")
def test_a_containers_links_lead_where_they_do_inside_it(anyone, folder, contained):
    (folder / "root/scratch").mkdir(parents=True)
    (folder / "root/scratch").chmod(0o777)
    (folder / "root/tmp").symlink_to("/scratch")
    run("gcc", "-O2", "-static", SOURCE / "tests/programs/family.c", "-o", folder / "family")
    shutil.copy(folder / "family", folder / "root")
    contained("unshare --root root /family generated")
    assert samples(anyone, "in_parent") > 20


SECRETS = {
    "--password=two words": "--password=***",
    "-Djavax.net.ssl.keyStorePassword=hunter2": "-Djavax.net.ssl.keyStorePassword=***",
    "AWS_SECRET_ACCESS_KEY=hunter2": "AWS_SECRET_ACCESS_KEY=***",
    "postgres://me:hunter2@x@db:5432/a@b": "postgres://me:***@db:5432/a@b",
    "Authorization: Bearer hunter2": "Authorization: ***",
    "cd x; A_TOKEN='hunter2 b' run --secret hunter2 c": "cd x; A_TOKEN='***' run --secret *** c",
    "--api-key\0hunter2": "--api-key\0***",
    "--token=": "--token=",
    "--no-password\0token.c\0token\0-fno-bypass\0a.c\0http://db:80/a@b": None,
    "--ask-password\0--token-file=x\0--token": None,
}


def test_secrets_in_command_lines_are_not_recorded(tallyho, folder):
    words = "\0".join(SECRETS).split("\0")
    shown = " ".join(hidden or given for given, hidden in SECRETS.items()).replace("\0", " ")
    tallyho("record", "--", tallyho.program("family"), "0.1", *words)
    assert event_of(tallyho, "--sort", "process")["processes"][0]["command_line"].endswith(shown)
    assert json.loads(tallyho("report", "--json").stdout)["command"].endswith(shown)
    assert b"hunter2" not in (folder / "perf.data").read_bytes()


def test_a_page_of_perfs_recording_hides_the_secret(tallyho, folder):
    run(need("perf"), "record", "-e", "cpu-clock:u", "-N", "-B", "-o", folder / "perf.data", "--",
        tallyho.program("family"), "0.05", "--token", "hunter2")
    tallyho("report", "--format", "html", "-o", "page.html")
    page = (folder / "page.html").read_text()
    assert "--token ***" in page and "hunter2" not in page


def test_processes_show_their_command_lines_as_text(anyone):
    program = anyone.program("family")
    evil = "<b>\x1b[2J\n"
    anyone("record", "--", "sh", "-c",
           f'sleep 0.5; {program} 0.05 slow.c "$0"; {program} 0.1 {"-I/x " * 9000} last.c', evil)
    lines = [row["command_line"] for row in event_of(anyone, "--sort", "process")["processes"]]
    assert f"{program} 0.05 slow.c {evil}" in lines
    assert lines[0].startswith(f"{program} 0.1 -I/x") and lines[0].endswith("-I/x last.c")
    for keys in "process", "process,function":
        text = anyone("report", "--sort", keys).stdout
        assert "family 0.05 slow.c <b>?[2J?" in text and "family 0.1 " in text and "last.c" in text


def test_a_crowd_of_threads_is_recorded_to_its_end(anyone):
    """The drain then moves to a real-time thread, or to a process of its own."""
    threads = 13 * len(os.sched_getaffinity(0)) + 20
    anyone("record", "--", anyone.program("stack_shapes"), "busy", threads, 1)
    event = event_of(anyone, "--sort", "thread")
    assert event["samples"] + event["lost"] > 500 and len(event["threads"]) > 1


def eventually(condition):
    end = time.monotonic() + 20
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.01)
    return result


def draining_child(pid):
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        if listing.parent.name != str(pid) and (children := listing.read_text().split()):
            return int(children[0])


def has_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    return True


@pytest.mark.parametrize("killed", ["recorder", "child"])
def test_a_draining_child_allows_ctrl_z_and_ends_with_the_recorder(unprivileged, killed):
    setting = Path("/proc/sys/kernel/sched_autogroup_enabled")
    if not setting.exists() or not int(setting.read_text()):
        pytest.skip("the kernel does not schedule sessions apart")
    many = "import threading as t\nfor _ in range(%d): t.Timer(60, int).start()"
    threads = 13 * len(os.sched_getaffinity(0)) + 20
    with unprivileged.start("record", "--", need("/usr/bin/python3"), "-c", many % threads,
                            start_new_session=True) as recorder:
        try:
            child = eventually(lambda: draining_child(recorder.pid))
            recorder.send_signal(signal.SIGSTOP)
            eventually(lambda: os.waitid(os.P_PID, recorder.pid, os.WSTOPPED | os.WNOHANG))
            recorder.send_signal(signal.SIGCONT)
            os.kill(recorder.pid if killed == "recorder" else child, signal.SIGKILL)
            eventually(lambda: has_ended(child) and has_ended(recorder.pid))
        finally:
            os.killpg(recorder.pid, signal.SIGKILL)


def test_keys_combine_and_comm_sums_by_name(tallyho, folder):
    recording = Recording()
    for pid, name, path, count in (10, "cc", "/a", 3), (11, "cc", "/b", 2), (12, "ld", "/a", 4):
        recording.name(name, pid=pid)
        recording.map(path, pid=pid)
        for _ in range(count):
            recording.sample(0x1010, pid=pid)
    (folder / "perf.data").write_bytes(recording.file())

    def rows(keys, *fields):
        return [tuple(row[field] for field in (*fields, "self"))
                for row in event_of(tallyho, "--sort", keys)["groups"]]
    assert rows("comm", "comm") == [("cc", 5), ("ld", 4)]
    assert rows("dso,comm", "object", "comm") == [("a", "ld", 4), ("a", "cc", 3), ("b", "cc", 2)]
    assert rows("process,line", "pid", "file") == [(12, None, 4), (10, None, 3), (11, None, 2)]
    table = tallyho("report", "--sort", "dso,comm").stdout.splitlines()
    assert [line.split()[-2:] for line in table[-4:-2]] == [["Object", "Name"], ["a", "ld"]]
    assert "is not one of" in tallyho("report", "--sort", "comm,what", status=2).stderr
