"""Threads that wait: `stacks`, `record --off-cpu` and `record --wall`."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import SOURCE, need, run

SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
TEXT = (SOURCE / "tests/programs/waiting.c").read_text().splitlines()
WAITS = {
    "take_lock": r"lock ledger_lock",
    "await_queue": r"condition queue_filled",
    "read_pipe": r"read pipe:\[\d+\]",
    "accept_client": r"accept TCP 127\.0\.0\.1:\d+",
    "await_events": r"poll socket waiting\.socket",
    "await_reply": r"read socket(:\[\d+\]| silent\.socket)",  # the latter needs unix_diag
    "lock_file": r"lock /.*/waiting\.lock",
    "join_other": r"join thread \d+",
    "pause_in_frame": r"sleep",
}


def line_of(text):
    return next(number for number, line in enumerate(TEXT, 1) if text in line)


@contextmanager
def running(tallyho, *arguments, program=None):
    """The program, which must end with none of its waits having failed or ended early."""
    if SCOPE.exists() and int(SCOPE.read_text()) and (tallyho.prefix or os.geteuid()):
        pytest.skip("Yama does not let this user read its own processes")
    command = [*tallyho.prefix, program or tallyho.program("waiting"), *map(str, arguments)]
    with subprocess.Popen(command, cwd=tallyho.folder, text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        yield process.pid
    assert process.returncode == 0


def stacks(tallyho, *arguments):
    return json.loads(tallyho("stacks", "--json", *arguments).stdout)["stacks"]


def names(group):
    return [frame["name"] for frame in group["frames"]]


def holding(groups, function):
    group, = (group for group in groups if function in names(group))
    return group


def reported(tallyho, *arguments):
    event, = json.loads(tallyho("report", "--json", *arguments).stdout)["events"]
    return event


def seconds(event, function, *states):
    return sum(row["period"] for row in event["waits"]
               if row["name"] == function and row["state"] in states) / 1e9


def printed(result):
    return {name: float(value) for name, value in map(str.split, result.stdout.splitlines())}


def test_stacks_says_what_each_thread_waits_for(anyone):
    with running(anyone, "stuck") as pid:
        groups = stacks(anyone, "-p", pid)
        text = anyone("stacks", "-p", pid).stdout
        locker = holding(groups, "take_lock")["threads"][0]
        assert len(stacks(anyone, "-t", locker["tid"])) == 1
    assert sum(len(group["threads"]) for group in groups) == 12
    for function, reason in WAITS.items():
        assert re.match(reason, holding(groups, function)["threads"][0]["waiting_for"]), function
    assert locker["waiting_for"].endswith(f", held by thread {pid}")
    assert holding(groups, "keep_busy")["threads"][0]["state"] == "running"
    assert text.startswith("2 threads:\n")
    assert f"take_lock  waiting.c:{line_of('CHECK(!pthread_mutex_lock')}\n" in text
    assert "waiting.c:" in text and "(100 times)" in text and "[cut]" not in text


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O0", "-O2 -fno-omit-frame-pointer", "-O2 -static"])
def test_a_blocked_stack_is_whole_without_the_frame_pointer(tallyho, compiler, flags):
    program = tallyho.folder / "built"
    run(need(compiler), "-D_GNU_SOURCE", "-pthread", "-fno-optimize-sibling-calls", *flags.split(),
        SOURCE / "tests/programs/waiting.c", "-o", program)
    with running(tallyho, "stuck", program=program) as pid:
        groups = stacks(tallyho, "-p", pid)
    frames = [name.split(".")[0] for name in names(holding(groups, "pause_deeply"))]
    own = [name for name in frames if re.match("pause_|descend|leave_", name)]
    assert own == ["pause_in_frame", *["descend"] * 101, "pause_deeply"]
    assert not any("[cut]" in names(group) for group in groups)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="other CPUs hide a wrapper's caller")
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -static",
                                   "-O2 -fno-omit-frame-pointer -fstack-clash-protection"])
def test_the_records_of_earlier_calls_are_not_taken_for_callers(tallyho, compiler, flags):
    expected = {
        "others": "wait_in_array call_after_others run_kind",
        "itself": "wait_in_array call_after_itself run_kind",
        "large": "wait_in_large_frame call_large_frame run_kind",
        "huge": "wait_in_huge_frame call_huge_frame run_kind",
        "aligned": "wait_in_aligned_frame call_aligned_frame run_kind",
        "routine": "wait_as_routine",
        "aligned-array": "wait_in_aligned_array call_aligned_array run_kind",
        "both-ways": "wait_in_array call_past_stale_record call_both_ways run_kind",
        # Nothing tells which of several calls through pointers is the one that has not returned.
        "pointer": "wait_in_array [cut]",
        "jump": "wait_in_array [cut]",
        "recursion": "wait_in_recursion [cut]",
    }
    program = tallyho.folder / "built"
    run(need(compiler), "-D_GNU_SOURCE", "-pthread", *flags.split(),
        SOURCE / "tests/programs/stale_frames.c", "-o", program)
    with running(tallyho, program=program) as pid:
        groups = stacks(tallyho, "-p", pid)
    found = {}
    for group in groups:
        own = " ".join(filter(re.compile(r"wait_|call_|run_|leave_|\[cut").match, names(group)))
        for thread in group["threads"]:
            found.setdefault(thread["name"], set()).add(own)
    del found["built"]
    if found["both-ways"] == {"wait_in_array [cut]"}:  # if run_kind's call fits as well
        expected["both-ways"] = "wait_in_array [cut]"
    assert found == {kind: {own} for kind, own in expected.items()}


@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-static"])
def test_a_lock_is_named_in_a_small_program(tallyho, flags):
    source = tallyho.folder / "small.c"
    source.write_text("""#include <pthread.h>
        #include <unistd.h>
        static struct { long total; pthread_mutex_t lock; } ledger;
        void *take(void *unused) { pthread_mutex_lock(&ledger.lock); return unused; }
        int main(void) {
            pthread_t thread; char byte;
            take(0); pthread_create(&thread, 0, take, 0); usleep(200000);
            return write(1, "ready\\n", 6) != 6 || read(0, &byte, 1);
        }""")
    run("gcc", "-pthread", flags, source, "-o", tallyho.folder / "small")
    with running(tallyho, program=tallyho.folder / "small") as pid:
        assert f"lock ledger+0x8, held by thread {pid}\n" in tallyho("stacks", "-p", pid).stdout


def test_the_note_on_a_cut_stack_names_no_event(tallyho):
    source = tallyho.folder / "deep.c"
    source.write_text("""#include <unistd.h>
        int descend(int depth) {
            char frame[4096];
            return depth ? descend(depth - 1) : write(1, "ready\\n", 6) != 6 || read(0, frame, 1);
        }
        int main(void) { return descend(1000); }""")
    run("gcc", "-O0", source, "-o", tallyho.folder / "deep")
    note = "Stacks that end in [cut] and lack their outer callers: 1."
    with running(tallyho, program=tallyho.folder / "deep") as pid:
        assert tallyho("stacks", "-p", pid).stderr == f"tallyho: {note}\n"
        assert json.loads(tallyho("stacks", "--json", "-p", pid).stdout)["notes"] == [note]


def test_threads_in_a_container_have_the_ids_that_we_see(tallyho):
    start = [need("unshare"), "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*start, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make namespaces")
    with running(tallyho, *start[1:], tallyho.program("waiting"), "stuck", program=start[0]) as pid:
        groups = stacks(tallyho, "-p", pid)
    locker, joiner = (holding(groups, name)["threads"][0] for name in ("take_lock", "join_other"))
    assert locker["waiting_for"].endswith(f", held by thread {locker['pid']}")
    assert joiner["waiting_for"] == f"join thread {locker['tid']}"


def test_a_coroutine_with_a_low_stack_is_not_taken_for_32_bit_code(tallyho, folder):
    (folder / "low.c").write_text(r"""
        #include <ucontext.h>
        #include <unistd.h>
        static char stack[65536];
        static void serve(void) { write(1, "ready\n", 6); read(0, stack, 1); _exit(0); }
        int main(void) {
            ucontext_t context;
            getcontext(&context);
            context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
            makecontext(&context, serve, 0);
            setcontext(&context);
        }""")
    run("gcc", "-w", "-no-pie", folder / "low.c", "-o", folder / "low")
    with running(tallyho, program=folder / "low") as pid:
        while (thread := holding(stacks(tallyho, "-p", pid), "serve")["threads"][0])[
                "state"] == "running":
            pass
    assert thread["waiting_for"].startswith("read pipe:")


def test_a_large_epoll_set_is_not_listed_at_every_wait(tallyho):
    """The kernel locks the set meanwhile. Each listing shows in what the recorder has read."""
    server = """if 1:
        import os, select
        events = select.epoll()
        for _ in range(900):
            events.register(os.eventfd(0), select.EPOLLIN)
        def bytes_read():
            return int(open(f"/proc/{os.getppid()}/io").read().split()[1])
        events.poll(0.3)
        before = bytes_read()
        for _ in range(40):
            events.poll(0.02)
        print((bytes_read() - before) / len(open(f"/proc/self/fdinfo/{events.fileno()}").read()))"""
    if not Path("/proc/self/io").exists():
        pytest.skip("the kernel keeps no account of reads")
    assert float(tallyho("record", "--wall", "--", sys.executable, "-c", server).stdout) < 15
    waits = reported(tallyho, "-e", "wall")["waits"]
    assert "poll eventfd, eventfd, eventfd, and more" in {row["waiting_for"] for row in waits}


def test_stacks_of_a_stopped_process(tallyho):
    with subprocess.Popen(["sleep", "60"]) as process:
        try:
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            group, = stacks(tallyho, "-p", process.pid)
        finally:
            process.kill()
    assert group["threads"][0]["waiting_for"] == "stopped"


def test_stacks_refuses_with_the_cause(tallyho, unprivileged):
    assert "stacks -p PID" in tallyho("stacks", status=2).stderr
    assert "stacks -p PID" in tallyho("stacks", "--", "true", status=2).stderr
    if unprivileged.prefix:
        assert "another user's" in unprivileged("stacks", "-p", os.getpid(), status=2).stderr


@pytest.mark.parametrize("option", ["--off-cpu", "--wall"])
def test_a_wait_that_spans_the_recording(anyone, option):
    with running(anyone, "stuck") as pid:
        anyone("record", option, "-p", pid, "--", "sleep", "1.7")
    event = reported(anyone, "--off-cpu")
    assert event["running"] == 0
    for function, reason in WAITS.items():
        row, = (row for row in event["waits"] if row["name"] == function)
        assert re.fullmatch(reason, row["waiting_for"]) and row["state"] == "blocked"
    assert seconds(event, "take_lock", "blocked") > 1.7
    assert seconds(event, "await_queue", "blocked") == pytest.approx(
        2 * seconds(event, "take_lock", "blocked"))
    assert seconds(reported(anyone, "--off-cpu", "--time", "0.25,1.5"), "take_lock",
                   "blocked") == pytest.approx(1.25)
    assert re.search(rf"take_lock +waiting.c:{line_of('CHECK(!pthread_mutex_lock')} +lock ledger",
                     anyone("report", "--off-cpu").stdout)
    assert re.search(r";take_lock;.*;\[lock ledger_lock\] \d+\n",
                     anyone("report", "--off-cpu", "--format", "folded").stdout)


def test_short_waits_get_their_share(anyone):
    truth = printed(anyone("record", "--off-cpu", "--", anyone.program("waiting"), "phases"))
    event = reported(anyone, "--off-cpu")
    for function in ("sleep_long", "sleep_briefly", "poll_briefly"):
        # On a busy machine, waiting for a CPU takes the place of some of the blocking.
        assert seconds(event, function, "blocked", "runnable") == pytest.approx(
            truth[function], rel=0.35), function
    parts = [reported(anyone, "--off-cpu", "--time", span)["period"]
             for span in (",0.2", "0.2,0.9", "0.9,")]
    assert sum(parts) == event["period"]


def test_wall_time_is_the_lifetime(anyone):
    truth = printed(anyone("record", "--wall", "--", anyone.program("waiting"), "phases"))
    event = reported(anyone)
    assert event["name"] == "wall"
    assert event["period"] == event["running"] + event["runnable"] + event["blocked"]
    assert truth["lifetime"] < event["period"] / 1e9 < truth["lifetime"] + 0.2
    assert seconds(event, "work", "running") == pytest.approx(0.2, rel=0.3)
    anyone("report", "-o", "wall.html")
    anyone("report", "-o", "wall.pprof")


def test_a_kernel_with_no_run_delays_gets_a_note(tallyho, folder):
    (folder / "hide.c").write_text("""#include <fcntl.h>
        #include <string.h>
        #include <unistd.h>
        int access(const char *path, int mode) {
            return faccessat(AT_FDCWD, strstr(path, "schedstat") ? "" : path, mode, 0); }""")
    run("gcc", "-shared", "-fPIC", "-o", folder / "hide.so", folder / "hide.c")
    hidden = {**os.environ, "LD_PRELOAD": str(folder / "hide.so"),
              "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
    for variables, has_note in (hidden, True), (None, not os.path.exists("/proc/self/schedstat")):
        tallyho("record", "--wall", "--", "true", env=variables)
        assert ("no /proc/PID/schedstat" in tallyho("report").stdout) == has_note


def test_waiting_for_a_cpu_is_not_blocking(anyone):
    anyone("record", "--wall", "--", anyone.program("waiting"), "crowded")
    event = reported(anyone)
    assert event["running"] / 1e9 == pytest.approx(0.6, rel=0.2)
    assert seconds(event, "work", "runnable") > 0.6 and not seconds(event, "work", "blocked")


def test_every_thread_has_the_same_time_and_no_call_fails(anyone):
    with running(anyone, "idle", 200, 50) as pid:
        assert sum(len(group["threads"]) for group in stacks(anyone, "-p", pid)) == 201
        began = time.monotonic()
        anyone("record", "--wall", "-p", pid, "--", "sleep", "1")
        elapsed = time.monotonic() - began
    times = [row["self_period"] for row in reported(anyone, "--sort", "thread")["threads"]]
    assert len(times) == 201 and 1e9 < min(times) == max(times) < elapsed * 1e9


def test_children_are_followed_through_exec(anyone):
    anyone("record", "--wall", "--", "sh", "-c", "sleep 0.3; exec sleep 0.2")
    reasons = {}
    for row in reported(anyone)["waits"]:
        reasons[row["waiting_for"]] = reasons.get(row["waiting_for"], 0) + row["period"] / 1e9
    assert reasons["sleep"] == pytest.approx(0.5, rel=0.2) and reasons["child"] > 0.25


@pytest.mark.parametrize("options", [["-e", "page-faults"], ["--exact"], ["--function", "main"]])
def test_wall_refuses_what_would_leave_time_out(tallyho, options):
    refusal = tallyho("record", "--wall", *options, "--", "true", status=125).stderr
    assert "--wall" in refusal or "exact" in refusal
