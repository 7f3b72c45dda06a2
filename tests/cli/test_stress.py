"""Storms of tasks, and low limits. `make stress` runs these at full size."""

import ctypes
import os
import random
import resource
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from harness import Tallyho, need
from stress import EARLIER, MODES, PATIENCE_SECONDS, Run, sized

STORMS = {"threads": sized(40, 5000), "children": sized(40, 10000), "execs": sized(10, 2000)}


def check_counts(run, ticks):
    rows = [row for row in run.rows() if "region" not in row or row["event"] != "calls:tick"]
    assert {row["status"] for row in rows} == {"counted"}, [r for r in rows if "reason" in r][:2]
    sums = Counter()
    for row in rows:
        sums[row["event"], "region" in row, "pid" in row, "time" in row] += row["value"]
    for (event, is_region, _, _), value in sums.items():
        assert value == sums[event, is_region, False, False]
    total = rows[-1]["value"]
    assert total == ticks if run.mode in ("function", "calls", "exact") else total > ticks
    regions = [row for row in rows if "region" in row and "pid" not in row]
    assert all(row["n"] == ticks for row in regions) and (regions or run.mode == "calls")


def check_samples(run, ticks):
    profile = run.profile()
    in_tick = sum(function["self"] for function in profile["functions"]
                  if function["name"] == "tick")
    if run.mode == "record-exact":
        assert in_tick and in_tick % ticks == 0
    else:
        assert in_tick <= ticks <= in_tick + profile["lost"] or run.mode == "block"
        assert run.mode != "block" or (in_tick >= ticks and not profile["lost"])


def outgrows_locked_memory(tallyho, storm):
    """To block, each live thread needs two locked pages at least."""
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    is_limited = (tallyho.prefix or os.geteuid()) and limit != resource.RLIM_INFINITY
    return is_limited and storm == "threads" and limit < 8192 * STORMS[storm]


@pytest.mark.parametrize("storm", STORMS)
def test_the_books_balance_in_a_storm(anyone, mode, storm):
    run = Run(anyone, mode, [anyone.program("storm"), storm, STORMS[storm]]).finish()
    assert not run.clear_leftovers(), run.stderr
    if mode == "block" and outgrows_locked_memory(anyone, storm):
        assert run.status == 125 and "may not lock enough memory" in run.stderr
        return
    assert run.status == 0, run.stderr
    if MODES[mode][0] == "stat":
        check_counts(run, STORMS[storm])
    elif MODES[mode][0] == "record":
        check_samples(run, STORMS[storm])


@pytest.mark.parametrize("storm", STORMS)
@pytest.mark.parametrize("way", ["count", "sample"])
def test_the_librarys_books_balance_in_a_storm(anyone, way, storm):
    command = [anyone.program("watcher"), way, anyone.program("storm"), storm, str(STORMS[storm])]
    result = subprocess.run([*anyone.prefix, *command], capture_output=True, text=True,
                            timeout=PATIENCE_SECONDS)
    if way == "sample" and outgrows_locked_memory(anyone, storm):
        assert result.returncode and "could not be sampled" in result.stderr
        return
    assert result.returncode == 0, result.stderr
    total, parts = map(int, result.stdout.split())
    assert total == parts > STORMS[storm]


MIB = 1 << 20
LIMITS = {
    "files": (resource.RLIMIT_NOFILE, sized([6, 11, 16], range(4, 48))),
    "address space": (resource.RLIMIT_AS,
                      [int(MIB * 1.1**i) for i in range(sized(30, 20), 75, sized(20, 1))]),
    "locked memory": (resource.RLIMIT_MEMLOCK, [0]),
    "processes": (resource.RLIMIT_NPROC, sized([1, 2], range(1, 10))),
    "file size": (resource.RLIMIT_FSIZE, sized([100], [0, 100, 300, 1000, 3000, 10000])),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_low_limit_gives_results_or_its_cause(alone, mode, limit):
    kind, values = LIMITS[limit]
    for value in values:
        run = Run(alone, mode, [alone.program("storm"), "children", 2],
                  lambda: resource.setrlimit(kind, (value, value))).finish()
        assert run.status >= 0 and not run.clear_leftovers(), (value, run.stderr)
        if run.status in (2, 125):
            assert "tallyho: " in run.stderr or "reason" in run.rows()[-1], value
        elif run.status == 0 and MODES[mode][0] == "stat":
            assert all(row["value"] or "reason" in row or "time" in row for row in run.rows())
        run.check_output()


def test_reading_debug_files_in_little_memory_never_aborts(tallyho):
    tallyho(*MODES["record"], "--", tallyho.program("storm"), "children", 2)
    for megabytes in [*range(16, 40, 3), *range(40, 141, sized(20, 2))]:
        cache = tempfile.mkdtemp(dir=tallyho.folder)
        limited = ["prlimit", f"--as={megabytes * MIB}", tallyho.build / "tallyho"]
        result = subprocess.run([*limited, "report", "-i", "out", "--inline"], cwd=tallyho.folder,
                                env={**os.environ, "XDG_CACHE_HOME": cache}, capture_output=True,
                                text=True)
        assert result.returncode == (0 if "samples" in result.stdout else 2), result.stderr
    assert result.returncode == 0


@pytest.mark.skipif(resource.getpagesize() > 4096, reason="large pages make large buffers")
def test_blocking_has_room_for_hundreds_of_threads_without_root(alone):
    if not alone.prefix or resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < 8 * MIB:
        pytest.skip("it needs a user whose locked memory is all its own")
    run = Run(alone, "block", [alone.program("storm"), "threads", 300],
              lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (8 * MIB, 8 * MIB))).finish()
    assert run.status == 0, run.stderr
    assert "locked memory ran short" in run.stderr or os.cpu_count() > 4
    check_samples(run, 300)


@pytest.fixture
def on_small_disk(tallyho, folder):
    """The command, in a file system of 16 pages that only this test sees."""
    script = f"mount -t tmpfs -o nr_blocks=16 small {folder} && echo && exec cat"
    with subprocess.Popen([need("unshare"), "-Urm", "sh", "-c", script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not have a mount namespace")
        yield Tallyho(tallyho.build, Path(f"/proc/{holder.pid}/root{folder}"))


@pytest.mark.parametrize("mode", [name for name in MODES if name != "top"], indirect=True)
def test_a_full_disk_is_named_and_destroys_nothing(on_small_disk, mode):
    for free_pages in sized([0], range(12)):
        with tempfile.TemporaryFile(dir=on_small_disk.folder, buffering=0) as filler:
            filler.write(bytes((15 - free_pages) * resource.getpagesize()))
            run = Run(on_small_disk, mode, [on_small_disk.program("storm"), "children", 30])
            run.finish().check_output()
            has_room = free_pages or "-I" in MODES[mode]  # which takes the earlier file's page
            assert "No space left" in run.stderr or (has_room and run.status == 0), run.stderr
            assert not run.clear_leftovers()
            assert has_room or run.out.read_bytes() == EARLIER
            for path in on_small_disk.folder.iterdir():
                path.unlink()


@pytest.mark.parametrize("mode", [name for name in MODES if MODES[name][0] in ("stat", "record")],
                         indirect=True)
def test_output_that_cannot_be_written_is_our_failure(tallyho, mode):
    reader, writer = os.pipe()
    os.close(reader)
    for path, cause in ("/dev/full", "No space left"), (f"/dev/fd/{writer}", "Broken pipe"):
        options = [path if word == "out" else word for word in MODES[mode]]
        assert cause in tallyho(*options, "--", "true", pass_fds=[writer], status=125).stderr
    os.close(writer)


def test_the_command_inherits_what_it_would_alone(anyone, mode):
    def unusual():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, 400))

    def inherited():
        lines = (anyone.folder / "seen").read_text().splitlines()
        return {line for line in lines if not line.startswith(ours)}

    ours = ("TALLYHO_REGIONS=", "TERM=", *["PYTHONHASHSEED=", "PERL_"] * ("exact" in mode))
    command = [anyone.program("surroundings"), "seen"]
    assert Run(anyone, mode, command, unusual).finish().status == 0
    measured = inherited()
    subprocess.run([*anyone.prefix, *command], cwd=anyone.folder, preexec_fn=unusual, check=True)
    assert measured ^ inherited() == set()


def scribble(segment, seed):
    """Puts awkward numbers among those that the first slabs of the engine's memory begin with."""
    libc, choices = ctypes.CDLL(None), random.Random(seed)
    libc.shmat.restype = ctypes.c_void_p
    start = libc.shmat(segment, None, 0)
    for slab in range(5):
        words = (ctypes.c_uint32 * (32 << 10)).from_address(start + slab * 32 * MIB)
        for place in [place for place, word in enumerate(words) if word]:
            if choices.random() < 0.1:
                words[place] = choices.choice([0, 1, 2, 3, 8192, 2**31, 2**32 - 1])
    libc.shmdt(ctypes.c_void_p(start))


@pytest.mark.parametrize("mode", ["exact", "record-exact"], indirect=True)
def test_a_command_that_overwrites_the_engines_memory_does_the_tool_no_harm(tallyho, mode):
    for seed in range(sized(2, 30)):
        run = Run(tallyho, mode, ["sh", "-c", "echo $$; exec sleep 1000"])
        command = int(run.process.stdout.readline())
        os.kill(command, signal.SIGSTOP)
        scribble(max(run.segments(), key=lambda segment: segment.size).number, seed)
        os.kill(command, signal.SIGKILL)
        assert run.finish().status in (125, 128 + signal.SIGKILL), seed
