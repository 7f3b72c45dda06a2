"""Seeded programs of calls, with a model that knows each function's cost and calls.

Every function takes a budget. With none left it returns, and otherwise it passes one less on."""

import functools
import random
import subprocess
from collections import Counter
from typing import NamedTuple

from harness import need


class Call(NamedTuple):
    callee: int
    is_indirect: bool = False
    is_tail: bool = False


class Function(NamedTuple):
    padding: int
    calls: list
    in_library: bool = False
    has_cold_part: bool = False


class Program:
    def __init__(self, functions, budget):
        self.functions, self.budget = functions, budget

    def uses_stub(self, caller, call):
        homes = self.functions[caller].in_library, self.functions[call.callee].in_library
        return not call.is_indirect and homes[0] != homes[1]

    def call_lines(self, caller, call):
        name = f"f{call.callee}"
        verb = "jmp" if call.is_tail else "call"
        lines = ["mov %ebx, %edi"] + ["pop %rbx"] * call.is_tail
        if call.is_indirect:
            return lines + [f"mov {name}@GOTPCREL(%rip), %rax", f"{verb} *%rax"]
        target = f"{name}@PLT" if self.uses_stub(caller, call) else f".L{name}"
        return lines + [f"{verb} {target}"]

    @functools.cache
    def parts(self, number):
        """Its instructions up to the test of the budget, those after, and the cold ones."""
        function = self.functions[number]
        head = ["nop"] * function.padding + ["test %edi, %edi", f"jz .Lend{number}"]
        body, cold = ["push %rbx", "lea -1(%rdi), %ebx"], []
        for place, call in enumerate(function.calls):
            if function.has_cold_part and place == 0 and not call.is_tail:
                cold = self.call_lines(number, call) + [f"jmp .Lback{number}"]
                body += [f"jmp f{number}.cold; .Lback{number}:"]
            else:
                body += self.call_lines(number, call)
        if not any(call.is_tail for call in function.calls):
            body += ["pop %rbx", "ret"]
        return head, body, cold

    def assembly(self, in_library):
        def symbol(name, lines):
            return [f".type {name}, @function", f"{name}:", *lines, f".size {name}, . - {name}"]

        lines = ['.section .note.GNU-stack, ""', ".text"]
        for number, function in enumerate(self.functions):
            if function.in_library == in_library:
                head, body, cold = self.parts(number)
                lines += [f".globl f{number}", f".Lf{number}:"]
                lines += symbol(f"f{number}", head + body + [f".Lend{number}: ret"])
                lines += symbol(f"f{number}.cold", cold) if cold else []
        if not in_library:
            start = ["push %rax", f"mov ${self.budget}, %edi", "call f0", "pop %rax"]
            lines += [".globl main", *symbol("main", start + ["xor %eax, %eax", "ret"])]
        return "\n".join(lines) + "\n"

    def build(self, folder, *flags):
        (folder / "program.s").write_text(self.assembly(False))
        if any(function.in_library for function in self.functions):
            (folder / "library.s").write_text(self.assembly(True))
            subprocess.run([need("gcc"), "-shared", "library.s", "-o", "library.so", *flags],
                           cwd=folder, check=True)
            flags += "-rdynamic", folder / "library.so"
        subprocess.run([need("gcc"), "program.s", "-o", "program", *flags], cwd=folder, check=True)
        return folder / "program"

    def own_cost(self, number, budget):
        head, body, cold = self.parts(number)
        return len(head) + (len(body) + len(cold) if budget else 1)

    def calls_of(self, number, budget):
        return self.functions[number].calls if budget else []

    @functools.cache
    def cost(self, number, budget, without=None):
        """Inclusive, with one instruction for each stub, and nothing inside `without`."""
        if number == without:
            return 0
        return self.own_cost(number, budget) + sum(
            self.uses_stub(number, call) + self.cost(call.callee, budget - 1, without)
            for call in self.calls_of(number, budget))

    def figures(self):
        """Self cost, total and calls by function, and calls by caller and callee."""
        own, calls, edges = Counter(), Counter(), Counter({("main", "f0"): 1})
        running = Counter({0: 1})
        for budget in range(self.budget, -1, -1):
            running, current = Counter(), running
            for number, count in current.items():
                own[number] += count * self.own_cost(number, budget)
                calls[number] += count
                for call in self.calls_of(number, budget):
                    running[call.callee] += count
                    edges[f"f{number}", f"f{call.callee}"] += count
        whole = self.cost(0, self.budget)
        return {f"f{number}": (own[number], whole - self.cost(0, self.budget, number), count)
                for number, count in calls.items()}, dict(edges)

    def stacks(self):
        """The self cost of each path, as a folded stack from f0 on."""
        costs = Counter()

        def visit(path, number, budget):
            costs[path] += self.own_cost(number, budget)
            for call in self.calls_of(number, budget):
                is_loop = call.is_tail and call.callee == number
                visit(path if is_loop else f"{path};f{call.callee}", call.callee, budget - 1)

        visit("f0", 0, self.budget)
        return dict(costs)


def random_program(seed, has_library=True, count=10, budget=6):
    generator = random.Random(seed)

    def chance(share):
        return generator.random() < share

    def function(number):
        calls = [Call(generator.randrange(count), chance(0.3))
                 for _ in range(generator.randint(number == 0, 3))]
        calls += [Call(generator.randrange(count), chance(0.3), True)] * chance(0.5)
        return Function(generator.randrange(9), calls, has_library and number and chance(0.4),
                        chance(0.3))

    return Program([function(number) for number in range(count)], budget)


def layered_program(layers, width):
    """Each function calls all of the next layer, so there are width ** layers paths."""
    def function(layer, place):
        first = 1 + layer * width
        calls = [Call(first + other, other == 1, other == width - 1) for other in range(width)]
        return Function(place, calls * (layer < layers), layer % 3 == 2, place == 1)

    rest = [function(layer, place) for layer in range(1, layers + 1) for place in range(width)]
    return Program([function(0, 0), *rest], layers)
