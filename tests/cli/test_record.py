"""tallyho record, read back by tallyho report and by perf."""

import json
import os
import platform
import re
import resource
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE

import pytest
from harness import BUILD, SOURCE, need, needs_translator

FAULTS = ["-e", "page-faults:u", "-c", "1"]
LOSSLESS = [*FAULTS, "--block"]
NESTED = "outer;middle;inner;touch"

unwinds = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "aarch64"), reason="stacks are not unwound on this CPU"
)
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture
def shapes(tallyho):
    return tallyho.program("stack_shapes")


def figure(summary, pattern):
    found = re.search(pattern.replace("N", r"([\d,.]+)"), summary)
    assert found, summary
    return float(found[1].replace(",", ""))


def books(summary):
    return figure(summary, "N samples kept"), figure(summary, "N lost")


def stacks(tallyho, status=0):
    lines = tallyho("report", "--format", "folded", status=status).stdout.splitlines()
    return Counter({line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines})


def weight(folded, pattern):
    return sum(count for stack, count in folded.items() if re.search(pattern, stack))


def reported(tallyho):
    return json.loads(tallyho("report", "--format", "json").stdout)["events"]


def perf(tallyho, *arguments, **options):
    options = {"cwd": tallyho.folder, "env": {**os.environ, "HOME": tallyho.folder}, **options}
    done = subprocess.run([need("perf"), *arguments], capture_output=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="replace")


def perf_samples(tallyho, *arguments, **options):
    return len(perf(tallyho, "script", "-G", "-F", "tid", *arguments, **options).split())


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextmanager
def running(process):
    with process:
        try:
            yield process
        finally:
            process.kill()


def start(*argv):
    return running(subprocess.Popen(argv, stdin=PIPE, stdout=PIPE, text=True))


def ask(process):
    process.stdin.write("\n")
    process.stdin.flush()


def do_round(process):
    ask(process)
    assert process.stdout.readline() == "\n"


@contextmanager
def attached(tallyho, pid, *options):
    """Records until the block ends, and leaves the summary in the recorder's `summary`."""
    argv = ["record", *options, "-p", pid, "--", "sh", "-c", "echo; read line || :"]
    with running(tallyho.start(*argv, stdin=PIPE, stdout=PIPE, stderr=PIPE)) as recorder:
        assert recorder.stdout.readline() == "\n", recorder.stderr.read()
        yield recorder
        recorder.summary = recorder.communicate(timeout=60)[1]


def build(folder, *flags, name="program"):
    source = SOURCE / "tests/programs/stack_shapes.c"
    argv = [need("gcc"), "-O2", "-pthread", *flags, source, "-o", folder / name]
    if subprocess.run(argv, capture_output=True).returncode:
        pytest.skip(f"gcc cannot build with {' '.join(flags)}")
    return folder / name


# The books


def test_kept_and_lost_add_up_when_the_reader_is_paused(tallyho, shapes):
    with start(shapes, "burst") as program:
        program.stdout.readline()
        with attached(tallyho, program.pid, *FAULTS, "-m", 1, "--call-graph", "none") as recorder:
            recorder.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            do_round(program)
            recorder.send_signal(signal.SIGCONT)
    kept, lost = books(recorder.summary)
    assert 100_000 <= kept + lost < 100_050 and 0 < kept < 200  # the kernel may reclaim a page
    event = reported(tallyho)[0]
    assert (event["samples"], event["lost"]) == (kept, lost)
    assert perf_samples(tallyho) == kept
    assert f"lost:{int(lost)}" in perf(tallyho, "report", "-D")


def test_blocking_loses_nothing_when_the_reader_is_paused(tallyho, shapes):
    with start(shapes, "burst") as program:
        program.stdout.readline()
        with attached(tallyho, program.pid, *LOSSLESS, "-m", 4, "--call-graph", "none") as recorder:
            recorder.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            ask(program)
            wait_until(lambda: state_of(program.pid) == "t")
            recorder.send_signal(signal.SIGCONT)
            program.stdout.readline()
        do_round(program)
    kept, lost = books(recorder.summary)
    assert lost == 0 and 100_000 <= kept < 102_000  # a stop may make a fault start again
    assert reported(tallyho)[0]["samples"] == kept


def test_blocking_at_every_fault_still_lets_the_program_finish(tallyho, shapes):
    summary = tallyho("record", *LOSSLESS, "-m", 1, "--", shapes, "nested").stderr
    kept, lost = books(summary)
    assert lost == 0 and 600 < kept < 2000


def test_blocking_loses_nothing_from_many_threads_without_root(unprivileged):
    workers = [unprivileged.program("workers"), "touch", *[100] * 64]
    kept, lost = books(unprivileged("record", *LOSSLESS, "--", *workers).stderr)
    assert lost == 0 and kept > 6400


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


@unwinds
def test_jitter_breaks_step_with_the_program(tallyho, shapes):
    tallyho("record", "-e", "page-faults:u", "-c", 100, "--jitter", 20, "--", shapes, "turns")
    seen = Counter(
        (re.search(r" (\d+) ", sample)[1], name)
        for sample in tallyho("script").stdout.split("\n\n")
        for name in re.findall(r" (first|second)\b", sample)
    )
    threads = {thread for thread, _ in seen}
    assert len(threads) == 3
    assert all(0.5 < seen[thread, "first"] / seen[thread, "second"] < 2 for thread in threads)
    assert reported(tallyho)[0]["period"] == pytest.approx(180_000, rel=0.02)
    periods = {int(word) for word in perf(tallyho, "script", "-G", "-F", "period").split()}
    assert len(periods) > 30 and periods <= set(range(80, 121))


def test_time_in_the_kernel_is_said_to_be_unseen_without_root(unprivileged):
    copy = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=60"]
    summary = unprivileged("record", "--", *copy).stderr
    assert figure(summary, r"not seen: .*\(N%") > 50
    assert "only user mode" in summary
    assert "not see" in unprivileged("report").stdout


def test_time_in_tasks_shorter_than_a_period_is_said_to_be_unseen(tallyho):
    storm = [tallyho.program("storm"), "children", 300]
    summary = tallyho("record", "-e", "cpu-clock", "-F", 1, "--", *storm).stderr
    assert figure(summary, r"not seen: .*\(N%") > 50
    assert "not seen" in tallyho("report").stdout


def test_without_locked_memory_the_buffers_shrink_and_it_says_so(unprivileged):
    def forbid_locking():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    if unprivileged.prefix:  # the allowance is per user, and other tests use nobody's
        unprivileged.prefix[1] = f"--reuid={100_000 + os.getpid()}"
    command = [unprivileged.program("stack_shapes"), "clock"]
    result = unprivileged("record", "--", *command, preexec_fn=forbid_locking, status=None)
    summary = result.stderr
    if not unprivileged.prefix and "may not lock enough memory" in summary:
        pytest.skip("this user's other recordings hold its allowance of locked memory")
    assert result.returncode == 0, summary
    assert "smaller than wanted" in summary and "ulimit -l" in summary
    assert weight(stacks(unprivileged), "main;spin;read_clock") > 0


# Stacks


@unwinds
@pytest.mark.parametrize(
    "flags",
    [
        "-fomit-frame-pointer",
        "-static",
        "-no-pie -fuse-ld=gold",
        "-fuse-ld=lld",
        "-g -fno-asynchronous-unwind-tables -fno-unwind-tables",
    ],
)
def test_stacks_are_whole_in_threads_and_children_with_any_layout(tallyho, folder, flags):
    tallyho("record", *LOSSLESS, "--", build(folder, *flags.split()), "nested")
    folded = stacks(tallyho)
    assert weight(folded, f"_start;.*main;everywhere;{NESTED}$") >= 400
    assert weight(folded, f"thread_main;{NESTED}$") >= 200
    assert weight(folded, r"\[cut\].*touch") == 0


@unwinds
@pytest.mark.parametrize(
    "mode, stack",
    [("signal", "main;interrupted;.*;handler;inner"), ("realigned", "main;realigned;inner")],
)
def test_unusual_frames_are_unwound(tallyho, shapes, mode, stack):
    tallyho("record", *LOSSLESS, "--", shapes, mode)
    assert weight(stacks(tallyho), f"_start;.*{stack};touch$") >= 200


@unwinds
def test_generated_code_is_unwound_by_frame_pointers_and_keeps_its_names(tallyho, shapes):
    with running(
        tallyho.start("record", *LOSSLESS, "--", shapes, "generated", stdin=PIPE, stdout=PIPE)
    ) as recorder:
        pid, entry = recorder.stdout.readline().split(" ", 1)
        jit_map = Path(f"/tmp/perf-{pid}.map")
        jit_map.write_text(entry)
        recorder.communicate("\n", timeout=60)
        jit_map.unlink()
    assert weight(stacks(tallyho), "_start;.*main;generated;made_at_run_time;inner;touch$") >= 200


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64's have no frame record")
def test_pythons_trampolines_are_unwound_without_frame_pointers(tallyho):
    program = build(tallyho.folder, "-fomit-frame-pointer")
    tallyho("record", *LOSSLESS, "--", program, "trampolines")
    whole = "^_start;.*main;trampolines;[^;]*;interpret;[^;]*;inner;touch$"
    assert weight(stacks(tallyho), whole) >= 200


@unwinds
def test_the_vdso_and_the_plt_are_unwound(tallyho, shapes):
    summary = tallyho("record", "-e", "cpu-clock:u", "--", shapes, "clock").stderr
    assert figure(summary, "N% whole") > 95
    folded = stacks(tallyho)
    assert weight(folded, "_start;.*main;spin;read_clock") > 0.8 * folded.total()


@unwinds
def test_a_stripped_distribution_program_has_whole_stacks(unprivileged):
    query = "with recursive n(i) as (select 1 union all select i+1 from n limit 1500000) "
    command = [need("sqlite3"), ":memory:", query + "select sum(i) from n"]
    assert figure(unprivileged("record", "--", *command).stderr, "N% whole") > 95


@unwinds
def test_a_stack_that_is_too_deep_is_marked_as_cut(tallyho, shapes):
    summary = tallyho("record", *LOSSLESS, "--", shapes, "huge").stderr
    assert figure(summary, "N cut") >= 200 and figure(summary, "N% whole") < 90
    assert weight(stacks(tallyho), r"\[cut\];huge;inner;touch$") >= 200
    assert perf(tallyho, "script", "-F", "ip,sym").count(" huge") >= 200


@unwinds
def test_a_buffer_that_is_never_written_cuts_only_the_first_stacks(tallyho, folder):
    with start(build(folder, "-fno-stack-clash-protection"), "untouched") as program:
        program.stdout.readline()
        with attached(tallyho, program.pid, *LOSSLESS):
            do_round(program)
            wait_until(lambda: weight(stacks(tallyho, status=None), "inner;touch$") >= 200)
            do_round(program)
    assert weight(stacks(tallyho), r"^(?!.*\[cut\]).*untouched;for_each_line;inner;touch$") >= 200


@unwinds
@as_root
def test_a_program_in_another_mount_namespace_is_unwound_and_named(tallyho, folder, shapes):
    if subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("mount namespaces are not allowed")
    (folder / "inside").mkdir()
    script = f"mount -t tmpfs none {folder}/inside; cp {shapes} {folder}/inside/it; "
    with start("unshare", "-m", "sh", "-c", script + f"exec {folder}/inside/it burst") as program:
        program.stdout.readline()
        with attached(tallyho, program.pid, "-e", "page-faults:u", "-c", 1000, "--block"):
            do_round(program)
    assert weight(stacks(tallyho), "_start;.*main;for_each_line;burst;touch$") > 0


# Names


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_names_outlast_a_rebuilt_and_a_deleted_program(tallyho, folder, flags):
    program = build(folder, *flags)
    tallyho("record", *LOSSLESS, "--", program, "nested")
    before = stacks(tallyho)
    assert weight(before, "touch$") >= 600
    build(folder, *flags, "-Dtouch=impostor", "-O1")
    assert stacks(tallyho) == before
    program.unlink()
    assert stacks(tallyho) == before


def test_a_program_that_was_deleted_before_the_attach_has_names(tallyho, folder, shapes):
    with start(shutil.copy(shapes, folder / "gone"), "burst") as program:
        program.stdout.readline()
        (folder / "gone").unlink()
        with attached(tallyho, program.pid, "-e", "page-faults:u", "-c", 1000, "--block"):
            do_round(program)
    assert weight(stacks(tallyho), "burst;touch$") > 0


@pytest.mark.parametrize("padding", [0, 9 << 20])
def test_a_program_that_is_overwritten_meanwhile_does_no_harm(tallyho, folder, shapes, padding):
    shutil.copy(shapes, folder / "it")
    (folder / "whole").write_bytes(shapes.read_bytes() + bytes(padding))
    script = "for n in 1 2 3; do cat whole > it; ./it nested; : > it; sleep 0.05; done"
    tallyho("record", *FAULTS, "--", "sh", "-c", script)
    assert stacks(tallyho).total() > 0


# The file


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_perf_agrees_on_counts_and_stacks(tallyho, shapes, options):
    kept, _ = books(tallyho("record", *LOSSLESS, *options, "--", shapes, "nested").stderr)
    assert perf_samples(tallyho) == reported(tallyho)[0]["samples"] == kept
    samples = perf(tallyho, "script", "-F", "ip,sym", "--no-inline").split("\n\n")
    theirs = Counter(";".join(reversed(sample.split()[1::2])) for sample in samples)
    for stack in (f"everywhere;{NESTED}$", f"thread_main;{NESTED}$"):
        assert weight(theirs, stack) == weight(stacks(tallyho), stack) >= 200
    notes = subprocess.check_output([need("readelf"), "-n", shapes], text=True)
    assert re.search(r"Build ID: (\w+)", notes)[1] in perf(tallyho, "buildid-list")


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_a_stream_holds_nothing_but_the_recording(tallyho, folder, options):
    done = tallyho("record", *LOSSLESS, *options, "-o", "-", "--", "echo", "aside", text=False)
    kept, _ = books(done.stderr.decode())
    assert b"aside\n" in done.stderr
    assert perf_samples(tallyho, "-i", "-", input=done.stdout) == kept
    (folder / "perf.data").write_bytes(done.stdout)
    assert reported(tallyho)[0]["samples"] == kept


@pytest.mark.parametrize("options", [[], ["-z"], ["--block", "-m", 8]])
def test_killing_the_recorder_leaves_a_readable_file_and_a_running_target(tallyho, shapes, options):
    with start(shapes, "burst") as program:
        program.stdout.readline()
        with attached(tallyho, program.pid, "-e", "page-faults:u", "-c", 100, *options) as recorder:
            do_round(program)
            wait_until(lambda: "touch" in tallyho("report", status=None).stdout)
            recorder.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            ask(program)
            if "--block" in options:
                wait_until(lambda: state_of(program.pid) == "t")
            recorder.kill()
        wait_until(lambda: state_of(program.pid) == "S")
        assert program.stdout.readline() == "\n"
    assert perf_samples(tallyho) == reported(tallyho)[0]["samples"] > 0


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_a_file_caught_in_the_middle_of_a_write_is_readable(tallyho, folder, shapes, options):
    kept, _ = books(tallyho("record", *LOSSLESS, *options, "--", shapes, "nested").stderr)
    with open(folder / "perf.data", "r+b") as file:
        file.seek(72)  # the feature bits, which are clear while their table moves
        file.write(bytes(8))
    assert perf_samples(tallyho) == reported(tallyho)[0]["samples"] == kept


def test_a_full_disk_leaves_a_readable_file_and_lets_the_command_end(tallyho, folder, shapes):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    command = ["sh", "-c", f"{shapes} turns; touch ended"]
    options = ["-e", "page-faults:u", "-c", 10, "--block"]
    done = tallyho("record", *options, "--", *command, preexec_fn=limit_files, status=125)
    assert "cannot write" in done.stderr and (folder / "ended").exists()
    assert perf_samples(tallyho) == reported(tallyho)[0]["samples"] > 1000


def test_the_file_is_private_and_the_earlier_one_is_kept(tallyho, folder):
    (folder / "perf.data").write_text("earlier")
    tallyho("record", "--", "no-such-command", status=127)
    tallyho("record", "-e", "duration_time", "--", "true", status=125)
    assert [path.name for path in folder.iterdir()] == ["perf.data"]
    tallyho("record", "--", "sh", "-c", "exit 3", status=3)
    assert (folder / "perf.data.old").read_text() == "earlier"
    assert (folder / "perf.data").stat().st_mode & 0o777 == 0o600


# Events


def test_the_clock_stands_in_only_for_an_event_that_was_not_named(tallyho):
    summary = tallyho("record", "--", "true").stderr
    if "no PMU" not in summary:
        pytest.skip("this machine has a PMU")
    assert "cpu-clock: " in summary
    assert "cycles" in tallyho("record", "-e", "cycles", "--", "true", status=125).stderr


def test_other_counters_are_read_with_each_sample(tallyho, shapes):
    events = ["-e", "{page-faults:u,minor-faults:u}:S", "-c", 1000, "--call-graph", "none"]
    tallyho("record", *events, "--", shapes, "turns")
    totals = Counter()
    for line in perf(tallyho, "script", "-F", "event,period").splitlines():
        totals[line.split()[1].split(":")[0]] += int(line.split()[0])
    assert totals["page-faults"] == 180_000
    assert totals["minor-faults"] == pytest.approx(180_000, abs=500)


@as_root
def test_tracepoints_keep_their_fields(tallyho):
    done = tallyho("record", "-e", "sched:sched_process_exec", "--", "env", "true", status=None)
    if done.returncode and "sched_process_exec" in done.stderr:
        pytest.skip(done.stderr)
    assert re.search(r"filename=\S*/true", perf(tallyho, "script"))


def test_switches_are_recorded_for_off_cpu_time(tallyho):
    tallyho("record", "--off-cpu", "--", "sleep", "0.05")
    switches = perf(tallyho, "script", "--show-switch-events")
    assert "SWITCH OUT" in switches and "SWITCH IN" in switches


@needs_translator
def test_the_exact_profile_holds_every_instruction(tallyho, shapes):
    summary = tallyho("record", "--exact", "--", shapes, "nested").stderr
    event = reported(tallyho)[0]
    assert event["period"] == figure(summary, "instructions: N,")
    counts = {function["name"]: function["self"] for function in event["functions"]}
    assert counts["inner"] > 600 and counts["inner"] % 3 == counts["outer"] % 3 == 0
    periods = perf(tallyho, "script", "-F", "period").split()
    assert sum(map(int, periods)) == event["period"]


@needs_translator
def test_exact_samples_have_no_skid(tallyho, folder):
    source = SOURCE / "tests/exact/known.S"  # a loop of ten instructions, run 1,000 times
    subprocess.run([need("gcc"), "-nostdlib", "-static", source, "-o", folder / "it"], check=True)
    tallyho("record", "--exact", "-c", 10, "--", "./it", status=None)
    event = reported(tallyho)[0]
    assert (event["samples"], event["period"]) == (1000, 10_000)
    assert len(set(perf(tallyho, "script", "-F", "ip").split())) == 1


@pytest.mark.parametrize(
    "options, cause",
    [
        ("-F 10 -c 10", "not both"),
        ("-F 99999999", "limit"),
        ("-e cpu-clock -c 100", "nanoseconds"),
        ("--jitter 100", "below 100"),
        ("-e page-faults --jitter 10", "fixed period"),
        ("-e context-switches --block", "kernel"),
        ("--call-graph guess", "unwind"),
        ("-m 99999999", "at most"),
        ("-o missing/file", "missing/file"),
        ("-o .", "directory"),
        ("--exact -e page-faults", "instructions"),
    ],
)
def test_bad_requests_are_refused_before_the_command_runs(tallyho, folder, options, cause):
    assert cause in tallyho("record", *options.split(), "--", "touch", "ran", status=125).stderr
    assert not list(folder.iterdir())


def test_the_example_loses_nothing_in_any_thread():
    output = subprocess.check_output([BUILD / "examples/sample_threads"], text=True, timeout=120)
    threads = re.findall(r"(\d+) samples in \d+ batches, 0 lost", output)
    assert len(threads) == 4 and all(int(kept) >= 500 for kept in threads)
