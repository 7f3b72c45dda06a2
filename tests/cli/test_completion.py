"""Completion, asked directly and through each shell."""

import os
import pty
import re
import select
import subprocess

import pytest
from harness import BUILD, SOURCE, need

ENVIRONMENT = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}", "TERM": "dumb"}


def complete(tallyho, *words):
    kind, *lines = tallyho("complete", "--", *words).stdout.splitlines()
    return [line.split("\t")[0] for line in lines] if kind == "words" else kind


def test_every_command_and_option_in_the_help_is_offered(tallyho):
    commands = re.findall(r"^  (\w+) ", tallyho("--help").stdout, re.M)
    assert "stat" in commands and "complete" not in commands
    assert complete(tallyho, "") == commands
    for command in commands:
        options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", tallyho(command, "--help").stdout, re.M)
        assert complete(tallyho, command, "-") == options


@pytest.mark.parametrize("words, expected", [
    (["help", "doc"], ["doctor"]),
    (["stat", "--per-t"], ["--per-thread"]),
    (["stat", "-e", "task-cl"], ["task-clock"]),
    (["stat", "-e", "cycles,{TASK-cl"], ["cycles,{task-clock"]),
    (["stat", "--event=task-cl"], ["--event=task-clock"]),
    (["encode", "task-cl"], ["task-clock"]),
    (["stat", "-r", ""], []),
    (["stat", "-o", ""], "files"),
    (["list", "--catalog", ""], "folders"),
    (["stat", "-e", "cycles", "x"], "command 4"),
    (["stat", "--json", "--", "xz", "-"], "command 4"),
    (["stat", "-o", "--", "xz", "-e", ""], "command 4"),
])
def test_a_word_is_completed_by_its_place(tallyho, words, expected):
    assert complete(tallyho, *words) == expected


def type_into(shell, setup, line, folder):
    """The words that the shell holds once the line has been typed, with a tab after it."""
    controller, terminal = pty.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen([need("setsid"), "--ctty", *shell], cwd=folder, **streams,
                          env={**ENVIRONMENT, "HOME": str(folder)}) as process:
        try:
            # Ctrl-A goes to the line's start, so that the line is printed and not run.
            os.write(controller, f"{setup}\n{line}\t\x01printf '<%s>' \n".encode())
            seen = ""
            while not (match := re.search(r"<tallyho>(\S*)\s", seen)):
                assert select.select([controller], [], [], 60)[0], seen
                seen += os.read(controller, 4096).decode(errors="replace")
            return re.findall(r"<(.*?)>", match[1])
        finally:
            process.kill()
            os.close(controller)
            os.close(terminal)


LINES = [
    ("tallyho doc", ["doctor"]),
    ("tallyho stat -e cycles:u,task-cl", ["stat", "-e", "cycles:u,task-clock"]),
    ("tallyho stat --event=task-cl", ["stat", "--event=task-clock"]),
    ("tallyho stat -o cou", ["stat", "-o", "counts.txt"]),
    ("tallyho stat -- sha512s", ["stat", "--", "sha512sum"]),
]


@pytest.mark.parametrize("line, expected", LINES)
def test_bash(folder, line, expected):
    (folder / "counts.txt").touch()
    setup = f"source '{SOURCE}/completion/tallyho.bash'"
    assert type_into([need("bash"), "--norc", "-o", "emacs"], setup, line, folder) == expected


@pytest.mark.parametrize("line, expected", LINES)
def test_zsh(folder, line, expected):
    (folder / "counts.txt").touch()
    (folder / "_tallyho").symlink_to(SOURCE / "completion/tallyho.zsh")
    setup = "bindkey -e; fpath+=($PWD); autoload compinit; compinit -u -D"
    assert type_into([need("zsh"), "-f"], setup, line, folder) == expected


@pytest.mark.parametrize("line, expected", LINES)
def test_fish(folder, line, expected):
    (folder / "counts.txt").touch()
    script = f"source '{SOURCE}/completion/tallyho.fish'; complete -C '{line}'"
    answer = subprocess.check_output([need("fish"), "--no-config", "-c", script], cwd=folder,
                                     env={**ENVIRONMENT, "HOME": str(folder)}, text=True)
    assert answer.split()[0] == expected[-1]
