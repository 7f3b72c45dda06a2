"""The real calls and returns that the translator makes in large programs."""

import pytest
from harness import SOURCE, needs_translator
from test_exact import (assert_equals_stepper, assert_hot_random_program_is_counted_exactly,
                        assert_traces_change_no_count, exact)
from test_exact import built  # noqa: F401

pytestmark = needs_translator

PADDING = SOURCE / "tests/exact/large.s"


@pytest.fixture
def large(built):  # noqa: F811
    return lambda name: built(name, "-static", PADDING)


def test_only_plain_counting_of_a_large_program_has_them(tallyho, built, large):  # noqa: F811
    def are_real(program, *options):
        return int(tallyho("stat", *options, "--", program, "tells_if_returns_are_real").stdout)

    assert are_real(large("returns.c"), "--exact")
    assert not are_real(built("returns.c"), "--exact")
    assert not are_real(large("returns.c"), "--simulate")
    assert not are_real(large("returns.c"), "--exact", "--pin", "threads")


@pytest.mark.parametrize("source, case", [
    ("returns.c", "leaves_the_stack_as_it_was"),
    ("returns.c", "pops_past_the_stack"),
    ("returns.c", "returns_from_a_read_only_stack"),
    ("returns.c", "overflows_in_a_call"),
    ("signals.c", "fault_in_indirect_jump"),
    ("signals.c", "alternate_stack"),
    ("code.c", "flags_and_red_zone"),
    ("code.c", "protection_flips"),
    ("code.c", "non_local_returns"),
    ("lifecycle.c", "forks"),
    ("lifecycle.c", "vforks"),
])
def test_count_is_the_steppers(tallyho, large, source, case):
    assert assert_equals_stepper(tallyho, large(source), case) == 0


@pytest.mark.parametrize("case", ["faults_deep_in_a_trace", "returns_elsewhere", "pointer_changes",
                                  "callee_is_rewritten"])
def test_hot_code_is_counted_exactly(tallyho, large, case):
    assert_traces_change_no_count(tallyho, large("hot.c"), case)


@pytest.mark.parametrize("seed", range(4))
def test_hot_random_program_is_counted_exactly(tallyho, folder, seed):
    assert_hot_random_program_is_counted_exactly(tallyho, folder, seed, PADDING)


@pytest.mark.parametrize("source, case", [
    ("signals.c", "timer_storm"),
    ("hot.c", "callee_is_rewritten_by_another_thread"),
    ("lifecycle.c", "many_threads"),
])
def test_what_depends_on_timing_passes_its_own_checks(tallyho, large, source, case):
    assert exact(tallyho, "--", large(source), case)["status"] == "counted"
