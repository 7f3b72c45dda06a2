"""Running the command from tests."""

import ctypes
import functools
import json
import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TALLYHO_BUILD", SOURCE / "build"))
HAS_TRANSLATOR = (BUILD / "tallyho-translator").exists()
NO_TRANSLATOR = "this build has no translator, which needs x86-64 and no sanitizer"
needs_translator = pytest.mark.skipif(not HAS_TRANSLATOR, reason=NO_TRANSLATOR)


@functools.cache
def has_events():
    """Asks the kernel itself, so that no fault in the product can make tests skip."""
    number = {"x86_64": 298, "aarch64": 241, "ppc64le": 319}[os.uname().machine]
    software, size, user_mode_only = 1, 64, 0b1100000
    attribute = struct.pack("II32xQ16x", software, size, user_mode_only)
    event = ctypes.CDLL(None).syscall(number, attribute, 0, -1, -1, 0)
    return event >= 0 and not os.close(event)


def need_events():
    if not has_events():
        pytest.skip("perf events are denied to this user")


def need_translator():
    if not HAS_TRANSLATOR:
        pytest.skip(NO_TRANSLATOR)


def opens_events(words):
    """Whether a command line of Tallyho's, from its command's name on, measures with the kernel."""
    is_exact = {"--exact", "--cpu-level", "--pin", "--no-pin", "--pin-random", "--simulate"} & {
        str(word).split("=")[0] for word in words}
    return bool(words) and words[0] in ("stat", "record", "top", "compare") and not is_exact


def need(program):
    """The path of a program. Skips the test if it is not installed."""
    if program == "perf":
        need_events()
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def data(name):
    """A file of the data from real hardware. Skips the test if that is absent."""
    path = Path(os.environ.get("TALLYHO_TEST_DATA", SOURCE / "../shared/data"), name)
    return path if path.exists() else pytest.skip(f"the test data has no {name}")


def run(*command, **variables):
    """The output of a program that must succeed."""
    result = subprocess.run([need(str(command[0])), *map(str, command[1:])], text=True,
                            capture_output=True, env={**os.environ, **variables}, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_json_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def event_of(tallyho, *options):
    """The first event of the JSON report."""
    return json.loads(tallyho("report", "--format", "json", *options).stdout)["events"][0]


def values_by_name(rows):
    return {row.get("event") or row["metric"]: row["value"] for row in rows}


class Tallyho:
    """The command of one build, run in one folder, behind a prefix such as setpriv."""

    def __init__(self, build, folder, prefix=()):
        self.build, self.folder, self.prefix = build, folder, list(prefix)

    def program(self, name):
        """One of tests/programs."""
        return self.build / "tests/programs" / name

    def argv(self, *arguments):
        if opens_events(arguments):
            need_events()
        return [str(word) for word in (*self.prefix, self.build / "tallyho", *arguments)]

    def __call__(self, *arguments, status=0, **options):
        """Runs it to the end, and checks its exit status unless that is None."""
        options = {"cwd": self.folder, "text": True, "timeout": 120, **options}
        result = subprocess.run(self.argv(*arguments), capture_output=True, **options)
        assert status in (None, result.returncode), result.stderr
        return result

    def start(self, *arguments, **options):
        return subprocess.Popen(self.argv(*arguments), cwd=self.folder, text=True, **options)

    def stat(self, *arguments, **options):
        """The rows of `stat --json`, without the header."""
        self("stat", "--json", "-o", "counts.json", *arguments, **options)
        return json_lines((self.folder / "counts.json").read_text())[1:]
