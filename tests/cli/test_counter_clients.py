"""Other projects' programs, unmodified, on the virtual PMU: PAPI's own tests, and perf."""

import re
from pathlib import Path

import pytest
import test_exact
from harness import need, run
from stress import IS_FULL_SIZE

pytestmark = test_exact.pytestmark

PAPI = Path("/usr/share/doc/papi-examples/examples")
# With -O2, gcc vectorises stores that papi_sr_ins expects to count one by one.
FLAGS = ["-O1", "-w", "-pthread", f"-I{PAPI}/testlib", f"-I{PAPI}/validation_tests"]
QUICK = """cycles_validation papi_br_cn papi_br_ins papi_br_ntk papi_br_tkn papi_br_ucn papi_dp_ops
    papi_l2_dca papi_l2_dcr papi_l2_dcw papi_sp_ops papi_tot_ins
    overflow overflow2 overflow_index overflow_one_and_read overflow_pthreads overflow_single_event
    overflow_twoevents max_multiplex mendes-alt multiplex2 reset_multiplex
    attach_validate first inherit zero zero_fork zero_pthreads
    multiattach zero_attach""".split()
SLOW = """flops_validation fp_validation_hl papi_br_msp papi_br_prc papi_l1_dcm papi_l2_dcm
    papi_ld_ins papi_sr_ins papi_tot_cyc
    child_overflow exec_overflow fork_overflow overflow3_pthreads overflow_allcounters
    overflow_force_software system_child_overflow system_overflow
    kufrin multiplex1 multiplex1_pthreads multiplex3_pthreads sdsc-mpx sdsc2 sdsc4-mpx""".split()
is_slow = pytest.mark.skipif(not IS_FULL_SIZE, reason="it takes long; `make stress` runs it")

TWO_FUNCTIONS = """
#define SPIN(name, turns) __attribute__((noinline)) void name(void) { \\
    for (volatile int i = 0; i < turns; i++); }
SPIN(hot, 3000000) SPIN(cold, 1000000)
int main(void) { hot(); cold(); }
"""


@pytest.fixture(scope="module")
def papi_helpers(tmp_path_factory):
    if not PAPI.exists():
        pytest.skip("papi-examples is not installed")
    folder = tmp_path_factory.mktemp("papi")
    for source in [*PAPI.glob("testlib/*.c"), *PAPI.glob("validation_tests/*.c")]:
        if not re.search(r"\bmain\s*\(", source.read_text()):
            run("gcc", *FLAGS, "-c", source, "-o", folder / f"{source.stem}.o")
    run("ar", "rc", folder / "helpers.a", *folder.glob("*.o"))
    return folder / "helpers.a"


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=is_slow) for name in SLOW)])
def test_papis_own_test_passes(tallyho, papi_helpers, name):
    source = next(PAPI.glob(f"*tests/{name}.c"))
    multiplexes = ["-DMPX"] if name.startswith("sdsc") else []
    run("gcc", *FLAGS, *multiplexes, source, papi_helpers, "-lpapi", "-lm", "-o",
        tallyho.folder / name)
    printed = tallyho("run", "--", f"./{name}", timeout=1800).stdout
    assert "PASSED" in printed and "FAILED" not in printed, printed


@pytest.fixture
def program(tallyho):
    (tallyho.folder / "two.c").write_text(TWO_FUNCTIONS)
    run("gcc", "-O1", "-g", tallyho.folder / "two.c", "-o", tallyho.folder / "two")
    return "./two"


def test_perf_stat_counts_its_default_events(tallyho, program):
    said = tallyho("run", "--", need("perf"), "stat", "-x;", "-d", program).stderr
    counts = {event: value for value, event in re.findall(r"^([^;\n]*);[^;]*;([\w-]+)", said, re.M)}
    assert all(float(value) >= 0 for value in counts.values()) and float(counts["task-clock"]) > 0
    assert 4_000_000 < int(counts["branches"]) < 4_100_000 < int(counts["cycles"])
    assert 0 < int(counts["L1-dcache-load-misses"]) < int(counts["L1-dcache-loads"])


def recorded_shares(tallyho, program, options):
    tallyho("run", "--", need("perf"), "record", "-N", "-o", "perf.data", *options.split(), program)
    report = run("perf", "report", "-i", tallyho.folder / "perf.data", "--stdio", "--no-children",
                 "--no-group", "--sort", "symbol", "-g", "none")
    return [float(re.search(rf"([\d.]+)%.* {name}\b", report)[1]) for name in ("hot", "cold")]


@pytest.mark.parametrize("options", ["", "-g", "-e instructions,page-faults -c 100003",
                                     "-e {cycles:pp,branches}:S -c 100003"])
def test_perf_record_finds_the_hot_function(tallyho, program, options):
    hot, cold = recorded_shares(tallyho, program, options)
    assert 65 < hot < 80 and 15 < cold < 30


def test_perf_record_names_the_functions_in_a_clocks_samples(tallyho, program):
    assert min(recorded_shares(tallyho, program, "-e cpu-clock -g -c 20000")) > 0
