"""Every way to measure, and runs of them that must leave nothing behind."""

import contextlib
import ctypes
import fcntl
import json
import os
import shlex
import signal
import subprocess
import termios
import threading
from collections import namedtuple
from pathlib import Path

from harness import json_lines

IS_FULL_SIZE = bool(os.environ.get("TALLYHO_STRESS"))
PATIENCE_SECONDS = 900 if IS_FULL_SIZE else 120
EARLIER = b"an earlier result\n"
FAULTS = ["-e", "page-faults:u"]
STAT = ["stat", "--json", "-o", "out"]
RECORD = ["record", "-o", "out"]

MODES = {
    "stat": [*STAT, *FAULTS],
    "per-thread": [*STAT, *FAULTS, "--per-thread", "-I", 200],
    "function": [*STAT, *FAULTS, "--function", "tick"],
    "calls": [*STAT, "-e", "calls:tick"],
    "exact": [*STAT, "--exact", "-e", "instructions,calls:tick"],
    "record": [*RECORD, *FAULTS, "-c", 1],
    "block": [*RECORD, *FAULTS, "-c", 1, "--block"],
    "record-exact": [*RECORD, "--exact"],
    "top": ["top", *FAULTS, "-d", 0.05],
    "compare": ["compare", *FAULTS, "-r", 2, "-w", 0, "--save", "out"],
}
if IS_FULL_SIZE:
    MODES |= {"intervals": [*MODES["stat"], "-I", 20],
              "per-process": [*MODES["stat"], "--per-process"],
              "compressed": [*MODES["record"], "-z"]}
ATTACHING_MODES = [name for name in MODES if "exact" not in name and name != "compare"]

Segment = namedtuple("Segment", "number size users")


def sized(quick, full):
    return full if IS_FULL_SIZE else quick


def ptrace(request, pid=0, data=0):
    requests = {"TRACEME": 0, "DETACH": 17, "SYSCALL": 24, "SETOPTIONS": 0x4200}
    return ctypes.CDLL(None).ptrace(requests[request], pid, None, ctypes.c_long(data))


def discard(fd):
    with contextlib.suppress(OSError):
        while os.read(fd, 65536):
            pass


class Run:
    """One mode on one target, a list or a process's number, over an earlier result."""

    def __init__(self, tallyho, mode, target, prepare=None, is_traced=False, has_terminal=False,
                 is_a_job=False):
        self.tallyho, self.mode, self.out = tallyho, mode, tallyho.folder / "out"
        for stale in tallyho.folder.iterdir():
            stale.unlink()
        self.out.write_bytes(EARLIER)
        self.out.chmod(0o666)
        self.calls = []
        if isinstance(target, int):
            target = ["-p", target]
        else:
            target = ["--", *([shlex.join(map(str, target))] if mode == "compare" else target)]
        self.screen, terminal = os.openpty()

        def before_exec():
            for number in signal.SIGINT, signal.SIGHUP, signal.SIGTSTP:
                signal.signal(number, signal.SIG_DFL)
            if is_a_job and mode != "top":  # SIGTSTP stops only a job
                os.setpgid(0, 0)
            else:
                os.setsid()
            if has_terminal or mode == "top":
                fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
            if prepare:
                prepare()
            if is_traced:
                ptrace("TRACEME")

        self.process = tallyho.start(
            *MODES[mode], *target, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, preexec_fn=before_exec,
            env={**os.environ, "TERM": "xterm"})
        self.terminal = terminal
        self.reader = threading.Thread(target=discard, args=[self.screen], daemon=True)
        self.reader.start()

    def system_calls(self):
        """Holds a traced tool before each system call of its main thread, and gives its number.
        The tool is let go when the generator is closed."""
        pid, at_call = self.process.pid, signal.SIGTRAP | 0x80
        os.waitpid(pid, 0)
        ptrace("SETOPTIONS", pid, 0x11)  # to tell calls and execs from signals
        stops = passed_on = 0
        try:
            while ptrace("SYSCALL", pid, passed_on) == 0:
                change = os.waitid(os.P_PID, pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
                if change.si_code != os.CLD_TRAPPED:
                    return
                number = os.WSTOPSIG(os.waitpid(pid, 0)[1])
                passed_on = 0 if number & 0x7f == signal.SIGTRAP else number
                stops += number == at_call
                if number == at_call and stops % 2:
                    self.calls.append(int(Path(f"/proc/{pid}/syscall").read_text().split()[0]))
                    yield self.calls[-1]
        finally:
            ptrace("DETACH", pid)

    def finish(self):
        """Waits until the tool and all that it started have closed their output."""
        try:
            self.stdout, self.stderr = self.process.communicate(timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            raise
        finally:
            os.close(self.terminal)
            self.reader.join()
            os.close(self.screen)
        self.status = self.process.returncode
        return self

    def segments(self):
        """The System V shared memory that the tool made."""
        table = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()]
        return [Segment(int(row[1]), int(row[3]), int(row[6]))
                for row in table if row[4] == str(self.process.pid)]

    def clear_leftovers(self):
        """Names the files and the shared memory that should have gone with it."""
        segments = [segment for segment in self.segments() if not segment.users]
        for segment in segments:
            ctypes.CDLL(None).shmctl(segment.number, 0, None)
        return segments + [path.name for path in self.out.parent.iterdir()
                           if path.name not in ("out", "out.old")]

    def has_kept_earlier(self):
        return any(path.read_bytes() == EARLIER for path in self.out.parent.glob("out*"))

    def rows(self):
        return json_lines(self.out.read_text())[1:]

    def profile(self):
        report = self.tallyho("report", "-i", "out", "--format", "json", timeout=PATIENCE_SECONDS)
        return json.loads(report.stdout)["events"][0]

    def was_cut_short(self):
        """Intervals are written in place as they come, so a write that fails leaves a part."""
        return "-I" in MODES[self.mode] and "cannot write" in self.stderr

    def check_output(self):
        """The earlier result is still there, or a new one that can be read has its place."""
        if MODES[self.mode][0] == "record":
            assert self.has_kept_earlier()
            if self.out.exists() and self.out.read_bytes() != EARLIER:
                self.tallyho("report", "-i", "out")
        elif not self.has_kept_earlier() and not self.was_cut_short():
            assert self.rows()
