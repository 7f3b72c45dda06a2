"""Changes that a gate on a whole program's instructions gets wrong, tried as a maintainer would.
test_other_runner.py has other variables and paths."""

import pytest
from harness import json_lines, needs_translator, run

pytestmark = needs_translator
both_modes = pytest.mark.parametrize("mode", ["--exact", "--simulate"])
PRELUDE = """
#include <string.h>
#define BENCHMARK __attribute__((noinline)) void
volatile long sink;
"""


@pytest.fixture
def gate(tallyho, folder):
    """Saves a baseline of the source built with CHANGED as 0, and judges it with CHANGED as 1."""

    def judge(source, mode, *flags, status, limit=1):
        (folder / "program.c").write_text(PRELUDE + source)
        build = ["cc", "-O1", *flags, folder / "program.c", "-o", folder / "program"]
        benchmarks = ["--benchmarks", "bench_*"] if "bench_" in source else []
        run(*build, "-DCHANGED=0")
        tallyho("compare", mode, *benchmarks, "--save", "base", "./program")
        run(*build, "-DCHANGED=1")
        return json_lines(tallyho("compare", "--baseline", "base", "--fail-above", limit, "--json",
                                  "./program", status=status).stdout)

    return judge


def twenty_benchmarks(changed_rounds):
    return "".join(f"""BENCHMARK bench_{i}(void) {{
                           for (int i = 0; i < (CHANGED ? {changed_rounds.get(i, 100000)} : 100000);
                                i++)
                               sink += {i + 1};
                       }}""" for i in range(20)) + (
        "int main(void) {" + "".join(f"bench_{i}();" for i in range(20)) + "}")


def changed(rows):
    return {row["benchmark"]: (row["verdict"], row["fails"]) for row in rows
            if "benchmark" in row and row["event"] == rows[0]["event"] and row["verdict"] != "same"}


@both_modes
def test_one_of_twenty_benchmarks_is_slower(gate, mode):
    rows = gate(twenty_benchmarks({7: 120000}), mode, status=1)
    assert changed(rows) == {"bench_7": ("worse", True)}


@both_modes
def test_a_faster_benchmark_does_not_hide_a_slower_one(gate, mode):
    rows = gate(twenty_benchmarks({3: 150000, 4: 50000}), mode, status=1)
    assert changed(rows) == {"bench_3": ("worse", True), "bench_4": ("better", False)}


@both_modes
def test_a_memset_grows(gate, mode):
    rows = gate("""char block[1 << 20];
                   volatile size_t size = CHANGED ? sizeof block : 4096;
                   int main(void) { memset(block, 0, size); }""", mode, status=1)
    assert any(row["fails"] for row in rows)


def test_two_loops_are_swapped(gate):
    rows = gate("""int cells[1024][1024];
                   int main(void) {
                       long sum = 0;
                       for (int round = 0; round < 4; round++)
                           for (int i = 0; i < 1024; i++)
                               for (int j = 0; j < 1024; j++)
                                   sum += CHANGED ? cells[j][i]++ : cells[i][j]++;
                       sink = sum;
                   }""", "--simulate", status=1)
    assert rows[0]["event"] == "cycles" and rows[0]["ratio"] > 2


def test_tiling_runs_more_instructions_and_is_faster(gate):
    rows = gate("""enum { N = 1024, TILE = CHANGED ? 8 : N };
                   double from[N][N], to[N][N];
                   int main(void) {
                       for (int round = 0; round < 4; round++)
                           for (int top = 0; top < N; top += TILE)
                               for (int left = 0; left < N; left += TILE)
                                   for (int i = top; i < top + TILE; i++)
                                       for (int j = left; j < left + TILE; j++)
                                           to[j][i] += from[i][j];
                   }""", "--simulate", status=0)
    ratios = {row["event"]: row["ratio"] for row in rows}
    assert rows[0]["verdict"] == "better" and ratios["cycles"] < 1 < ratios["instructions"]


@both_modes
def test_an_unchanged_openmp_program(gate, mode):
    rows = gate("""int main(void) {
                       for (int round = 0; round < 50; round++) {
                           long sum = 0;
                           #pragma omp parallel for reduction(+ : sum) schedule(dynamic, 100)
                           for (long i = 0; i < 20000; i++)
                               sum += i * i % 7;
                           sink = sum;
                       }
                   }""", mode, "-fopenmp", status=0, limit=0.1)
    assert rows[0]["ratio"] == pytest.approx(1, abs=0.001)


def test_code_that_merely_moves_is_predicted_as_before(gate):
    rows = gate("""#if CHANGED
                   __asm__(".text; .skip 192");
                   #endif
                   BENCHMARK bench_collatz(void) {
                       for (unsigned long start = 1; start < 3000; start++)
                           for (unsigned long n = start; n > 1; sink++)
                               if (n % 2)
                                   sink = n = 3 * n + 1;
                               else
                                   n /= 2;
                   }
                   int main(void) { bench_collatz(); }""", "--simulate", status=0)
    [row] = (row for row in rows if "benchmark" in row and row["event"] == "branch-misses")
    assert row["a"] == row["b"] > 1000
