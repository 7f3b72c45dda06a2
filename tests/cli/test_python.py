"""Python's frames in stacks, with each version of CPython that is on the PATH."""

import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import need, need_translator

SOURCE = Path(__file__).resolve().parents[2]
JOB = SOURCE / "tests/python/job.py"
MARKS = {"[uncertain join]", "[Python frames not read]"}


def ask(python, expression):
    program = f"import sys, sysconfig; print({expression})"
    return subprocess.run([python, "-c", program], capture_output=True, text=True).stdout.strip()


def installed(version):
    """The interpreter itself, and not a version manager's script."""
    path = shutil.which(f"python{version}")
    return path and ask(path, "sys.executable") or pytest.skip(f"python{version} is not installed")


@pytest.fixture(scope="module", params=["3.10", "3.11", "3.12", "3.13", "3.14"])
def python(request):
    return installed(request.param)


def folded(tallyho, *options):
    lines = tallyho("report", "--format", "folded", *options).stdout.splitlines()
    return Counter({tuple(line.rsplit(" ", 1)[0].split(";")): int(line.split()[-1])
                    for line in lines})


def record(tallyho, python, *arguments):
    tallyho("record", "--", python, shutil.copy(JOB, tallyho.folder), *arguments)
    return folded(tallyho)


def joined(stacks, function):
    found = [stack for stack in stacks if function in stack and not MARKS & set(stack)]
    assert found, f"no joined stack has {function}"
    return found


def in_order(stack, *functions):
    rest = iter(name.split(" (")[0] for name in stack)
    return all(function in rest for function in functions)


def line_of(text):
    return next(i for i, line in enumerate(JOB.read_text().splitlines(), 1) if text in line)


@contextmanager
def stuck(python):
    with subprocess.Popen([python, JOB, "stuck", "100"], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield process.pid
        finally:
            process.kill()


def test_layouts_agree_with_the_headers(python, folder):
    headers = Path(ask(python, "sysconfig.get_path('include')"))
    if not (headers / "internal").exists():
        pytest.skip(f"{python} has no headers")
    subprocess.run([need("cc"), "-w", f"-I{headers}", f"-I{SOURCE}/src", "-o", folder / "check",
                    "-xc", SOURCE / "tests/python/check_layout.c.in"], check=True)
    assert subprocess.check_output([folder / "check"], text=True) == ""


def test_the_report_leads_with_python_functions_and_has_their_lines(tallyho, python):
    record(tallyho, python, "shares")
    assert re.search(rf"Python function.*\n.* job.py:{line_of('def spin')} +spin\n",
                     tallyho("report").stdout)
    assert re.search(rf"job.py:{line_of('range(2000)')} +spin",
                     tallyho("report", "--sort", "line").stdout)


def test_native_frames_lie_between_a_caller_and_its_callback(tallyho, python):
    for stack in joined(record(tallyho, python, "callback"), "key"):
        assert in_order(stack, "Py_BytesMain", "<module>", "callback", "key") or in_order(
            stack, "_start", "<module>", "callback", "key")
        assert stack.index("key") > stack.index("callback") + 1


def test_short_calls_are_joined_to_their_own_callers(tallyho, python):
    stacks = record(tallyho, python, "alternate")
    inside = [stack for stack in joined(stacks, "alternate") if "adler32" in "".join(stack)]
    right = sum(stacks[stack] for stack in inside if "checksum" in stack)
    assert right >= 0.95 * sum(stacks[stack] for stack in inside) > 0


def test_generators_and_coroutines(tallyho, python):
    stacks = record(tallyho, python, "suspended")
    for function in "produce", "serve":
        assert all(in_order(stack, "suspended", function) for stack in joined(stacks, function))


@pytest.mark.parametrize("kind", ["threads", "fork", "spawn"])
def test_each_worker_has_its_own_stack(tallyho, python, kind):
    stacks = record(tallyho, python, kind)
    assert any("spin" in stack for stack in joined(stacks, "größe"))
    assert not any("größe" in stack for stack in joined(stacks, "計算"))


def test_deep_recursion(tallyho, python):
    assert {stack.count("descend") for stack in joined(record(tallyho, python, "deep"), "spin")
            } == {701}


def test_code_at_a_reused_address_has_its_own_name(tallyho, python):
    stacks = record(tallyho, python, "reuse")
    assert len({name for stack in stacks for name in stack if re.match(r"made\d", name)}) == 20


def test_attaching_to_waiting_and_running_threads(tallyho, python):
    with stuck(python) as pid:
        now = tallyho("stacks", "-p", pid).stdout
        tallyho("record", "--wall", "-p", pid, "--", "sleep", "0.5")
    assert re.search(rf"nap .*job.py:{line_of('time.sleep')}\b", now) and "spin" in now
    stacks = folded(tallyho, "-e", "wall")
    assert joined(stacks, "nap") and joined(stacks, "spin")


@pytest.mark.parametrize("method", ["--exact", "--simulate"])
def test_an_exact_profile_names_functions_with_x_perf(tallyho, method):
    need_translator()
    job = "def hot():\n    for _ in range(300000): pass\nhot()"
    tallyho("record", method, "--", installed("3.12"), "-S", "-X", "perf", "-c", job)
    assert re.search(r"Python function.*\n.* py::hot:", tallyho("report").stdout)


def test_without_root(unprivileged):
    if not (3, 10) <= sys.version_info < (3, 15):
        pytest.skip("the system's Python is not supported")
    assert joined(record(unprivileged, need("/usr/bin/python3"), "shares"), "heavy")


def test_perf_opens_the_recording(tallyho):
    stacks = record(tallyho, installed("3.11"), "shares")
    script = subprocess.run([need("perf"), "script", "-f", "-G", "-F", "tid", "-i",
                             next(tallyho.folder.glob("*.data"))], capture_output=True, check=True)
    assert len(script.stdout.split()) == stacks.total()


@pytest.mark.parametrize("version, note", [("3.9", "before 3.10"), ("3.13t", "free-threaded")])
def test_an_unsupported_python_gives_native_stacks_and_a_note(tallyho, version, note):
    stacks = record(tallyho, installed(version), "shares", "0.1")
    assert note in tallyho("report").stdout
    assert not any("spin" in stack or MARKS & set(stack) for stack in stacks)
