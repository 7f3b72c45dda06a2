"""Seeded x86-64 programs that mix what a translator has to get right, and print their state."""

import random

# r15 counts the rounds and r14 points at the data.
REGISTERS = "rax rbx rcx rdx rsi rdi rbp r8 r9 r10 r11 r12 r13".split()
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()
PLAIN = [
    "add {a}, {b}",
    "adc {a}, {b}",
    "sbb {a}, {n}",
    "xor {a}, [r14 + {offset}]",
    "cmp {a}, {b}",
    "test {a}, {b}",
    "inc {a}",
    "neg {a}",
    "not {a}",
    "bswap {a}",
    "mov {a}, {b}",
    "mov {a}, {n}",
    "lea {a}, [{b} + {a} * 4 + {n}]",
    "xchg {a}, {b}",
    "cmov{condition} {a}, {b}",
    "set{condition} al",
    "cmc",
    "push {a}; pop {b}",
    "mov [rsp - 8 - {offset}], {a}; mov {b}, [rsp - 8 - {offset}]",
    "mov {a}, [rip + data + {offset}]",
    "add qword ptr [rip + data + {offset}], {n}",
    "lea {a}, [rip + data]",
    "movq xmm1, {a}; paddq xmm1, [rip + data]; movq {b}, xmm1",
    "mov ecx, {small}; lea rsi, [r14 + 64]; mov rdi, r14; rep movsb",
    "mov ecx, {small} + 1; 1: adc rdx, rcx; loop 1b",
    "mov eax, 110; syscall; mov r11, rcx; mov eax, 0",
]
BRANCHES = [
    "j{condition} {later}",
    "j{condition} {later}",
    "test r15, 31; jz {later}",
    "test r15, 31; jnz {later}",
    "jmp {later}",
    "lea {a}, [rip + {later}]; jmp {a}",
    "lea {a}, [rip + {later}]; push {a}; ret",
    "call {leaf}",
    "lea {a}, [rip + {leaf}]; call {a}",
    "lea {a}, [rip + {leaf}]; mov [rip + pointer], {a}; call [rip + pointer]",
    "push {a}; call drops_argument",
    "",
]
BLOCKS, LEAVES = 60, 4


def random_program(seed, rounds=8):
    generator = random.Random(seed)

    def fill(template, block=0):
        return template.format(
            a=generator.choice(REGISTERS),
            b=generator.choice(REGISTERS),
            n=generator.randrange(-(2**31), 2**31),
            small=generator.randrange(4),
            offset=8 * generator.randrange(15),
            condition=generator.choice(CONDITIONS),
            later=f"block{min(block + generator.randint(1, 3), BLOCKS)}",
            leaf=f"leaf{generator.randrange(LEAVES)}",
        )

    def body():
        return [fill(generator.choice(PLAIN)) for _ in range(generator.randrange(5))]

    lines = [".intel_syntax noprefix", ".globl _start", ".type _start, @function", "_start:"]
    lines += [f"mov r15, {rounds}", "lea r14, [rip + data]"]
    for block in range(BLOCKS):
        lines += [f"block{block}:", *body(), fill(generator.choice(BRANCHES), block)]
    lines += [f"block{BLOCKS}:", "dec r15", "jnz block0"]
    lines += [f"mov [r14 + 128 + {8 * i}], {name}" for i, name in enumerate(REGISTERS)]
    lines += ["mov eax, 1; mov edi, 1; mov rsi, r14; mov edx, 256; syscall"]
    lines += ["mov eax, 60; xor edi, edi; syscall", "drops_argument: ret 8"]
    for leaf in range(LEAVES):
        lines += [f"leaf{leaf}:", *body(), "ret"]
    lines += [".data", ".balign 16", "data: .fill 256, 1, 3", "pointer: .quad 0"]
    return "\n".join(lines) + "\n"
