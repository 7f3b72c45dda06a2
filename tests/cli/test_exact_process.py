"""Under the exact engine, a program's process looks and behaves as it does natively."""

import errno
import shutil
import subprocess

import pytest
import test_exact
from harness import SOURCE, Tallyho, json_lines, need
from test_exact import FREESTANDING, KNOWN, build, exact

pytestmark = test_exact.pytestmark

UNSUPPORTED = 77
KILL, FAIL = 0x80000000, 0x50000 + errno.EPERM


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("process")
    return build(SOURCE / "tests/exact/process.c", folder / "program", "-static")


@pytest.fixture
def as_native(anyone, program):
    """Runs a shell's line both ways, checks that it does the same, and gives the row."""

    def compare(line, outside=""):
        results = []
        counting = [anyone.build / "tallyho", "stat", "--exact", "-e", "instructions"]
        for prefix in [], [*counting, "--json", "-o", "counts", "--"]:
            for stale in anyone.folder.iterdir():
                stale.unlink()
            shutil.copy(program, anyone.folder)
            command = ["bash", "-c", f'{outside}\nexec "$@"', "-", *prefix, "bash", "-c", line]
            ran = subprocess.run(
                [*anyone.prefix, *command], cwd=anyone.folder, capture_output=True, timeout=60
            )
            if ran.returncode == UNSUPPORTED and not prefix:
                pytest.skip("this kernel or its limits don't allow that")
            assert ran.returncode == 0, ran.stderr
            results.append((ran.stdout, ran.stderr))
        assert results[1] == results[0]
        return json_lines((anyone.folder / "counts").read_text())[-1]

    return compare


@pytest.mark.parametrize(
    "line",
    [
        "./program describes_itself",
        "ln -s program alias; ./alias describes_itself",
        "echo '#!./program describes_itself' > script; chmod +x script; ./script",
        "./program is_started_from_memory",
        "./program is_started_from_folder",
        "./program outlives_its_file",
        "./program is_seen_by_its_child",
        "./program fails_to_exec",
        "./program locks_its_memory",
        "./program clears_a_huge_range",
        "./program patches_itself_through_proc",
        "./program patches_itself_through_its_file",
        "./program discards_its_patch",
        "ulimit -s hard; ./program describes_itself",
    ],
)
def test_process_is_the_programs_own(as_native, line):
    assert as_native(line)["status"] == "counted"


@pytest.mark.parametrize("is_outside", [False, True])
@pytest.mark.parametrize("limit", ["-d 100000", "-s 96", "-l 0", "-n 16", "-f 1"])
def test_small_limit_is_the_programs_alone(as_native, limit, is_outside):
    limiting, line = f"ulimit {limit}", "./program meets_its_limit; /bin/echo done"
    row = as_native(line, limiting) if is_outside else as_native(f"{limiting}; {line}")
    assert row["status"] == "counted"


def test_address_limit_holds_for_the_program(as_native):
    assert as_native("ulimit -v 100000; ./program meets_its_limit")["status"] == "counted"


@pytest.mark.parametrize("limit", ["unlimited", "100000"])
def test_an_impossible_mapping_is_not_blamed_on_the_translator(as_native, limit):
    assert as_native(f"ulimit -v {limit}; ./program asks_for_all_addresses")["status"] == "counted"


@pytest.mark.parametrize(
    "line, outside, cause",
    [
        ("./program fills_its_descriptors echo done", "", "descriptor"),
        ("./program denies_writable_code echo done", "", "writable and executable"),
        (f"./program filters_a_call 30:-1:{KILL:x} echo done", "", "seccomp"),
        (f"./program filters_a_call 157:-1:{KILL:x} echo done", "", "seccomp"),
        ("ulimit -s 40; exec -c /bin/echo done", "", "ulimit -s"),
        ("ulimit -d 600; /bin/echo done", "", "ulimit -d"),
        ("./program meets_its_limit", "ulimit -v 1200000", "ulimit -v"),
    ],
)
def test_program_that_cannot_be_translated_runs_natively(as_native, line, outside, cause):
    row = as_native(line, outside)
    assert row["value"] is None and cause in row["reason"]


def test_process_that_is_changed_by_ptrace_has_no_count(as_native):
    row = as_native("./program pokes_its_child")
    assert row["value"] is None and "ptrace" in row["reason"]


def test_program_runs_natively_once_the_translator_is_gone(tallyho, folder):
    for name in "tallyho", "tallyho-translator":
        shutil.copy(tallyho.build / name, folder)
    line = "rm tallyho-translator; sh -c 'exit 3'"
    row = exact(Tallyho(folder, folder), "--", "sh", "-c", line, status=3)
    assert row["value"] is None and "missing" in row["reason"]


def test_background_job_goes_on_after_tallyho(tallyho):
    line = "(read word <&3; exec /bin/echo $word) &"
    command = ["stat", "--exact", "-o", "counts", "--", "sh", "-c", f"exec 3<&0; {line}"]
    with tallyho.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        assert running.wait(60) == 0
        running.stdin.write("later\n")
        running.stdin.close()
        assert running.stdout.read() == "later\n"


CALLS = {
    "ARCH_SET_GS": "158:4097",
    "PR_SET_MM": "157:35",
    "madvise": "28:-1",
    "mremap": "25:-1",
    "personality": "135:-1",
    "prctl": "157:-1",
    "prlimit64": "302:-1",
    "readlinkat": "267:-1",
    "rt_sigaction": "13:-1",
    "rt_sigprocmask": "14:-1",
    "sigaltstack": "131:-1",
    "stat": "4:-1",
}


@pytest.mark.parametrize("call", CALLS)
def test_refused_call_gives_the_right_count_or_a_reason(tallyho, program, folder, call):
    known = build(SOURCE / "tests/exact/known.S", folder / "known", *FREESTANDING)
    prefix = [program, "filters_a_call", f"{CALLS[call]}:{FAIL:x}"]
    row = exact(Tallyho(tallyho.build, folder, prefix), "--", known)
    assert row["value"] == KNOWN["instructions"] or (row["value"] is None and row["reason"])
    if call == "personality":
        assert "randomisation" in row["reason"]


def test_program_needs_no_proc(tallyho):
    line = ["unshare", "-m", "sh", "-c", f"{need('umount')} -l /proc && /bin/true"]
    if subprocess.run(line, capture_output=True).returncode:
        pytest.skip("this user can't have a mount namespace")
    assert exact(tallyho, "--", *line)["status"] == "counted"
