"""`top` in a real terminal: a tmux server of the test's own."""

import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import need

FAULTS = ("-e", "page-faults:u", "-c", "50", "-d", "0.1")
PATIENCE_SECONDS = 60


class Terminal:
    def __init__(self, tallyho):
        self.tallyho = tallyho
        self.command = [need("tmux"), "-f", os.devnull, "-S", tallyho.folder / "tmux"]

    def tmux(self, *arguments):
        words = [*self.command, *arguments]
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout

    def top(self, *arguments, before="", after=""):
        """Starts top, in a shell that afterwards tells its status and the terminal's state."""
        top = shlex.join(self.tallyho.argv("top", *arguments))
        script = f"""trap : INT; modes=$(stty -g); {before} {top} {after}; status=$?
            [ "$modes" = "$(stty -g)" ] && echo "restored, status $status."; read -r line"""
        size = ("-x", "100", "-y", "40")
        self.tmux("new-session", "-d", *size, "-c", self.tallyho.folder, "sh", "-c", script)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait_for(self, pattern):
        """The screen, once it matches."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not re.search(pattern, screen := self.tmux("capture-pane", "-p"), re.MULTILINE):
            assert time.monotonic() < deadline, f"no {pattern!r} in:\n{screen}"
            time.sleep(0.05)
        return screen


@pytest.fixture
def terminal(tallyho):
    terminal = Terminal(tallyho)
    yield terminal
    terminal.tmux("kill-server")


@pytest.fixture
def program(tallyho):
    """Without debug information, so that the inlined code counts as its callers'."""
    copy = tallyho.folder / "faulting_tree"
    subprocess.run([need("objcopy"), "--strip-debug", tallyho.program(copy.name), copy], check=True)
    return copy


@pytest.fixture
def running(program):
    """A process that faults without end."""
    with subprocess.Popen([program, "--forever"]) as process:
        yield process
        process.kill()


def test_keys_change_the_view_and_quitting_ends_the_command(terminal, program):
    terminal.top(*FAULTS, "--", program, "--forever")
    terminal.wait_for(r"in the last [\s\S]* faulting_tree +late$")
    terminal.press("a")
    terminal.wait_for(r"in all [\s\S]*Function\n.* late\n.* early$")
    terminal.press("s")
    terminal.wait_for(r"Function\n +0\.\d% +[1-9]\d\.\d% ")
    terminal.press("o")
    terminal.wait_for(r"Path\n[\s\S]*/faulting_tree$")
    terminal.press("t")
    screen = terminal.wait_for(r"Name\n[\s\S]*<b>late$")
    pid = re.search(r"(\d+)/\d+ +<b>late", screen)[1]
    terminal.press("p")
    terminal.wait_for("^Paused")
    terminal.press("q")
    terminal.wait_for(r"samples in all[\s\S]*restored, status 0\.")
    assert not Path("/proc", pid).exists()


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_an_attached_process_runs_on_after_a_resize_and_the_end(terminal, running, key):
    terminal.top(*FAULTS, "-p", running.pid)
    terminal.wait_for(" late$")
    terminal.tmux("resize-window", "-x", "30", "-y", "8")
    terminal.wait_for(r"\A(.*\n){7}q quit")
    terminal.tmux("resize-window", "-x", "100", "-y", "40")
    terminal.press(key)
    terminal.wait_for(r"restored, status 0\.")
    assert running.poll() is None


def test_the_commands_output_is_kept_and_shown_after_it_ends(terminal, tallyho):
    script = "cat; echo to a file; seq 100000 >&2; echo last words >&2; exit 3"
    terminal.top(*FAULTS, "--", "sh", "-c", script, after="> output")
    screen = terminal.wait_for(r"restored, status 0\.")
    assert "100000\nlast words\n" in screen
    assert "ended with status 3" in screen
    assert (tallyho.folder / "output").read_text() == "to a file\n"


@pytest.mark.parametrize("before, name, cause", [
    ("", "./absent", "No such file"),
    ("TERM=dumb", "true", "terminal of type 'dumb'"),
    ("TERM=nonesuch", "true", "terminal of type 'nonesuch'"),
])
def test_a_failure_leaves_the_terminal_usable_and_names_the_cause(terminal, before, name, cause):
    terminal.top(*FAULTS, "--", name, before=before)
    assert cause in terminal.wait_for(r"restored, status 2\.")


def test_without_a_terminal_it_points_to_record(tallyho):
    result = tallyho("top", "--", "true", status=2, start_new_session=True)
    assert "needs a terminal" in result.stderr and "tallyho record" in result.stderr


def test_a_python_job_leads_with_its_functions(terminal):
    if not (3, 10) <= sys.version_info < (3, 15):
        pytest.skip("this Python's frames are not read")
    job = "def add_up():\n while True: sum(range(10**6))\nadd_up()"
    terminal.top("-d", "0.2", "--", sys.executable, "-c", job)
    terminal.wait_for(r"Python function.*\n.* \[python\] +add_up$[\s\S]* Function$")
    terminal.press("q")
    terminal.wait_for("restored, status 0")
