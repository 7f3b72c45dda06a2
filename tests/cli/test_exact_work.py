"""Flops, bytes and the instruction mix, on programs whose totals are known."""

import re
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, needs_translator, run, values_by_name

pytestmark = needs_translator

KINDS = {name: f"{name}-instructions" for name in ("integer", "move", "fp", "simd", "other")}
EVENTS = {"flops": "flops", "sp": "flops-sp", "dp": "flops-dp", "packed": "flops-vector",
          "loaded": "bytes-loaded", "stored": "bytes-stored", **KINDS,
          **{f"v{bits}": f"vector-{bits}-instructions" for bits in (64, 128, 256, 512)}}
TURNS = 5000  # enough for a trace
PROGRAM = """
.intel_syntax noprefix
.globl _start
_start: mov ebp, {turns}
turn: lea rsi, [rip + data]; lea rdi, [rsi + 4096]; xor eax, eax
    {setup}
    {instruction}
    dec ebp; jnz turn
    mov eax, 60; xor edi, edi; syscall
.data
.balign 64
data: .fill 4096 + 37; .byte 1; .fill 8192
signs: .long -1, 0, -1, -1, 0, 0, 0, -1
"""


def mask(bits):
    return f"mov rax, {bits}; kmovq k1, rax; vpxor xmm2, xmm2, xmm2"


SIGNS = "vmovups ymm9, [rip + signs]; vpxor xmm2, xmm2, xmm2"

# The CPU's flag, what comes first, the instruction, and what it adds to the counts that are not 0.
CASES = [
    ("sse2", "", "addsd xmm0, [rsi]", "fp=1 flops=1 dp=1 loaded=8"),
    ("sse2", "", "mulps xmm0, xmm1", "fp=1 flops=4 sp=4 packed=4 v128=1"),
    ("sse2", "", "sqrtss xmm0, xmm1", "fp=1 flops=1 sp=1"),
    ("sse2", "", "maxpd xmm0, xmm1", "fp=1 flops=2 dp=2 packed=2 v128=1"),
    ("sse2", "", "andpd xmm0, xmm1", "simd=1 v128=1"),
    ("sse2", "", "cvtsi2sd xmm0, eax", "simd=1"),
    ("sse2", "", "ucomisd xmm0, xmm1", "simd=1"),
    ("sse2", "", "paddb mm0, mm1", "simd=1 v64=1"),
    ("sse2", "", "movsd [rdi], xmm0", "move=1 stored=8"),
    ("sse4_1", "", "pminsd xmm0, xmm1", "simd=1 v128=1"),
    ("fpu", "fninit; fld1", "fmul qword ptr [rsi]", "fp=1 flops=1 loaded=8"),
    ("fpu", "", "add [rdi], ax", "integer=1 loaded=2 stored=2"),
    ("fpu", "", "lea rax, [rsi + 8]", "integer=1"),
    ("fpu", "", "push rax; pop rax", "move=2 loaded=8 stored=8"),
    ("fpu", "", "call 1f; jmp 2f; 1: ret; 2:", "loaded=8 stored=8"),
    ("fpu", "", "prefetcht0 [rsi]; nop dword ptr [rsi]", "other=2"),
    ("popcnt", "", "popcnt eax, [rsi]", "integer=1 loaded=4"),
    ("fpu", "mov ecx, 100", "rep movsq", "move=1 loaded=800 stored=800"),
    ("fpu", "mov ecx, 0", "rep stosb", "move=1"),
    ("fpu", "mov ecx, 9; std", "rep stosw; cld", "move=1 other=1 stored=18"),
    ("fpu", "mov rcx, 0x500000003", "addr32 rep lodsd", "move=1 loaded=12"),
    ("fpu", "mov ecx, 100", "repe cmpsb", "integer=1 loaded=76"),
    ("fpu", "mov rcx, -1; mov al, 1", "repne scasb", "integer=1 loaded=38"),
    ("sse2", "pcmpeqb xmm9, xmm9; psrldq xmm9, 5", "maskmovdqu xmm0, xmm9",
     "move=1 stored=11 v128=1"),
    ("fma", "", "vfmadd231pd ymm0, ymm1, [rsi]", "fp=1 flops=8 dp=8 packed=8 loaded=32 v256=1"),
    ("fma", "", "vfnmsub213ss xmm0, xmm1, xmm2", "fp=1 flops=2 sp=2"),
    ("avx2", "", "vbroadcastsd ymm0, [rsi]", "move=1 loaded=8 v256=1"),
    ("avx2", SIGNS, "vmaskmovps [rdi], ymm9, ymm0", "move=1 stored=16 v256=1"),
    ("avx2", SIGNS, "vpmaskmovq xmm0, xmm9, [rsi]", "move=1 loaded=8 v128=1"),
    ("avx2", SIGNS, "vgatherdpd ymm0, [rsi + xmm2], ymm9", "move=1 loaded=16 v256=1"),
    ("avx2", SIGNS, "vpgatherqd xmm0, [rsi + xmm2], xmm9", "move=1 loaded=4 v128=1"),
    ("avx512bw", "", "vfmadd132ps zmm0, zmm1, zmm2", "fp=1 flops=32 sp=32 packed=32 v512=1"),
    ("avx512bw", mask(0xf0b), "vfmadd132pd zmm0{k1}, zmm1, [rsi]",
     "fp=1 flops=6 dp=6 packed=6 loaded=24 v512=1"),
    ("avx512bw", mask(0x1f), "vaddps xmm0{k1}{z}, xmm1, [rsi]{1to4}",
     "fp=1 flops=4 sp=4 packed=4 loaded=4 v128=1"),
    ("avx512bw", mask(2), "vdivsd xmm0{k1}, xmm1, [rsi]", "fp=1"),
    ("avx512bw", mask(-2), "vmovdqu8 [rdi]{k1}, zmm0", "move=1 stored=63 v512=1"),
    ("avx512bw", mask(7), "vpermd zmm0{k1}, zmm1, [rsi]", "simd=1 loaded=64 v512=1"),
    ("avx512bw", mask(7), "vpcmpeqd k1{k1}, zmm1, [rsi]", "simd=1 loaded=12 v512=1"),
    ("avx512bw", mask(0x15), "vcompresspd [rdi]{k1}, zmm0", "simd=1 stored=24 v512=1"),
    ("avx512bw", mask(0x3ff), "vgatherqps ymm0{k1}, [rsi + zmm2]", "move=1 loaded=32 v256=1"),
    ("avx512bw", mask(0x3ff), "vpscatterdd [rdi + zmm2]{k1}, zmm0", "move=1 stored=40 v512=1"),
]


def count(tallyho, setup, instruction, *options):
    (tallyho.folder / "p.s").write_text(PROGRAM.format(turns=TURNS, setup=setup,
                                                       instruction=instruction))
    run("gcc", "-nostdlib", "-static", tallyho.folder / "p.s", "-o", tallyho.folder / "p")
    return values_by_name(tallyho.stat(*options, "--", "./p"))


@pytest.mark.parametrize("flag, setup, instruction, added", CASES, ids=[case[2] for case in CASES])
def test_each_instruction_adds_its_known_work(tallyho, flag, setup, instruction, added):
    if not re.search(rf"\b{flag}\b", Path("/proc/cpuinfo").read_text()):
        pytest.skip(f"this CPU lacks {flag}")
    options = "--exact", "-e", ",".join(EVENTS.values())
    without, whole = (count(tallyho, setup, text, *options) for text in ("", instruction))
    found = {short: (whole[event] - without[event]) / TURNS for short, event in EVENTS.items()}
    expected = {short: int(number) for short, number in re.findall(r"(\w+)=(\d+)", added)}
    assert {short: value for short, value in found.items() if value} == expected


@pytest.mark.parametrize("options", [[], ["--simulate", "-e", "cycles"]])
@pytest.mark.parametrize("instruction, taken, not_taken", [
    ("jz 1f; nop; 1: jnz 2f; 2: jc 3f; 3: jmp 4f; 4:", 1, 2),
    ("mov ecx, 3; 1: loop 1b; jrcxz 2f; 2:", 3, 1),
    ("mov ecx, 3; 1: loopne 1b; loope 2f; 2: jrcxz 3f; 3:", 1, 2),
    ("mov rcx, 1 << 32; jecxz 1f; 1: jrcxz 2f; 2: test ebp, 1; jz 3f; 3:", 1.5, 1.5),
])
def test_branches_are_counted_by_outcome(tallyho, options, instruction, taken, not_taken):
    counts = count(tallyho, "", instruction, "--exact", "-e", "PAPI_BR_TKN,PAPI_BR_NTK", *options)
    assert counts["PAPI_BR_TKN"] == taken * TURNS + TURNS - 1
    assert counts["PAPI_BR_NTK"] == not_taken * TURNS + 1


def test_a_recording_has_the_branches_that_were_not_taken(tallyho):
    count(tallyho, "", "jnz 1f; 1: jc 2f; 2:", "--exact")
    said = tallyho("record", "--exact", "-e", "not-taken-branches", "--", "./p").stderr
    assert f"not-taken-branches: {2 * TURNS + 1:,}" in said
    refusal = tallyho("record", "--exact", "-e", "PAPI_BR_TKN", "./p", status=125).stderr
    assert "difference" in refusal


def test_vector_arithmetic_is_counted_by_precision(tallyho):
    counts = count(tallyho, "", "mulpd xmm0, xmm0; addps xmm1, xmm1; dpps xmm1, xmm1, 0;"
                   "addsd xmm0, xmm0; xorps xmm1, xmm1", "--exact", "-e", "PAPI_VEC_SP,PAPI_VEC_DP")
    assert counts == {"PAPI_VEC_SP": 3 * TURNS, "PAPI_VEC_DP": TURNS}


def test_the_metrics_follow_from_the_counts(tallyho):
    counts = count(tallyho, "", "mulpd xmm0, [rsi]; addsd xmm0, xmm0; addsd xmm0, xmm0",
                   "--exact", "-M", "roofline,mix")
    assert (counts["arithmetic_intensity"], counts["vectorised_share"]) == (0.25, 50)
    assert sum(counts[f"{kind}_share"] for kind in (*KINDS, "branch")) == pytest.approx(100)


@pytest.mark.parametrize("options", [["--exact"], ["--simulate", "-e", "cycles"]])
def test_the_counts_are_exact_across_signals_and_faults(tallyho, options):
    run("gcc", "-O1", f"-I{SOURCE}/src", SOURCE / "tests/exact/work.c", "-o", tallyho.folder / "w")
    printed = tallyho("stat", *options, "-e", ",".join(EVENTS.values()), "./w").stdout
    signals, *errors = map(int, printed.split())
    assert signals > 17 and errors == [0, 0, 0, 0]


def test_a_real_programs_kinds_add_up_and_its_other_counts_stay_the_same(tallyho):
    command = "--pin-random", "--", "sort", "--parallel=1", "-o", "/dev/null", __file__
    plain = values_by_name(tallyho.stat("-e", "instructions,branches", *command))
    counts = values_by_name(tallyho.stat("-e", ",".join([*plain, *EVENTS.values()]), *command))
    assert counts["branches"] + sum(map(counts.get, KINDS.values())) == counts["instructions"]
    assert counts["instructions"] == pytest.approx(plain["instructions"], rel=1e-3)


def test_a_function_and_a_region_have_only_their_own_work(tallyho):
    counts = count(tallyho, "addps xmm0, xmm0", "call f; jmp 1f; .type f, @function; f: "
                   "addsd xmm0, xmm0; mov ecx, 5; rep stosb; ret; .size f, . - f; 1:",
                   "--exact", "-e", "flops,bytes-stored", "--function", "f")
    assert counts == {"flops": TURNS, "bytes-stored": 5 * TURNS}
    rows = tallyho.stat("--exact", "-e", "bytes-stored,integer-instructions", "--",
                        tallyho.program("regions"), "loops")
    loop = values_by_name(row for row in rows if row.get("region") == "loop")
    assert loop == {"bytes-stored": 0, "integer-instructions": 100 * 1000}


AROUND_A_THREAD = """
#include <pthread.h>
#include <tallyho.h>
static void *nothing(void *unused) { return unused; }
static void work(void) { for (int i = 0; i < 100000; i++) __asm__ volatile("addsd %xmm7, %xmm7"); }
int main(void) {
    pthread_t thread;
    work();
    tly_region_begin("around");
    work();
    pthread_create(&thread, 0, nothing, 0);
    pthread_join(thread, 0);
    work();
    tly_region_end("around");
}
"""


def test_a_region_keeps_its_counts_when_a_second_thread_has_the_code_translated_anew(tallyho):
    (tallyho.folder / "r.c").write_text(AROUND_A_THREAD)
    run("gcc", "-O1", "-pthread", f"-I{SOURCE}/include", tallyho.folder / "r.c", f"-L{BUILD}",
        f"-Wl,-rpath,{BUILD}", "-ltallyho", "-o", tallyho.folder / "r")
    flops, cycles, *_ = tallyho.stat("--simulate", "-e", "flops,retiring-cycles", "--", "./r")
    assert flops["value"] == 200000 and cycles["value"] > 200000 / 8
