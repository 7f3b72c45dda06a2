"""Under --pin threads,clock, a threaded program repeats exactly, and no kind of wait hangs it."""

import os
import subprocess
import sys
import time

import pytest
import test_exact
from harness import SOURCE, Tallyho, json_lines, need
from test_exact import BARE, built  # noqa: F401

pytestmark = test_exact.pytestmark

PROGRAMS = SOURCE / "tests/exact"
UNSUPPORTED = 77
FIRST_DATE = 1735689600
HANDOVERS = ["with_pause", "without_pause", "with_yield", "on_a_mutex", "with_exchange",
             "with_jrcxz", "and_counts"]
REPEATING = """races contends_for_a_mutex inherits_priority outlives_a_locks_owner
    waits_for_a_condition shares_semaphores requeues spins_during_a_sleep progresses_in_memory
    talks_through_pipes talks_through_eventfds polls_sockets overfills_a_fifo locks_a_file times_out
    follows_the_clock hears_the_alarm interrupts_waits restarts_and_cancels starts_many_threads
    outlives_its_main_thread exits_while_others_run execs_while_others_run
    spins_indirectly execs_with_an_alarm fails_without_waiting""".split()


@pytest.fixture
def turns(built):  # noqa: F811
    return built("turns.c", "-O2")


def pinned(tallyho, *command, pins="all", options=(), prefix=(), event="instructions"):
    """What the command printed, and its count."""
    # Unlike the harness's limit, this one ends the program too.
    limited = Tallyho(tallyho.build, tallyho.folder, [need("timeout"), "-sKILL", 100, *prefix])
    ran = limited("stat", "--pin", pins, *options, "-e", event, "--json", "-o", "counts.json", "--",
                  *command, env=BARE, status=None)
    if ran.returncode == UNSUPPORTED:
        pytest.skip("this kernel or its limits don't allow that")
    assert ran.returncode == 0, ran.stderr
    return ran.stdout, json_lines((tallyho.folder / "counts.json").read_text())[-1]["value"]


def assert_repeats(tallyho, *command, **options):
    """On one real CPU too."""
    one_cpu = [need("taskset"), "-c", min(os.sched_getaffinity(0))]
    first, *others = (pinned(tallyho, *command, prefix=p, **options) for p in ([], one_cpu, []))
    assert first[1] and others == [first, first]
    return first


@pytest.mark.parametrize("case", REPEATING)
def test_threads_run_in_the_same_order(tallyho, turns, case):
    assert_repeats(tallyho, turns, case)


@pytest.mark.parametrize("way", HANDOVERS)
def test_spinning_adds_little_to_the_work(tallyho, turns, way):
    work = pinned(tallyho, turns, "works_alone")[1]
    assert work < assert_repeats(tallyho, turns, f"spins_{way}")[1] < 1.6 * work


@pytest.mark.parametrize("ender", ["thread", "alarm"])
@pytest.mark.parametrize("loop", ["return", "call", "indirect_call", "pointer", "far_return",
                                  "iret"])
def test_a_spin_without_a_backward_jump_ends(tallyho, built, loop, ender):  # noqa: F811
    assert pinned(tallyho, built("odd_spins.c", "-O2"), loop, ender)[1]


def test_spinning_during_a_sleep_adds_little_and_the_sleep_is_real(tallyho, turns):
    began = time.monotonic()
    assert pinned(tallyho, turns, "spins_during_a_sleep")[1] < 1000000
    assert time.monotonic() - began >= 0.19


@pytest.mark.parametrize("case", ["waits_for_processes", "waits_for_a_page", "uses_kernel_timers"])
def test_what_the_scheduler_does_not_control_still_ends(tallyho, turns, case):
    assert pinned(tallyho, turns, case)[1]


@pytest.mark.parametrize("case", ["closes_under_a_reader", "shuts_down_and_closes",
                                  "closes_under_a_poller", "times_out_on_a_socket"])
def test_a_wait_in_the_kernel_ends_as_it_does_alone(tallyho, built, case):  # noqa: F811
    assert_repeats(tallyho, built("kernel_waits.c", "-O2"), case)


@pytest.mark.parametrize("case", ["closes_the_rest_under_a_writer",
                                  "gives_up_descriptors_under_a_reader"])
def test_the_scheduler_can_do_without_descriptors(tallyho, built, case):  # noqa: F811
    assert pinned(tallyho, built("kernel_waits.c", "-O2"), case)[1]


@pytest.mark.parametrize("pins", ["all", "date", "date=86400", "date=1"])
def test_a_timer_for_a_moment_goes_by_its_own_clock(tallyho, built, pins):  # noqa: F811
    assert pinned(tallyho, built("kernel_waits.c", "-O2"), "sets_timers_for_a_moment", pins=pins)[1]


@pytest.mark.parametrize("case", ["races", "times_out", "interrupts_waits", "polls_sockets",
                                  "spins_during_a_sleep", "waits_for_processes"])
def test_threads_take_turns_on_the_real_clock_too(tallyho, turns, case):
    assert pinned(tallyho, turns, case, pins="threads")[1]


@pytest.mark.parametrize(
    "source,case",
    [("signals.c", "timer_storm"), ("signals.c", "cancellation"), ("lifecycle.c", "many_threads"),
     ("blocked.c", "goes_to_another_thread 11"), ("blocked.c", "goes_to_another_thread 5"),
     ("blocked.c", "interrupts_no_call 11"), ("hot.c", "threads_run_while_one_traces")],
)
def test_the_engines_hard_cases_pass_in_turns(tallyho, built, source, case):  # noqa: F811
    assert pinned(tallyho, built(source, "-static"), *case.split())[1]


@pytest.mark.parametrize("case", ["races", "spins_without_pause", "spins_indirectly",
                                  "follows_the_clock"])
def test_the_order_does_not_depend_on_what_is_measured(tallyho, turns, case):
    order, count = pinned(tallyho, turns, case)
    assert pinned(tallyho, turns, case, options=["--simulate"]) == (order, count)
    assert pinned(tallyho, turns, case, options=["-e", "calls:main"]) == (order, count)
    assert pinned(tallyho, turns, case, options=["--start-at", "main"])[0] == order
    recorded = tallyho("record", "--pin", "all", "-q", "--", turns, case, env=BARE)
    assert recorded.stdout == order


def test_simulated_cycles_repeat(tallyho, turns):
    assert_repeats(tallyho, turns, "contends_for_a_mutex", options=["--simulate"], event="cycles")


def test_a_function_in_several_threads_repeats(tallyho, turns):
    assert_repeats(tallyho, turns, "contends_for_a_mutex", options=["--function", "contend"])


@pytest.mark.parametrize(
    "compiler,source",
    [("gcc -O2 -fopenmp", "parallel_loops.c"), ("clang -O2 -fopenmp", "parallel_loops.c"),
     ("rustc -O", "channels.rs"), ("go build", "workers.go"), ("go build", "preempted.go")],
)
def test_runtimes_repeat(tallyho, folder, compiler, source):
    name, *flags = compiler.split()
    made = subprocess.run([need(name), *flags, "-o", "program", PROGRAMS / source], cwd=folder,
                          capture_output=True, text=True)
    if made.returncode and name == "clang" and "omp" in made.stderr:
        pytest.skip("libomp-dev is not installed")
    assert made.returncode == 0, made.stderr
    alone = subprocess.run(["./program"], cwd=folder, capture_output=True, text=True,
                           env={"OMP_NUM_THREADS": "1"})
    output, count = assert_repeats(tallyho, "./program", options=["--pin-random"])
    assert output == alone.stdout
    if "-fopenmp" in flags:
        assert count < 1.15 * pinned(tallyho, "./program", pins="all,cpus=1")[1]


def test_compare_finds_a_threaded_program_unchanged(tallyho, turns):
    command = f"{turns} waits_for_a_condition"
    [row, *_] = json_lines(tallyho("compare", "--exact", "--json", command, command).stdout)
    assert (row["verdict"], row["low"], row["high"]) == ("same", 1, 1)


def test_the_clock_starts_at_a_fixed_date_and_follows_children(tallyho):
    line = "date +%s.%N; sleep 0.3; date +%s.%N"
    first, last = map(float, assert_repeats(tallyho, "sh", "-c", line, pins="date")[0].split())
    assert int(first) == FIRST_DATE and 0.3 <= last - first < 0.31


def test_a_timeout_gives_another_process_its_real_time(tallyho):
    script = """
import subprocess
subprocess.run(["sleep", "0.2"], timeout=60)
try:
    subprocess.run(["sleep", "60"], timeout=0.2)
except subprocess.TimeoutExpired:
    print("expired")
"""
    assert pinned(tallyho, sys.executable, "-c", script)[0] == "expired\n"
