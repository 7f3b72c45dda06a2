"""Starting and stopping at a variable, by watchpoints and under the exact engine."""

import json
import platform
import subprocess
from pathlib import Path

import pytest
from harness import need

# RBX points at the variable, RDI 32 bytes below it, and RSI at other memory. ECX is 1.
FORMS = {
    "reads": [
        "mov cell(%rip), %rax",
        "movzbl 7(%rbx), %eax",
        "mov (%rbx), %rbx",
        "mov %rbx, %r13; mov %rcx, %r12; cmp -8(%r13,%r12,8), %rax",
        "mov %rbx, %rbp; add (%rbp), %rax",
        "movups -15(%rbx), %xmm0",
        "push (%rbx); pop %rax",
        "xchg %rsi, %rdi; mov $33, %ecx; rep movsb",
        "mov $-1, %rcx; mov $255, %al; repne scasb",
    ],
    "writes": [
        "movq $0, cell(%rip)",
        "movl $0, (%rbx)",
        "mov %rbx, %rax; movups %xmm0, (%rax)",
        "sete 7(%rbx)",
        "mov $5, %ecx; rep stosq",
        "lea 16(%rbx), %rdi; mov $3, %ecx; std; rep stosq; cld",
        "mov %rbx, %rdi; movsq",
    ],
    "updates": [
        "incq cell(%rip)",
        "mov $0x0f000000, %edx; add %ecx, (%rbx)",
        "lock xadd %rbx, (%rbx)",
        "xchg %eax, 4(%rbx)",
    ],
    "misses": [
        "mov 8(%rbx), %rax; mov %rax, -8(%rbx); incq cell+8(%rip)",
        "movups -16(%rbx), %xmm0; lea (%rbx), %rax; nopl (%rbx)",
        "mov $32, %ecx; rep stosb",
        "mov $-1, %rcx; movb $1, 31(%rdi); mov $1, %al; repne scasb",
        "mov %rbx, %rdi; xor %ecx, %ecx; rep stosb",
        "stc; mov 8(%rbx), %rdx; jc 1f; incq (%rbx); 1:",
    ],
    "masked_writes": ["shl $32, %rcx; kmovq %rcx, %k3; vmovdqu8 %zmm0, (%rdi){%k3}"],
    "masked_misses": ["shl $31, %rcx; kmovq %rcx, %k3; vmovdqu8 %zmm0, (%rdi){%k3}"],
}
AROUND = """
push %rbx; push %rbp; push %r12; push %r13; lea cell(%rip), %rbx; lea -32(%rbx), %rdi
lea other(%rip), %rsi; mov $1, %ecx
{}
pop %r13; pop %r12; pop %rbp; pop %rbx; call tick; call finish
"""
ASSEMBLY = """
.data; .balign 64; .zero 64; .type cell, @object; cell: .quad 255, 0; .size cell, 16; .zero 64
other: .zero 64
.text; .type tick, @function; tick: ret; .size tick, 1; .type finish, @function; finish: ret
.size finish, 1; .globl window; .type window, @function
window: nop; incq cell(%rip); nop; nop; mov cell(%rip), %rax; nop; call finish; ret
.size window, . - window; .section .note.GNU-stack, "", @progbits; .text
"""
PROGRAM = """
#include <dlfcn.h>
void *relocated = &relocated;
int main(int count, char **words) { while (*++words) ((void (*)(void))dlsym(0, *words))(); }
"""


@pytest.fixture(scope="module")
def program():
    if platform.machine() != "x86_64":
        pytest.skip("the program is for x86-64")
    return ASSEMBLY + "".join(
        f".globl {name}; {name}:{''.join(map(AROUND.format, forms))}ret\n"
        for name, forms in FORMS.items()
    )


@pytest.fixture
def count(unprivileged, program):
    folder = unprivileged.folder
    (folder / "forms.s").write_text(program)
    command = [need("cc"), "forms.s", "-x", "c", "-", "-o", "forms", "-rdynamic"]
    subprocess.run(command, input=PROGRAM, text=True, cwd=folder, check=True)

    def run(engine, event, start, stop, *steps):
        start_stop = ["--start-at", start, "--stop-at", stop]
        (row,) = unprivileged.stat(*engine, "-e", event, *start_stop, "--", "./forms", *steps)
        if row["status"] in ("unsupported", "denied") and not engine:
            pytest.skip(row["reason"])
        return row["value"]

    return run


@pytest.fixture
def exact(tallyho):
    probe = tallyho("stat", "--exact", "true", status=None)
    return pytest.skip(probe.stderr) if probe.returncode else ["--exact"]


@pytest.mark.parametrize("is_exact", [False, True])
def test_each_kind_of_access_is_told_apart(count, is_exact, request):
    engine = request.getfixturevalue("exact") if is_exact else []
    seen_by = {"read": "reads updates", "write": "writes updates", "access": "reads writes updates"}
    for kind, seen in seen_by.items():
        for name in "reads", "writes", "updates", "misses":
            ticks = count(engine, "calls:tick", f"{kind}:cell", "finish", name)
            assert ticks == len(FORMS[name]) * (name in seen), (kind, name)
    assert count(engine, "calls:tick", "write:relocated", "finish", "reads") == 0


def test_a_masked_store_writes_only_its_lanes(count, exact):
    if " avx512bw" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no AVX-512")
    assert count(exact, "calls:tick", "write:cell", "finish", "masked_writes") == 1
    assert count(exact, "calls:tick", "read:cell", "finish", "masked_writes") == 0
    assert count(exact, "calls:tick", "access:cell", "finish", "masked_misses") == 0


def test_counts_include_the_starting_instruction_and_not_the_stopping_one(count, exact):
    assert count(exact, "instructions", "write:cell", "finish", "window", "window") == 2 * 6
    assert count(exact, "instructions", "write:cell", "read:cell", "window", "window") == 2 * 3
    assert count(exact, "instructions", "access:cell", "access:cell", "window") == 3


@pytest.mark.usefixtures("count")
@pytest.mark.parametrize("sampling", [[], ["-c", 1]])
@pytest.mark.parametrize("start, stop", [("write:cell", "read:cell"), ("read:cell", "read:cell")])
def test_an_exact_profile_holds_only_start_to_stop(unprivileged, exact, sampling, start, stop):
    start_stop = ["--start-at", start, "--stop-at", stop]
    unprivileged("record", *exact, *sampling, *start_stop, "--", "./forms", "window", "window")
    event = json.loads(unprivileged("report", "--format", "json").stdout)["events"][0]
    assert event["period"] == 2 * 3
    assert [row["name"] for row in event["functions"] if row["self"]] == ["window"]
