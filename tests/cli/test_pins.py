"""What a program sees under --pin cpus and --pin environment."""

import os
import shutil

import pytest
import test_exact
from harness import SOURCE, json_lines, need
from test_exact import BARE, build

pytestmark = test_exact.pytestmark

CROWDED = {**BARE, **{f"CI_VARIABLE_{i}": "x" * 7 * i for i in range(120)}}


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    return build(SOURCE / "tests/exact/pinned.c", tmp_path_factory.mktemp("pins") / "program")


def output(tallyho, pins, *command, **options):
    return tallyho("stat", "-e", "instructions", *pins.split(), "--", *command, **options).stdout


@pytest.mark.parametrize("level", ["", "--cpu-level x86-64-v2"])
@pytest.mark.parametrize("case", ["binds_its_threads", "binds_its_child", "asks_cpuid"])
def test_calls_and_cpuid_describe_the_pinned_cpus(tallyho, program, case, level):
    output(tallyho, f"--pin cpus=6 {level}", program, case)


@pytest.mark.parametrize("cpus", [1, 6, 64])
@pytest.mark.parametrize("line", [
    "nproc",
    "nproc --all",
    "getconf _NPROCESSORS_ONLN",
    "grep -c ^processor /proc/cpuinfo",
    "grep -c ^cpu[0-9] /proc/stat",
    "ls -d /sys/devices/system/cpu/cpu[0-9]* | wc -l",
    "lscpu -p=core | grep -v '#' | sort -u | wc -l",
])
def test_every_way_of_counting_cpus_agrees(tallyho, line, cpus):
    need(line.split()[0])
    assert output(tallyho, f"--pin cpus={cpus}", "sh", "-c", line, env=BARE) == f"{cpus}\n"


def test_an_affinity_mask_lasts_across_exec(tallyho):
    command = need("taskset"), "-c", "2,3", "sh", "-c", "nproc; true"
    assert output(tallyho, "--pin cpus", *command, env=BARE) == "2\n"


def test_the_real_cpus_show_without_the_pin(tallyho):
    seen = output(tallyho, "--pin all --no-pin cpus", "nproc", env=BARE)
    assert int(seen) == len(os.sched_getaffinity(0))


def test_the_environment_does_not_move_the_stack(tallyho, program):
    def addresses(pins):
        return {output(tallyho, pins, program, "prints_addresses", *more, env=variables)
                for variables, more in [(BARE, []), (CROWDED, ["a longer command"])]}
    assert len(addresses("--pin environment")) == 1
    assert len(addresses("--exact")) == 2


def test_the_command_keeps_every_variable(tallyho):
    given = {**CROWDED, "LD_BIND_NOW": "1", "A": "=", "A1": ""}
    lines = output(tallyho, "--pin all", "env", env=given).splitlines()
    assert {f"{name}={value}" for name, value in given.items()} <= set(lines)
    backwards = dict(reversed(given.items()))
    assert output(tallyho, "--pin all", "env", env=backwards).splitlines() == lines


def test_the_list_of_mappings_is_the_same_for_any_user(tallyho, anyone):
    def ranges(who):
        text = output(who, "--pin environment", shutil.which("cat"), "/proc/self/maps", env=BARE)
        assert "[stack]" in text and "libZydis" not in text
        return [line.split()[:2] for line in text.splitlines()]
    assert ranges(anyone) == ranges(tallyho)


@pytest.mark.parametrize("words, message", [
    ("--pin thread", "'thread' is not one of threads|clock|cpus|environment|date|all"),
    ("--pin cpus=65", "'65' is not a number of CPUs from 1 to 64"),
    ("--pin clock=1", "'clock' takes no value"),
    ("--pin date=2025-01-01", "is not a date in seconds since 1970"),
    ("--no-pin cpus=2", "'cpus' takes no value"),
])
def test_a_wrong_list_is_refused(tallyho, words, message):
    assert message in tallyho("stat", *words.split(), "--", "true", status=125).stderr


@pytest.mark.parametrize("words, pins", [
    ("--exact", "threads,clock,cpus=4,environment"),
    ("--simulate --no-pin clock --pin cpus=3", "threads,cpus=3,environment"),
    ("--no-pin threads", "cpus=4,environment"),
    ("--no-pin all", ""),
    ("--no-pin all --pin clock", "threads,clock"),
])
def test_a_baseline_records_its_pins_and_a_later_run_uses_them(tallyho, words, pins):
    tallyho("compare", *words.split(), "--save", "base.json", "true")
    header = json_lines((tallyho.folder / "base.json").read_text())[0]
    assert (header["pin"], header["pin_random"]) == (pins, False)
    tallyho("compare", "--baseline", "base.json", "--fail-above", 0, "true")
    refusal = tallyho("compare", "--baseline", "base.json", "--pin", "cpus=9", "true", status=2)
    assert f"the baseline's --pin is '{pins}'" in refusal.stderr
