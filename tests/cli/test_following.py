"""A program that is followed with ptrace behaves as it does alone."""

import errno
import os
import pty
import select
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import need

WAYS = ["stat --per-thread", "stat --function main", "record --block"]
TIMEOUT_RESULTS = {"epoll": 0, "sigtimedwait": -errno.EAGAIN, "semtimedop": -errno.EAGAIN,
                   "io_getevents": 0, "read": -errno.EAGAIN, "send": -errno.EAGAIN}
SUSPENDS = r"""
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
static void tidy_and_stop(int number) {
    sigset_t none = {0};
    puts("<tidied>");
    signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, 0);
    raise(number);
    signal(number, tidy_and_stop);
}
static void refuse(int number) { puts("<refused>"); }
int main(int count, char **words) {
    if (!strcmp(words[1], "handles")) signal(SIGTSTP, tidy_and_stop);
    if (!strcmp(words[1], "refuses")) signal(SIGTSTP, refuse);
    puts("<ready>");
    for (char word[20]; scanf("%19s", word) == 1 && strcmp(word, "quit");)
        if (!strcmp(word, "suspend")) raise(SIGTSTP); else printf("<%s>\n", word);
}
"""
TRACES = r"""
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words) {
    int child = fork(), status, way = *words[1];
    if (!child && way == 't') _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) ?: raise(SIGTRAP));
    if (!child) _exit(sleep(20));
    if (way != 't' && ptrace(way == 'a' ? PTRACE_ATTACH : PTRACE_SEIZE, child, 0, 0)) return 1;
    if (way == 's') ptrace(PTRACE_INTERRUPT, child, 0, 0);
    waitpid(child, &status, 0);
    kill(child, SIGKILL);
    printf("%x\n", status);
}
"""


def build(folder, source, *flags):
    subprocess.run([need("cc"), "-x", "c", "-", "-o", folder / "program", *flags], input=source,
                   text=True, check=True)
    return folder / "program"


def wait(tallyho, call, steps, way=WAYS[0]):
    """The call's result, and its time as a share of its timeout."""
    output = tallyho(*way.split(), "-o", "result", "--", tallyho.program("waits"), call, steps)
    result, taken, timeout = map(int, output.stdout.split())
    return result, taken / timeout


@pytest.mark.parametrize("call", TIMEOUT_RESULTS)
def test_a_call_times_out_however_many_ignored_signals_come(unprivileged, call):
    result, share = wait(unprivileged, call, "*")
    assert result == TIMEOUT_RESULTS[call] and share >= 0.99


@pytest.mark.parametrize("way", WAYS)
def test_the_time_before_a_child_s_end_counts_towards_the_timeout(unprivileged, way):
    # A timeout that began again would take half as long again in every attempt.
    assert any(result == 0 and 0.99 <= share < 1.4
               for result, share in (wait(unprivileged, "epoll", "", way) for _ in range(10)))


@pytest.mark.parametrize("steps, result", [
    ("cd", 1), ("id", 1), ("h", -errno.EINTR), ("ih", -errno.EINTR), ("sc", -errno.EINTR),
    ("isc", -errno.EINTR)])
def test_a_call_ends_for_the_same_causes_as_alone(unprivileged, steps, result):
    assert any(wait(unprivileged, "epoll", steps)[0] == result for _ in range(3))


class Terminal:
    """An interactive shell."""

    def __init__(self):
        self.pid, self.fd = pty.fork()
        if not self.pid:
            os.execvpe("bash", ["bash", "--norc", "-i"], {"PATH": os.environ["PATH"]})
        self.unread = ""

    def type(self, keys, *answers):
        os.write(self.fd, keys.encode())
        for answer in answers:
            while answer not in self.unread:
                assert select.select([self.fd], [], [], 30)[0], f"no {answer} in {self.unread}"
                self.unread += os.read(self.fd, 4096).decode()
            self.unread = self.unread.split(answer, 1)[1]


@pytest.fixture
def terminal():
    shell = Terminal()
    yield shell
    os.close(shell.fd)
    os.waitpid(shell.pid, 0)


@pytest.mark.parametrize("command, keys, answers", [
    ("./program stops", "\x1a", ["Stopped"]),
    ("./program handles", "\x1a", ["<tidied>", "Stopped"]),
    ("sh -c './program handles; true'", "\x1a", ["Stopped"]),
    ("./program stops", "suspend\n", ["Stopped"]),
    ("./program refuses", "\x1a", ["<refused>"])])
def test_job_control(tallyho, folder, terminal, command, keys, answers):
    build(folder, SUSPENDS)
    start = " ".join(tallyho.argv("stat", "--per-thread", "-o", "result", "--", command))
    terminal.type(f"cd {folder}; {start}\n", "<ready>")
    for word in "once", "twice":
        terminal.type(keys, *answers)
        if "Stopped" in answers:
            terminal.type("fg\n", "fg", "./program")
        terminal.type(f"{word}\n", f"<{word}>")
    terminal.type("quit\necho status=$?\n", "status=0")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("request_name", ["traceme", "attach", "seize"])
def test_a_program_may_trace_its_child(tallyho, folder, way, request_name):
    command = [build(folder, TRACES), request_name]
    alone = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    result = tallyho(*way.split(), "-o", "result", "--", *command)
    assert result.stdout == alone
    assert "traced it with ptrace" in (result.stderr if "record" in way
                                       else (folder / "result").read_text())


def test_leak_sanitizer_finds_its_leak(tallyho, folder):
    source = "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 9; i++) malloc(7); }"
    program = build(folder, source, "-w", "-fsanitize=address")
    if "leaked" not in subprocess.run([program], capture_output=True, text=True).stderr:
        pytest.skip("LeakSanitizer does not work here")
    assert "leaked" in tallyho("stat", "--per-thread", "--", program, status=1).stderr


@pytest.mark.parametrize("command", ["./id -u", "./id -u; true"])
def test_a_setuid_program_gains_its_privileges(unprivileged, folder, command):
    if os.geteuid() or os.statvfs(folder).f_flag & os.ST_NOSUID:
        pytest.skip("only root can make a setuid program, where the mount allows one")
    shutil.copy(need("id"), folder)
    os.chown(folder / "id", 65533, 65533)
    os.chmod(folder / "id", 0o4755)
    result = unprivileged("stat", "--per-process", "--", "sh", "-c", command)
    assert result.stdout == "65533\n" and "setuid" in result.stderr


@pytest.mark.parametrize("way", WAYS + ["stat -e calls:malloc"])
def test_a_job_that_outlives_the_run_goes_on_and_gets_no_signal(tallyho, folder, way):
    job = ("trap 'echo continued >>log' CONT; touch ready; until [ -e go ]; do sleep 0.05; done; "
           "echo done >>log")
    script = f'sh -c "{job}" >/dev/null 2>&1 & until [ -e ready ]; do sleep 0.01; done'
    try:
        tallyho(*way.split(), "-o", "result", "--", "sh", "-c", script)
    finally:
        (folder / "go").touch()
    log, deadline = Path(folder, "log"), time.monotonic() + 30
    while not (log.exists() and "done" in log.read_text()) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert log.read_text() == "done\n"
