"""Something happens just before a system call of the tool: it gets a signal, or its target dies.
`make stress` tries every call in turn, and `make test` a few that are spread over them."""

import contextlib
import itertools
import os
import platform
import subprocess
import time
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM, SIGTSTP

import pytest
from stress import ATTACHING_MODES, PATIENCE_SECONDS, Run, sized

STRIDE = sized(151, 1)
PPOLL, SHMAT, SHMCTL, LINKAT = {"x86_64": (271, 30, 31, 265), "aarch64": (73, 196, 195, 37),
                                "ppc64le": (281, 397, 396, 294)}[platform.machine()]
# Those of one kind take the same path, so they share the stages between them.
SIGNALS = {"caught": [SIGINT, SIGTERM, SIGHUP], "kill": [SIGKILL], "stop": [SIGSTOP, SIGTSTP]}


def stages():
    return itertools.count(sized(90, 0), STRIDE)


def at_stage(run, stage, action):
    """False if the tool ends before that stage."""
    with contextlib.closing(run.system_calls()) as calls:
        for _ in itertools.islice(calls, stage, None):
            action()
            return True
    return False


def was_killed_midway(run):
    """Sharing memory takes three calls and replacing a file two, and SIGKILL can part them."""
    return run.status == -SIGKILL and (run.calls[-1] in (SHMAT, SHMCTL) or run.calls[-2] == LINKAT)


def is_as_expected(run, number):
    if number in SIGNALS["stop"] or run.status == 0:
        return run.status == 0
    if number == SIGKILL:
        return run.mode == "top" or run.stdout in ("", "began\nended 0\n")
    return run.status in (-number, 128 + number) or "tallyho: interrupted" in run.stderr


@pytest.mark.parametrize("kind", SIGNALS)
def test_a_signal_at_any_stage_leaves_nothing_behind(tallyho, mode, kind):
    command = ["sh", "-c", f"echo began; {tallyho.program('storm')} execs 2; echo ended $?"]
    faults = []
    for stage, number in zip(stages(), itertools.cycle(SIGNALS[kind])):
        run = Run(tallyho, mode, command, is_traced=True, is_a_job=kind == "stop")
        pid = run.process.pid
        is_reached = at_stage(run, stage, lambda: os.kill(pid, number))
        if is_reached and kind == "stop":
            os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            os.kill(pid, SIGCONT)
        run.finish().check_output()
        leftovers = run.clear_leftovers()
        if (leftovers and not was_killed_midway(run)) or not is_as_expected(run, number):
            faults.append((stage, number, run.status, run.stdout, run.stderr, leftovers))
        if not is_reached:
            break
    assert not faults


@pytest.mark.parametrize("mode", ["exact", "function", "calls", "block"], indirect=True)
def test_a_command_that_needs_answers_outlives_a_killed_tool(tallyho, mode):
    storm = tallyho.program("storm")
    run = Run(tallyho, mode, ["sh", "-c", f"kill -KILL $PPID; {storm} execs 2; echo ended $?"])
    assert run.finish().stdout == "ended 0\n"


@contextlib.contextmanager
def running_storm(tallyho):
    command = [tallyho.program("storm"), "steady", "3"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as storm:
        try:
            storm.stdout.readline()
            yield storm
        finally:
            storm.kill()


def before_waiting(run, stage, action):
    """Acts at that stage or, if that comes first, as the tool begins to wait. False then."""
    with contextlib.closing(run.system_calls()) as calls:
        early = itertools.takewhile(lambda call: call != PPOLL, calls)
        is_reached = any(True for _ in itertools.islice(early, stage, None))
        action(run)
    return is_reached


@pytest.mark.parametrize("mode", ATTACHING_MODES)
def test_a_target_may_die_at_any_stage_of_the_attach(tallyho, mode):
    faults = []
    for stage in stages():
        with running_storm(tallyho) as storm:
            def kill_target(run):
                storm.kill()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    storm.wait(0.05 * (stage % 2))  # a zombie, or gone altogether
            run = Run(tallyho, mode, storm.pid, is_traced=True)
            is_reached = before_waiting(run, stage, kill_target)
            run.finish().check_output()
        if run.clear_leftovers() or (run.status and "there is no process" not in run.stderr):
            faults.append((stage, run.status, run.stderr))
        if not is_reached:
            break
    assert not faults


@pytest.mark.parametrize("mode", ATTACHING_MODES)
def test_a_target_outlives_a_tool_that_is_ended_during_the_attach(tallyho, mode):
    with running_storm(tallyho) as storm:
        for stage, number in zip(stages(), itertools.cycle([SIGKILL, SIGINT])):
            run = Run(tallyho, mode, storm.pid, is_traced=True)
            is_reached = before_waiting(run, stage, lambda run: os.kill(run.process.pid, number))
            run.finish().check_output()
            assert run.status in (0, -number) and not run.clear_leftovers(), (stage, run.stderr)
            if not is_reached:
                break
        storm.communicate(timeout=PATIENCE_SECONDS)
        assert storm.returncode == 0


def test_ctrl_c_at_any_stage_reaches_the_command(tallyho):
    def press(run):
        os.write(run.screen, b"\x03")
        while "ShdPnd:\t0000000000000000" in Path(f"/proc/{run.process.pid}/status").read_text():
            time.sleep(0.001)

    for stage in itertools.count(0, sized(11, 1)):
        run = Run(tallyho, "stat", ["sleep", "1000"], is_traced=True, has_terminal=True)
        is_reached = before_waiting(run, stage, press)
        assert run.finish().status in (-SIGINT, 128 + SIGINT), stage
        if not is_reached:
            break


def test_top_may_be_suspended_after_it_has_left_the_screen(tallyho):
    run = Run(tallyho, "top", ["true"], is_traced=True, is_a_job=True)
    handlers = []
    with contextlib.closing(run.system_calls()) as calls:
        for _ in calls:
            status = Path(f"/proc/{run.process.pid}/status").read_text()
            handlers.append(int(status.split("SigCgt:")[1].split()[0], 16) >> (SIGTSTP - 1) & 1)
    assert run.finish().status == 0
    assert any(handlers) and not handlers[-1]
