"""The virtual PMU: programs that open counters themselves, under `run` and `stat --exact`."""

import errno
import os
import re
import resource
import subprocess

import pytest
import test_exact
from harness import BUILD, SOURCE, json_lines, need_events
from test_exact import build, exact

pytestmark = test_exact.pytestmark

EXACT = "tallyho: the command's own hardware counts are exact, and cover user mode only\n"
LIBRARY = [f"-I{SOURCE}/include", f"-I{BUILD}/include", BUILD / "libtallyho.a"]


def cases(name, *helpers):
    found = re.findall(r"CASE\((\w+)\)", (SOURCE / f"tests/exact/{name}.c").read_text())
    return [(name, case) for case in found if case not in helpers]


@pytest.fixture(scope="session")
def programs(public_build):
    for name in "counters", "counter_edges", "overflows", "own_session":
        flags = LIBRARY if name == "own_session" else []
        build(SOURCE / f"tests/exact/{name}.c", public_build / name, "-fno-omit-frame-pointer",
              "-Wl,-z,now", *flags)
    return public_build


@pytest.mark.parametrize(
    "name, case",
    cases("counters", "spins", "reads_descriptor_50", "has_no_cycles", "misses_a_native_child")
    + cases("overflows") + cases("counter_edges") + cases("own_session"),
)
def test_program_gets_what_a_kernel_would_give(anyone, programs, name, case):
    if "software" in case:
        need_events()
    if case == "limits_the_events" and resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 16500:
        pytest.skip("the limit on descriptors is too low")
    result = anyone("run", "--", programs / name, case)
    if result.stdout.startswith("skipped: "):
        pytest.skip(result.stdout.removeprefix("skipped: ").strip())
    assert re.fullmatch("(tallyho: the command's own hardware counts are .*\n)?", result.stderr)


def test_line_names_the_sources(tallyho, programs):
    (tallyho.folder / "mine").write_text("name = mine\ntaken-branch = 1.5\n")
    assert tallyho("run", programs / "counters", "counts_exactly").stderr == EXACT
    usual = tallyho("run", programs / "counters", "simulates")
    own = tallyho("run", "--simulate=mine", programs / "counters", "simulates")
    assert "are simulated by the model generic/" in usual.stderr
    assert "by the model mine/" in own.stderr and int(own.stdout) > int(usual.stdout)
    both = tallyho("run", programs / "own_session", "reads")
    assert re.search("exact for instructions .* simulated by", both.stderr)
    assert re.search(r"instructions .*exact\n.*exact\n.*cycles .*simulated", both.stdout)


def test_times_follow_the_pinned_clock(tallyho, programs):
    result = tallyho("run", "--pin", "clock", programs / "counters", "prints_times")
    assert result.stdout == "50000 50000\n"


def test_command_runs_as_it_does_alone(tallyho):
    result = tallyho("run", "--", "sh", "-c", "cat; exit 7", input="text", status=7)
    assert (result.stdout, result.stderr) == ("text", "")
    tallyho("run", "--", "./absent", status=127)
    assert "give a command" in tallyho("run", status=125).stderr


@pytest.mark.parametrize(
    "options, name, case",
    [
        ("--exact", "counters", "counts_exactly"),
        ("--exact", "counters", "has_no_cycles"),
        ("--exact -e flops,calls:run_rounds", "overflows", "samples_with_no_skid"),
        ("--exact --function run_rounds", "overflows", "signals_with_no_skid"),
        ("--simulate", "counters", "simulates"),
        ("--simulate", "overflows", "samples_with_no_skid"),
        ("--simulate -e instructions", "overflows", "samples_cycles"),
        ("--simulate -e branch-misses", "counters", "has_no_cycles"),
        ("--pin all", "overflows", "samples_in_threads"),
        ("--pin all", "overflows", "hangs_up"),
        ("--pin all", "counter_edges", "notices_a_killed_target"),
        ("--pin threads", "counter_edges", "stops_waiting_for_a_signal"),
        ("--pin all", "counters", "counts_on_each_cpu"),
    ],
)
def test_stat_offers_the_events_that_it_has(tallyho, programs, options, name, case):
    rows = tallyho.stat(*options.split(), "--", programs / name, case)
    assert {row["status"] for row in rows} == {"counted"}


def test_sampling_leaves_stats_own_counts_exact(tallyho, programs):
    rows = tallyho.stat("--exact", "--function", "run_rounds", "-e",
                        "instructions,flops,calls:run_rounds", "--", programs / "overflows",
                        "samples_with_no_skid")
    assert [row["value"] for row in rows] == [5 * (20000 * 13 + 11), 5 * 20000, 5]


def test_readmes_example_counts_instructions(tallyho):
    statements = re.search("```c\n(.*?)```", (SOURCE / "README.md").read_text(), re.S)[1]
    source = tallyho.folder / "example.c"
    source.write_text("#include <tallyho.h>\n"
                      "static void work(void) { for (volatile int i = 0; i < 1000000; i++); }\n"
                      f"int main(void) {{ {statements} }}")
    program = build(source, tallyho.folder / "example", *LIBRARY)
    for command in ["run"], ["stat", "--exact"]:
        assert re.search(r"\d,\d{3},\d{3} +instructions +exact", tallyho(*command, program).stdout)


def test_tallyho_itself_counts_and_records(tallyho, programs):
    need_events()
    inner = [BUILD / "tallyho", "stat", "--json", "-o", "inner.json", "-e", "branches,cycles"]
    tallyho("run", "--", *inner, "--", programs / "counters", "spins")
    branches, cycles = json_lines((tallyho.folder / "inner.json").read_text())[1:]
    assert (branches["source"], cycles["source"]) == ("exact", "simulated")
    assert 10_000_000 < branches["value"] < 10_100_000
    tallyho("run", "--", BUILD / "tallyho", "record", "-e", "branches", "-c", 100000, "--",
            programs / "counters", "spins")
    assert re.search(r"100\.00% +100 +counters +spins", tallyho("report").stdout)


def test_disabling_does_not_hide_that_a_program_ran_natively(tallyho, programs):
    result = tallyho("run", programs / "counters", "misses_a_native_child", status=None)
    if result.returncode == 77:
        pytest.skip("ptrace is denied")
    assert result.returncode == 0 and "which has a tracer" in result.stderr, result.stderr


def test_program_that_ran_natively_has_no_count(tallyho):
    need_events()
    result = tallyho("run", "--", BUILD / "tallyho", "stat", "--per-thread", "-e", "instructions",
                     "--", "true")
    assert re.search("not-counted +instructions", result.stderr)
    assert "true, which has a tracer" in result.stderr and " 0 " not in result.stderr


def test_code_that_run_has_kept_does_not_spoil_stats_counts(tallyho, programs):
    """Under `run`, traces have no counters."""
    options = {"env": {**os.environ, "XDG_CACHE_HOME": str(tallyho.folder / "cache")}}
    (tallyho.folder / "cache").mkdir(mode=0o700)
    exact(tallyho, "--", "true", **options)
    for _ in range(3):
        tallyho("run", "--", programs / "counters", "spins", **options)
    assert any(file.stat().st_size for file in tallyho.folder.glob("cache/tallyho/code/*"))
    assert exact(tallyho, "--", programs / "counters", "spins", **options)["value"] > 20_000_000


def test_needs_no_perf_events_from_the_kernel(tallyho, programs):
    filtered = tallyho.program("filtered")
    if not filtered.exists():
        pytest.skip("tests/programs/filtered was not built")
    command = tallyho.argv("run", programs / "overflows", "samples_with_no_skid")
    result = subprocess.run([filtered, str(errno.EPERM), *command], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, EXACT)
