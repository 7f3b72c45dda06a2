"""To the program, the translator must look like the processor and the kernel."""

import signal
import subprocess

import pytest
from harness import json_lines
from test_exact import assert_equals_stepper, built, exact, pytestmark  # noqa: F401

# flake8: noqa: F811


def run_both(tallyho, *command):
    """Whether the engine followed the program. If so, the output was the native one."""
    native = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert native.returncode == 0 and native.stdout
    ours = subprocess.run(
        tallyho.argv("stat", "--exact", "-e", "instructions", "--json", "--", *command),
        capture_output=True,
        text=True,
        timeout=60,
    )
    row = json_lines(ours.stderr)[-1]
    if row["status"] == "counted":
        assert (ours.returncode, ours.stdout) == (0, native.stdout)
    return row


@pytest.mark.parametrize(
    "case",
    [
        "interrupts",
        "invalid_instructions",
        "transaction",
        "bad_jumps",
        "jump_past_end_of_file",
        "far_branches",
        "gs_segment",
        "x87_pointer",
        "forbidden_clock",
        "vsyscall_page",
        "trapped_call",
        "dispatched_call",
        "steps_itself",
        "low_memory",
    ],
)
def test_program_sees_what_it_does_natively(tallyho, built, case):
    assert run_both(tallyho, built("processor.c", "-static"), case)["status"] == "counted"


@pytest.mark.parametrize("case", ["invalid_instructions", "bad_jumps", "far_branches"])
def test_rare_instructions_count_as_the_stepper_does(tallyho, built, case):
    assert assert_equals_stepper(tallyho, built("processor.c", "-static"), case) == 0


def test_simple_32_bit_calls_work(tallyho, built):
    command = built("processor.c", "-static"), "call_32_bit"
    if b"written" not in subprocess.run(command, capture_output=True).stdout:
        pytest.skip("this kernel has no 32-bit system calls")
    assert run_both(tallyho, *command)["status"] == "counted"


@pytest.mark.parametrize("case", ["uses_apx_register", "uses_apx_in_vector_address"])
def test_unknown_instruction_faults_as_natively_or_is_refused(tallyho, built, case):
    row = run_both(tallyho, built("processor.c", "-static"), case)
    assert row["status"] == "counted" or "APX" in row["reason"]


@pytest.mark.parametrize(
    "case, cause",
    [
        ("loads_gs_segment", "GS"),
        ("enters_32_bit_mode", "32-bit code"),
        ("maps_by_32_bit_call", "int 0x80"),
    ],
)
def test_what_cannot_be_translated_is_stopped_and_has_no_count(tallyho, built, case, cause):
    row = exact(tallyho, "--", built("processor.c", "-static"), case, status=125)
    assert (row["status"], row["value"]) == ("not-counted", None) and cause in row["reason"]


@pytest.mark.parametrize("name", ["SIGILL", "SIGTRAP", "SIGBUS", "SIGFPE", "SIGSEGV"])
@pytest.mark.parametrize(
    "case",
    [
        "is_taken_by_each_call",
        "is_dropped_by_fork_and_by_ignoring",
        "goes_to_another_thread",
        "interrupts_no_call",
        "survives_exec",
        "is_sent_as_a_fault",
    ],
)
def test_blocked_signal_of_a_fault(tallyho, built, case, name):
    command = built("blocked.c"), case, str(signal.Signals[name].value)
    subprocess.run(command, check=True, timeout=60)
    assert exact(tallyho, "--", *command)["status"] == "counted"
