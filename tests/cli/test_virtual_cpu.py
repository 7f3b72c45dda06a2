"""The CPU that the virtual PMU belongs to, and its raw event codes."""

import re
import subprocess
from pathlib import Path

import pytest
import test_exact
from harness import BUILD, SOURCE, json_lines, need, run

pytestmark = test_exact.pytestmark

TURNS = 3000
# Each turn walks a page further through 12 MB, and a page further through 2 MB, which it rereads.
PROGRAM = """
.intel_syntax noprefix
.globl _start
_start: mov ebp, {turns}; lea rsi, [rip + data]; mov rdi, rsi
turn: mov rax, [rsi]; mov [rsi + 2048], rax; add rsi, 4096
    mov eax, ebp; and eax, 511; shl eax, 12; mov rax, [rdi + rax]
    imul ebx, ebx, 69069; inc ebx; bt ebx, 27; jc 1f; nop
1:  call function
    {instructions}
    dec ebp; jnz turn
    mov eax, 60; xor edi, edi; syscall
function: ret
.bss
data: .skip 4096 * ({turns} + 1)
"""
# libpfm4's names, and what `stat --simulate` calls the same count.
NAMES = {
    "INST_RETIRED:ANY_P": "instructions",
    "BR_INST_RETIRED:ALL_BRANCHES": "branches",
    "BR_INST_RETIRED:CONDITIONAL": "conditional-branches",
    "BR_INST_RETIRED:NEAR_CALL": "calls",
    "BR_INST_RETIRED:NEAR_RETURN": "returns",
    "BR_INST_RETIRED:NOT_TAKEN": "not-taken-branches",
    "BR_INST_RETIRED:NEAR_TAKEN": "PAPI_BR_TKN + PAPI_BR_UCN",
    "BR_MISP_RETIRED:ALL_BRANCHES": "branch-misses",
    "BR_MISP_RETIRED:CONDITIONAL": "conditional-branch-misses",
    "MEM_INST_RETIRED:ALL_LOADS": "loads",
    "MEM_INST_RETIRED:ANY": "loads + stores",
    "MEM_LOAD_RETIRED:L1_HIT": "loads - L1-dcache-load-misses",
    "MEM_LOAD_RETIRED:L2_MISS": "L2-load-misses",
    "MEM_LOAD_RETIRED:L3_HIT": "LLC-loads - LLC-load-misses",
    "L1D:REPLACEMENT": "PAPI_L1_DCM",
    "ICACHE_64B:IFTAG_MISS": "L1-icache-load-misses",
    "L2_RQSTS:ALL_DEMAND_DATA_RD": "L2-loads",
    "L2_RQSTS:ALL_DEMAND_REFERENCES": "L2-references",
    "L2_RQSTS:DEMAND_DATA_RD_HIT": "L2-loads - L2-load-misses",
    "L2_RQSTS:RFO_MISS": "L2-store-misses",
    "L2_RQSTS:MISS": "L2-misses",
    "L2_RQSTS:REFERENCES": "L2-references + L2-prefetches",
    "OFFCORE_REQUESTS:DEMAND_DATA_RD": "LLC-loads",
    "LONGEST_LAT_CACHE:REFERENCE": "cache-references",
    "LONGEST_LAT_CACHE:MISS": "cache-misses",
    "DTLB_LOAD_MISSES:MISS_CAUSES_A_WALK": "dTLB-load-misses",
    "DTLB_STORE_MISSES:WALK_COMPLETED": "dTLB-store-misses",
    "UNHALTED_CORE_CYCLES": "cycles:u",
    "UOPS_RETIRED:STALL_CYCLES": "cycles:u - retiring-cycles",
    "RESOURCE_STALLS:ANY": "stalled-cycles-backend",
}
ASKS_LIBPFM = """
#include <perfmon/pfmlib.h>
int main(void)
{
    const char *name = __builtin_cpu_supports("avx512f") ? "skx::INST_RETIRED"
                                                         : "skl::INST_RETIRED";
    return pfm_initialize() || pfm_find_event(name) < 0;
}
"""
GOES_BY_THE_MODEL = """
int main(void)
{
    return __builtin_cpu_supports("avx512f") ? !__builtin_cpu_is("skylake-avx512") &&
        !__builtin_cpu_is("cascadelake") && !__builtin_cpu_is("cooperlake")
                                             : !__builtin_cpu_is("skylake");
}
"""
OPENS_SESSION = """
#include <tallyho.h>
int main(void)
{
    tly_session *session = tly_open("PAPI_DP_OPS,PAPI_BR_TKN,PAPI_L1_DCM,flops:k", NULL);
    tly_start(session);
    for (int i = 0; i < 1000; i++)
        __asm__ volatile("mulpd %%xmm0, %%xmm0" ::: "xmm0");
    return tly_print(session, stdout);
}
"""
SHOWS_MACHINE = ("grep -E '^(vendor_id|model)' /proc/cpuinfo; ls /sys/bus/event_source/devices; "
                 "cat /proc/sys/kernel/perf_event_paranoid; gcc -march=native -Q --help=target")


def compile_as(tallyho, name, text, *flags):
    (tallyho.folder / name).write_text(text)
    run("gcc", "-O1", tallyho.folder / name, *flags, "-o", tallyho.folder / "p")


def perf_counts(tallyho, events, instructions=""):
    """What `perf stat` counts of PROGRAM."""
    compile_as(tallyho, "p.s", PROGRAM.format(turns=TURNS, instructions=instructions), "-nostdlib",
               "-static")
    tallyho("run", "--", need("perf"), "stat", "-x;", "-o", "perf.csv", "-e", ",".join(events),
            "./p")
    values = re.findall(r"^([^#;\n]+);", (tallyho.folder / "perf.csv").read_text(), re.M)
    return [int(value) if value.isdigit() else value for value in values]


def codes_of(*names):
    rows = json_lines(run(BUILD / "tallyho", "encode", "--json", *names, LIBPFM_FORCE_PMU="skx"))
    return [f"r{row['config']:x}:u" for row in rows]


def test_libpfm4s_codes_count_what_stat_does(tallyho):
    found = dict(zip(NAMES, perf_counts(tallyho, codes_of(*(f"skx::{name}" for name in NAMES)))))
    events = {word for formula in NAMES.values() for word in formula.split()[::2]}
    rows = tallyho.stat("--simulate", "-e", ",".join(events), "./p")
    values = {row["event"]: row["value"] for row in rows}
    for name, formula in NAMES.items():
        words = ["+", *formula.split()]
        terms = [int(f"{sign}{values[event]}") for sign, event in zip(words[::2], words[1::2])]
        assert found[name] == sum(terms) > 0, name


@pytest.mark.parametrize("flag, instructions, expected", [
    ("sse2", "addsd xmm0, xmm0; sqrtss xmm1, xmm1; mulss xmm1, xmm1; addpd xmm2, xmm2; fabs",
     {"SCALAR_DOUBLE": 1, "SCALAR_SINGLE": 2, "128B_PACKED_DOUBLE": 1}),
    ("fma", "vfmadd231pd ymm0, ymm0, ymm0; vaddps ymm1, ymm1, ymm1; vsubps xmm2, xmm2, xmm2",
     {"256B_PACKED_DOUBLE": 2, "256B_PACKED_SINGLE": 1, "128B_PACKED_SINGLE": 1}),
    ("avx512f", "vmulpd zmm0{k1}, zmm0, zmm0; vfmadd213ps zmm1, zmm1, zmm1",
     {"512B_PACKED_DOUBLE": 1, "512B_PACKED_SINGLE": 2}),
])
def test_floating_point_is_counted_by_width_and_precision(tallyho, flag, instructions, expected):
    if not re.search(rf"\b{flag}\b", Path("/proc/cpuinfo").read_text()):
        pytest.skip(f"this CPU lacks {flag}")
    masks = [f"{width}_{precision}" for precision in ("DOUBLE", "SINGLE")
             for width in ("SCALAR", "128B_PACKED", "256B_PACKED", "512B_PACKED")]
    codes = codes_of(*(f"skx::FP_ARITH:{mask}" for mask in masks))
    *each, whole = perf_counts(tallyho, [*codes, "rffc7"], instructions)
    assert {mask: value / TURNS for mask, value in zip(masks, each) if value} == expected
    assert whole == sum(each)


def test_perf_finds_the_pmus_terms_and_names(tallyho):
    counts = perf_counts(tallyho, ["instructions", "r5100c0", "cpu/event=0xc0,umask=0/",
                                   "cpu/instructions/", "inst_retired.any_p", "inst_retired.any"])
    assert len(set(counts)) == 1 and counts[0] > 15 * TURNS


def test_what_is_not_modelled_is_refused(tallyho):
    # Micro-operations, a counter mask, an unknown bit of a unit mask, half of one, and no event.
    events = ["r010e", "r010000c0", "r41c4", "r8024", "r0124", "r0", "instructions:k",
              "iTLB-load-misses", "bus-cycles"]
    assert perf_counts(tallyho, ["branches", *events])[1:] == ["<not supported>"] * len(events)


def test_run_shows_a_skylake(tallyho):
    shown = tallyho("run", "--", "sh", "-c", f"{SHOWS_MACHINE}; getconf LEVEL2_CACHE_SIZE").stdout
    model = 85 if "avx512vl" in Path("/proc/cpuinfo").read_text() else 94
    assert re.search(
        rf"GenuineIntel\nmodel\s+: {model}\n.*^cpu$.*-march=\s+(skylake|cascade|cooper)",
        shown, re.S | re.M)
    assert shown.endswith(f"\n{1 << 20}\n")
    listed = tallyho("run", "--", "grep", "-r", ".", "/sys/devices//cpu/../cpu/").stdout
    assert "cpu/format/umask:config:8-15\n" in listed and "cpu/type:4\n" in listed
    tallyho("run", "--", "test", "-e", "/sys/devices/cpu/absent", status=1)


@pytest.mark.parametrize("level", [[], ["--cpu-level", "x86-64-v2"]])
def test_the_model_promises_avx512_only_if_the_features_do(tallyho, level):
    compile_as(tallyho, "p.c", GOES_BY_THE_MODEL)
    tallyho("run", *level, "--", "./p")


def test_stat_shows_the_real_cpu_to_programs_without_counters(tallyho):
    shown = tallyho("stat", "--exact", "--", "sh", "-c", SHOWS_MACHINE).stdout
    native = subprocess.check_output(SHOWS_MACHINE, shell=True, text=True)
    # The translator hides the features that it can't follow.
    assert shown.split("The following")[0] == native.split("The following")[0]
    assert re.findall(r"-march=.*", shown) == re.findall(r"-march=.*", native)


@pytest.mark.parametrize("link", [[], ["-static"]])
@pytest.mark.parametrize("mode", [["run"], ["stat", "--exact"]])
def test_libpfm4_finds_a_cpu_that_it_knows(tallyho, mode, link):
    compile_as(tallyho, "p.c", ASKS_LIBPFM, *link, "-lpfm")
    tallyho(*mode, "--", "./p")


def test_a_session_counts_the_engines_own_events(tallyho):
    compile_as(tallyho, "p.c", OPENS_SESSION, f"-I{SOURCE}/include", BUILD / "libtallyho.a")
    printed = tallyho("run", "--", "./p").stdout
    assert re.search(r" 2,000 +PAPI_DP_OPS .*exact\n +1,\d\d\d +PAPI_BR_TKN .*exact\n"
                     r" +\d+ +PAPI_L1_DCM .*simulated\n +unsupported +flops:k", printed), printed
    printed = tallyho("stat", "--exact", "--", "./p").stdout
    assert re.search(r" 2,000 +PAPI_DP_OPS.*unsupported +PAPI_L1_DCM", printed, re.S), printed
