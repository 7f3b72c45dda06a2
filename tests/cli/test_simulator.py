"""The simulator's mechanisms, each on a loop whose cost follows from the model."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from random_program import random_program
from test_exact import BARE, FREESTANDING, build, built, pytestmark  # noqa: F401

KB, MB, ROUNDS = 1 << 10, 1 << 20, 200000
MODEL = """name = test
version = 1
l1d-size = 32K
l1d-ways = 8
l2-size = 256K
llc-size = 2M
tlb-entries = 1024
l1d-load = 4 0.5
memory-load = 300 10
page-walk = 0
outstanding-misses = 10
multiply = 3 1
misprediction = 20
first-touch = 1000
mapping-call = 0
store = 5 0.5
failed-forwarding = 14
"""


@pytest.fixture
def simulate(tallyho, built, folder):  # noqa: F811
    (folder / "model").write_text(MODEL)

    def counts(events, *case):
        options = ["--simulate=./model", "--function", "measured", "-e", events]
        rows = tallyho.stat(*options, "--", built("kernels.c", "-static"), *case, env=BARE)
        return [row["value"] for row in rows]

    return counts


def about(value, slack=0):
    return pytest.approx(value, rel=0.03, abs=slack)


@pytest.mark.parametrize("size, l1, llc", [(16 * KB, 0, 0), (128 * KB, 1, 0), (8 * MB, 1, 1)])
def test_a_loop_misses_each_cache_that_is_too_small(simulate, size, l1, llc):
    reads = 10 * size // 64
    found = simulate("L1-dcache-load-misses,cache-misses", "lines", size)
    assert found == [about(l1 * reads, 10), about(llc * reads, 10)]


def test_the_prefetcher_hides_a_stream_but_not_its_bandwidth(simulate):
    demand, cycles = simulate("LLC-load-misses,cycles:u", "lines", 8 * MB)
    assert demand < 100 and cycles == about(10 * 10 * 8 * MB // 64)


@pytest.mark.parametrize("pages, misses", [(600, 0), (4000, 1)])
def test_the_tlb_misses_past_its_reach(simulate, pages, misses):
    [found] = simulate("dTLB-load-misses", "pages", pages * (4096 + 64))
    assert found == about(10 * pages * misses, 10)


def test_only_independent_misses_overlap(simulate):
    misses, cycles = simulate("cache-misses,cycles:u", "dependent_misses", 64 * MB)
    assert misses == about(ROUNDS) and cycles == about(300 * misses)
    misses, cycles = simulate("cache-misses,cycles:u", "independent_misses", 64 * MB)
    assert misses == about(ROUNDS) and cycles == pytest.approx(300 * misses / 10, rel=0.1)


@pytest.mark.parametrize("period, least, most", [(8, 0, 0.001), (200, 0, 0.01),
                                                 (ROUNDS, 0.48, 0.52)])
def test_the_predictor_learns_short_patterns(simulate, period, least, most):
    [misses] = simulate("branch-misses", "branch_pattern", period)
    assert least <= misses / ROUNDS <= most


@pytest.mark.parametrize("case, each", [("one_chain", 12), ("four_chains", 4),
                                        ("chain_through_jumps", 9), ("whole_store", 5 + 3),
                                        ("thread_local_store", 5 + 3), ("partial_store", 14 + 3)])
def test_a_loop_takes_the_longer_of_its_latency_and_its_throughput(simulate, case, each):
    assert simulate("cycles:u", case) == [about(each * ROUNDS)]


@pytest.mark.parametrize("case", ["four_chains", "four_chains_after_a_miss"])
def test_cold_misses_before_a_loop_do_not_lower_its_cost(simulate, case):
    assert simulate("cycles:u", case) == [pytest.approx(4 * ROUNDS, rel=0.005)]


@pytest.mark.parametrize("size", [MB, 200 * MB, 250 * MB, 800 * MB])
def test_a_loop_whose_misses_cease_soon_costs_its_chain(simulate, size):
    assert simulate("cycles:u", "hits_after_misses", size) == [about(9 * 5 * ROUNDS)]


def test_a_string_instruction_costs_its_length(simulate):
    misses, cycles = simulate("L1-dcache-store-misses,cycles:u", "long_string", 8 * MB)
    assert misses == about(8 * MB // 64) and cycles == about(10 * misses)


@pytest.mark.parametrize("case, faults", [("first_touches", 1000), ("long_string", 0),
                                          ("first_reads", 1000), ("reused_addresses", 1000),
                                          ("populated", 750), ("copies_on_write", 1000)])
def test_only_the_first_touch_of_a_page_costs_kernel_time(simulate, case, faults):
    assert simulate("cycles:k", case, 1000 * 4096) == [about(1000 * faults, 1000)]


@pytest.mark.parametrize("case, flag, loads, stores", [
    ("gather_8", "avx2", 4, 0), ("gather_4", "avx2", 2, 0),
    ("gather_16", "avx512bw", 8, 0), ("scatter_8", "avx512bw", 0, 4)])
def test_each_active_lane_of_a_gather_or_scatter_can_miss(simulate, case, flag, loads, stores):
    if flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this CPU lacks {flag}")
    found = simulate("L1-dcache-load-misses,L1-dcache-store-misses", case, 4 * MB)
    assert found == [about(4096 * loads, 10), about(4096 * stores, 10)]


def test_pages_that_are_remapped_do_not_fault_again(simulate):
    assert simulate("cycles:k", "remapped_pages", 1000 * 4096) == [about(0, 1000)]


def test_a_string_instruction_that_only_reads_has_no_store_misses(simulate):
    misses = simulate("L1-dcache-load-misses,L1-dcache-store-misses", "long_search", MB)
    assert misses == [about(MB // 64), about(0, 5)]


def test_subtracting_the_stack_pointer_does_not_end_a_chain(simulate):
    assert simulate("cycles:u", "chain_with_stack_pointer") == [about(ROUNDS * 7)]


def test_only_the_active_lanes_of_a_gather_are_sampled(tallyho, built):  # noqa: F811
    if "avx2" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this CPU lacks avx2")
    program = built("kernels.c", "-static")
    tallyho("record", "--simulate", "--memory", "-c", 10, "--", program, "gather_8", 16 * MB)
    by_instruction = Counter(re.findall(r"gather_8_loop\+\w+", tallyho("script").stdout))
    assert max(by_instruction.values()) == about(16 * KB * 4 / 10)


def test_each_thread_has_caches_of_its_own(simulate):
    assert simulate("L1-dcache-load-misses", "threads", 16 * KB) == [about(4 * 16 * KB // 64, 20)]


def test_counts_do_not_depend_on_the_run_or_on_the_other_events(simulate):
    case = "dependent_misses", MB
    events = "cycles,branch-misses,L1-dcache-load-misses"
    together = simulate(events, *case)
    assert together == simulate(events, *case)
    assert together == [simulate(event, *case)[0] for event in events.split(",")]


@pytest.mark.parametrize(
    "source, case",
    [
        ("signals.c", "fault_in_mid_block"),
        ("signals.c", "repeated_strings"),
        ("signals.c", "fault_in_indirect_jump"),
        ("hot.c", "faults_deep_in_a_trace"),
        ("code.c", "flags_and_red_zone"),
        ("code.c", "patch_to_running_block"),
        ("code.c", "wide_vectors"),
        ("lifecycle.c", "forks"),
        ("lifecycle.c", "vforks"),
    ],
)
def test_simulating_changes_no_exact_count(tallyho, built, source, case):  # noqa: F811
    command = ["--", built(source, "-static"), case]
    [plain] = tallyho.stat("--exact", "-e", "instructions", *command, env=BARE)
    simulated, _ = tallyho.stat("--simulate", "-e", "instructions,cycles", *command, env=BARE)
    assert simulated["value"] == plain["value"]


def test_registers_survive_a_signal_at_any_instruction(tallyho, built):  # noqa: F811
    [row] = tallyho.stat("--simulate", "-e", "cycles", "--", built("signals.c"), "timer_storm")
    assert row["status"] == "counted"


@pytest.mark.parametrize("seed", range(6))
def test_a_random_program_computes_the_same_when_simulated(tallyho, folder, seed):
    layout = [[], ["-Wl,-Ttext-segment=0x200000000"], ["-Wl,-N"]][seed % 3]
    source = folder / "random.s"
    source.write_text(random_program(seed))
    program = build(source, folder / "random", *FREESTANDING, *layout)
    simulated = tallyho("stat", "--simulate", "--", program, text=False)
    assert simulated.stdout == subprocess.check_output(program)


def test_the_pages_of_the_environment_cost_no_faults(tallyho, built):  # noqa: F811
    options = ["--simulate", "--pin", "environment", "-e", "cycles:k"]
    command = [*options, "--", built("kernels.c", "-static"), "one_chain"]
    small, large = (tallyho.stat(*command, env=BARE | more)[0]["value"]
                    for more in ({}, {f"V{i}": "v" * 100 for i in range(300)}))
    assert small == large


def test_a_block_with_more_accesses_than_one_entry_holds_misses_each_line(simulate):
    assert simulate("L1-dcache-load-misses", "long_block", MB) == [about(MB // 64)]
