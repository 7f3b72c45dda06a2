"""Types an example's commands at a terminal, in a folder that has what examples name."""

import contextlib
import os
import pty
import re
import select
import signal
import subprocess
import time
from pathlib import Path

from harness import SOURCE

# `pidof` starts the program, so that only our own is ever measured. The project's `make test`
# can't run inside itself, so `make` only proves that its targets exist.
PRELUDE = f"""set -e -o pipefail
stty rows 24 cols 100
pidof() {{ ./"$1" >/dev/null & echo $!; }}
make() {{ MAKEFLAGS= command make --dry-run -C '{SOURCE}' "$@"; }}
sudo() {{ [ "$1" = make ] && "$@"; }}
"""


def waits_for_interrupt(pid):
    """Whether this is a Tallyho that has attached, with no command to say for how long."""
    words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    return (words[0] == "tallyho" and "-p" in words and not {"--", "stacks"} & set(words) and
            any("perf_event" in os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()))


def interrupt_attached(shell, interrupted):
    with contextlib.suppress(OSError):  # they come and go
        for pid in Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text().split():
            if pid not in interrupted and waits_for_interrupt(pid):
                interrupted.add(pid)
                os.kill(int(pid), signal.SIGINT)


def watch(shell, terminal):
    output, interrupted, deadline = b"", set(), time.monotonic() + 300
    while time.monotonic() < deadline:
        has_ended = os.waitid(os.P_PID, shell.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if select.select([terminal], [], [], 0 if has_ended else 0.02)[0]:
            output += os.read(terminal, 65536)
        elif has_ended:
            break
        interrupt_attached(shell, interrupted)
    return re.sub(r"\x1b\[[\d;]*m|\r", "", output.decode(errors="replace"))


def type_commands(commands, folder, environment):
    """The exit status of the first that failed, and what the terminal showed."""
    terminal, device = pty.openpty()
    script = PRELUDE + "".join(f"{command}\n" for command in commands) + "exit"
    shell = subprocess.Popen(["setsid", "--ctty", "bash", "-c", script], cwd=folder,
                             env=environment, stdin=device, stdout=device, stderr=device)
    try:
        output = watch(shell, terminal)
    finally:
        os.killpg(shell.pid, signal.SIGKILL)
        os.close(terminal)
        os.close(device)
    return shell.wait(), output
