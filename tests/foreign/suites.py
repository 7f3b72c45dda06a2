"""Other projects' tests, from Debian's packages.

Each list names what may run, so a new release of a package adds nothing unread. No test here uses
the network, even loopback, and no stressor touches more than its own processes and scratch files.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Outcomes = dict[str, str]


class Skip(Exception):
    """The test cannot run here, for the reason given."""


@dataclass(frozen=True)
class Command:
    words: list[str]
    folder: Path | None = None  # where it must run, if not in an empty one


@dataclass(frozen=True)
class Suite:
    short: list[str]  # the tests that CI runs
    others: list[str]
    prepare: Callable[[str, Path], Command]  # takes a test, and a folder that lasts between runs
    parse: Callable[[str], Outcomes]  # from the output to each case's outcome


PYTHON = "/usr/bin/python3.11"
PYTHON_LEFT_OUT = [
    "TestSendfile",  # connects over loopback
    "test_utime_current*",  # compares a file's time with the clock, which --pin all sets apart
    "test_user",  # starts a program as another user, which `record --exact` reports as an error
]


def prepare_python(test: str, _cache: Path) -> Command:
    if not Path("/usr/lib/python3.11/test/test_os.py").exists():
        raise Skip("libpython3.11-testsuite is not installed")
    ignored = [f"--ignore={pattern}" for pattern in PYTHON_LEFT_OUT]
    return Command([PYTHON, "-B", "-m", "test", "-v", "-u", "none", *ignored, f"test_{test}"])


def parse_python(output: str) -> Outcomes:
    # What a case prints comes between its name and its outcome, so only failures are matched by
    # name, from the summary.
    begun = dict.fromkeys(re.findall(r"^\w+ \(([\w.]+)\)", output, re.M), "ran")
    skipped = re.findall(r"^\w+ \(([\w.]+)\)(?:\n.*)? \.\.\. skipped", output, re.M)
    failed = re.findall(r"^(?:FAIL|ERROR): \w+ \(([\w.]+)\)", output, re.M)
    return begun | dict.fromkeys(skipped, "skipped") | dict.fromkeys(failed, "failed")


# For packages that can't run whole, the tests that do.
GO_CHOSEN = {
    "runtime": "Test(Stack|Chan|Select|Defer|Panic|Recover|Gc|GC[^T]|Finalizer|Preempt|Callers|Map"
               "|Memmove|Memclr|Goexit|Yield|StopTheWorld|LockOSThread$)",
    "os/exec": "Test(Echo|Cat|Exit|Pipes|Stdin|Context|IgnorePipe|OutputStderr|NoExist)",
    "os": "Test(Read|Write|Seek|Pipe|Kill|StartProcess|Getppid|Executable|EPIPE|StdPipe|Closed)",
}


def prepare_go(package: str, cache: Path) -> Command:
    if not shutil.which("go"):
        raise Skip("golang-go is not installed")
    environment = os.environ | {"GOPROXY": "off", "GOFLAGS": "", "GOCACHE": str(cache / "go")}
    program = cache / (package.replace("/", "-") + ".test")
    # Debian's Go has no zoneinfo.zip, which the tests of time need unless the zones are built in.
    subprocess.run(["go", "test", "-c", "-vet=off", "-tags=timetzdata", "-o", program, package],
                   cwd=cache, env=environment, check=True)
    source = subprocess.check_output(["go", "list", "-f", "{{.Dir}}", package], cwd=cache,
                                     env=environment, text=True)
    chosen = GO_CHOSEN.get(package, "Test")
    return Command([str(program), "-test.v", "-test.short", f"-test.run=^{chosen}"],
                   Path(source.strip()))


def parse_go(output: str) -> Outcomes:
    # The names of subtests may hold times and random numbers, and a failure reaches their parent.
    return {name: word for word, name in re.findall(r"^--- (PASS|FAIL|SKIP): (\S+)", output, re.M)}


STRESSOR_OPTIONS = {
    "far-branch": "--far-branch-ops 1",  # a second of the pinned clock has four billion branches
    "malloc": "--malloc-max 1024",
    "mmap": "--mmap-bytes 4M",
    "mremap": "--mremap-bytes 4M",
    "pthread": "--pthread-max 32",
    "userfaultfd": "--userfaultfd-bytes 4M",
    "vm": "--vm-bytes 8M",
    "vm-rw": "--vm-rw-bytes 4M",
    "zombie": "--zombie-max 512",  # with few, it checks a child that has yet to run
}


def prepare_stressor(name: str, _cache: Path) -> Command:
    if not shutil.which("stress-ng"):
        raise Skip("stress-ng is not installed")
    return Command(["stress-ng", f"--{name}", "1", "--timeout", "1", "--verify", "--metrics-brief",
                    "--no-oom-adjust", *STRESSOR_OPTIONS.get(name, "").split()])


def parse_stressor(output: str) -> Outcomes:
    rows = re.findall(r"^stress-ng: \w+: +\[\d+\] ([\w-]+) +(\d+) +\d+\.\d", output, re.M)
    outcomes = {name: "did work" if int(count) else "did nothing" for name, count in rows}
    has_failed = re.search(r"^stress-ng: (fail|error):", output, re.M)
    return outcomes | {"checks": "failed" if has_failed else "passed"}


SUITES = {
    "python": Suite(
        "fork1 select mmap struct thread".split(),
        """bz2 cmd_line ctypes decimal exceptions faulthandler fcntl file_eintr float gc generators
        io itertools json lzma math os poll popen posix pty queue re resource signal subprocess sys
        tempfile threading threadsignals unicode wait3 wait4 zlib""".split(),
        prepare_python, parse_python),
    "go": Suite(
        "sync sort".split(),
        """bytes compress/flate crypto/aes crypto/sha256 encoding/json io math math/big os os/exec
        os/signal reflect regexp runtime runtime/debug runtime/pprof strconv strings sync/atomic
        time""".split(),
        prepare_go, parse_go),
    "stress-ng": Suite(
        "context sigfpe sigq sigsegv vfork".split(),
        """alarm atomic bad-altstack branch cpu dynlib eventfd exit-group far-branch fault fifo
        flushcache fork fp fp-error funccall funcret futex goto icache itimer longjmp malloc matrix
        memcpy mmap mprotect mremap mutex nanosleep nop pipe poll pthread ptrace qsort regs rseq sem
        sigabrt sigchld sigfd sigio signal signest sigpending sigpipe sigrt sigsuspend
        sigtrap str switch timer timerfd userfaultfd usersyscall vdso vecmath vm vm-rw vm-segv wait
        x86syscall zlib zombie""".split(),
        prepare_stressor, parse_stressor),
}
