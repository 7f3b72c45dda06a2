"""`compare` judges each benchmark by itself: functions, regions and stretches between requests."""

import html
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import test_exact
from harness import BUILD, SOURCE, json_lines, need
from test_exact import build

pytestmark = test_exact.pytestmark

# spin(n) runs exactly 2n instructions more than spin(0) would.
PRELUDE = r"""
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define APART __attribute__((noipa))
#define SPIN(n) ({ long left = (n); __asm__ volatile("1: dec %0; jnz 1b" : "+r"(left)); })
APART static void spin(long n) { SPIN(n); }
"""
FUNCTIONS = "--benchmarks", "bench_*"


class Pair:
    """Two builds of one program, in which MORE is 0 and then another number."""

    def __init__(self, tallyho, text, *flags, more=1000, suffix=".c"):
        self.tallyho = tallyho
        source = tallyho.folder / f"program{suffix}"
        source.write_text(PRELUDE + text)
        for name, value in ("old", 0), ("new", more):
            build(source, tallyho.folder / name, f"-DMORE={value}", *flags)

    def rows(self, *options, status=0, event=None, arguments=""):
        """By benchmark, and under None the whole command's. A baseline must give the same."""
        old, new = f"./old {arguments}".strip(), f"./new {arguments}".strip()
        limits = [each for each in options if str(each).startswith("--fail-above")]
        others = [each for each in options if each not in limits]
        self.tallyho("compare", *others, "--save", "base.json", old)
        found = []
        for words in [*others, old, new], ["--baseline", "base.json", new]:
            lines = json_lines(self.tallyho("compare", "-j", *limits, *words, status=status).stdout)
            found.append({row.get("benchmark"): row for row in lines
                          if row["event"] == (event or lines[0]["event"])})
        paired, saved = ({name: (row["verdict"], row["fails"]) for name, row in rows.items()}
                         for rows in found)
        assert paired == saved
        return found[1]

    def changes(self, *options, **more):
        rows = self.rows("--exact", *options, **more)
        for name, row in rows.items():
            if name and "per" not in row:
                assert sum(path["change"] for path in row.get("paths", [])) == row["b"] - row["a"]
        return {name: row["b"] - row["a"] for name, row in rows.items() if name}

    def text(self, *options, status=0):
        return self.tallyho("compare", *options, "./old", "./new", status=status).stdout


def failing(rows):
    return {name for name, row in rows.items() if row["fails"]}


THREE = """
APART void bench_a(void) { spin(100000); }
APART void bench_b(void) { spin(10000 + MORE); spin(1); }
APART void bench_c(void) { spin(1000000); }
int main(void) { bench_a(); bench_b(); bench_b(); bench_c(); }
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_only_the_function_that_changed_moves(tallyho, level):
    pair = Pair(tallyho, THREE, level)
    assert pair.changes(*FUNCTIONS) == {"bench_a": 0, "bench_b": 4000, "bench_c": 0}
    rows = pair.rows(*FUNCTIONS, "--fail-above=1", status=1)
    assert failing(rows) == {"bench_b"} and rows["bench_b"]["calls"] == 2
    assert rows["bench_b"]["paths"][0]["functions"][-3:] == ["main", "bench_b", "spin"]
    assert "benchmark" not in rows[None]


def test_a_benchmark_counts_what_the_function_trigger_does(tallyho):
    rows = Pair(tallyho, THREE).rows(*FUNCTIONS)
    for name in "bench_a", "bench_b":
        [count] = tallyho.stat("--exact", "-e", "instructions", "--function", name, "--", "./new")
        assert rows[name]["b"] == count["value"]


def test_limits_of_their_own(tallyho):
    pair = Pair(tallyho, THREE, more=10000)
    assert not failing(pair.rows(*FUNCTIONS, "--fail-above=1", "--fail-above=bench_b=150"))
    assert failing(pair.rows(*FUNCTIONS, "--fail-above=*_b=150", "--fail-above=bench_?=50%",
                             status=1)) == {"bench_b"}
    assert "past the limit of +50%" in pair.text(*FUNCTIONS, "--fail-above=*_b=50", status=1)
    result = tallyho("compare", *FUNCTIONS, "--fail-above=bench_z=5", "./old", "./new", status=2)
    assert "'bench_z', which matches no benchmark" in result.stderr


def test_work_outside_the_benchmarks_still_fails(tallyho):
    pair = Pair(tallyho, """APART void bench_a(void) { spin(100000); }
        int main(void) { bench_a(); spin(1 + MORE); }""", more=50000)
    assert failing(pair.rows(*FUNCTIONS, "--fail-above=1", status=1)) == {None}
    assert re.search(r"\+100,000 +main > spin", pair.text(*FUNCTIONS))


@pytest.mark.parametrize("noise", [100, 100000])
def test_work_outside_the_benchmarks_fails_though_it_varies(tallyho, noise):
    pair = Pair(tallyho, """#include <sys/random.h>
        APART void bench_a(void) { spin(1000); }
        int main(void) {
            unsigned random;
            bench_a();
            spin(getrandom(&random, sizeof random, 0) + 1000000 + MORE + random %% %d);
        }""" % noise, more=500000)
    rows = pair.rows(*FUNCTIONS, "--fail-above=1", status=1)
    assert failing(rows) == {None} and (rows[None]["n"] == 2 or noise > 100)


@pytest.mark.parametrize("instead, fails", [("spin(500000)", True), ("spin(100000)", False)])
def test_the_rest_keeps_its_limit_when_a_benchmark_is_removed(tallyho, instead, fails):
    """The same work outside it, as when it has been inlined, is no regression."""
    pair = Pair(tallyho, """APART void bench_kept(void) { spin(1000); }
        APART void bench_gone(void) { spin(100000); }
        int main(void) { bench_kept(); MORE ? %s : bench_gone(); }""" % instead)
    assert pair.rows(*FUNCTIONS, "--fail-above=1", status=int(fails))[None]["fails"] == fails


def test_new_and_removed_benchmarks_are_named_and_fail_nothing(tallyho):
    pair = Pair(tallyho, """
        APART void bench_kept(void) { spin(1000); }
        APART void bench_gone(void) { spin(2000); }
        APART void bench_added(void) { spin(3000000); }
        int main(void) { bench_kept(); MORE ? bench_added() : bench_gone(); }""")
    rows = pair.rows(*FUNCTIONS, "--fail-above=1")
    assert {name: (row["verdict"], "a" in row, "b" in row) for name, row in rows.items()
            if name} == {
        "bench_kept": ("same", True, True), "bench_added": ("new", False, True),
        "bench_gone": ("removed", True, False)}
    text = pair.text(*FUNCTIONS, "--markdown", "out.md")
    assert re.search(r"bench_added .* new\n.*bench_gone .* removed\n", text)
    summary = (tallyho.folder / "out.md").read_text()
    assert "New: <code>bench_added</code>" in summary
    assert "Removed: <code>bench_gone</code>" in summary


def test_a_gate_that_finds_no_benchmark_does_not_pass(tallyho):
    Pair(tallyho, THREE).rows(*FUNCTIONS)
    result = tallyho("compare", "--benchmarks", "bnech*", "--save", "other.json", "./old", status=2)
    assert "no benchmark that --benchmarks matches" in result.stderr
    assert not (tallyho.folder / "other.json").exists()
    subprocess.run([need("strip"), tallyho.folder / "new"], check=True)
    tallyho("compare", "--baseline", "base.json", "--fail-above", 50, "./new", status=2)


def test_a_gate_whose_benchmarks_were_all_renamed_does_not_pass(tallyho):
    pair = Pair(tallyho, """APART void bench_a(void) { spin(1000); }
        APART void bench_b(void) { spin(3000000); }
        int main(void) { MORE ? bench_b() : bench_a(); }""")
    assert pair.rows(*FUNCTIONS, "--fail-above=1", status=2)["bench_b"]["verdict"] == "new"
    pair.text(*FUNCTIONS)


def test_nesting_recursion_and_tail_calls(tallyho):
    pair = Pair(tallyho, """
        APART void bench_inner(void) { SPIN(100 + MORE); }
        APART void bench_outer(void) { spin(100); bench_inner(); spin(100); }
        APART void bench_tail(void) { bench_inner(); }
        APART void bench_deep(int n) { if (n) bench_deep(n - 1); SPIN(10 + MORE); }
        APART void bench_last(void) { spin(5); }
        int main(void) {
            bench_outer(); bench_tail(); bench_deep(9); spin(1 + MORE); bench_last(); }""", "-O2")
    assert pair.changes(*FUNCTIONS) == {"bench_outer": 2000, "bench_inner": 4000,
                                        "bench_tail": 2000, "bench_deep": 20000, "bench_last": 0}
    assert pair.rows(*FUNCTIONS)["bench_deep"]["calls"] == 1


def test_a_function_that_is_called_often_from_a_hot_loop(tallyho):
    pair = Pair(tallyho, """APART void bench_a(void) { SPIN(1 + MORE); }
        int main(void) { for (int i = 0; i < 50000; i++) { bench_a(); spin(2 + MORE); } }""",
                more=3)
    assert pair.changes(*FUNCTIONS) == {"bench_a": 300000}


def test_exceptions_and_longjmp_end_a_benchmark(tallyho):
    pair = Pair(tallyho, """
        static jmp_buf place;
        APART void bench_jumps(void) { spin(1 + MORE); longjmp(place, 1); }
        APART void bench_throws(void) { spin(1 + 2 * MORE); throw 1; }
        APART void bench_catches(void) { try { throw 1; } catch (int) { spin(1 + 3 * MORE); } }
        int main(void) {
            if (!setjmp(place)) bench_jumps();
            spin(1 + MORE);
            for (auto each : {bench_throws, bench_catches})
                try { each(); } catch (int) { spin(1 + MORE); }
        }""", "-include", "initializer_list", suffix=".cpp")
    assert pair.changes(*FUNCTIONS) == {"bench_jumps": 2000, "bench_throws": 4000,
                                        "bench_catches": 6000}


@pytest.mark.parametrize("flag", ["-fcf-protection=none", "-Wl,-z,ibtplt"])
def test_lazy_binding_falls_to_no_benchmark(tallyho, flag):
    pair = Pair(tallyho, """static volatile int calls = MORE + 1;
        APART void bench_first(void) { if (calls > 1) getppid(); }
        APART void bench_second(void) { getppid(); spin(1); }
        int main(void) { getuid(); bench_first(); bench_second(); }""", flag, "-Wl,-z,lazy")
    rows = pair.rows(*FUNCTIONS)
    assert rows["bench_second"]["a"] == rows["bench_second"]["b"] < 30
    assert rows["bench_first"]["a"] < rows["bench_first"]["b"] < 30


def test_lazy_binding_falls_to_no_benchmark_once_it_is_hot(tallyho):
    Pair(tallyho, """APART void bench_calls(void) { for (int i = 0; i < 50000; i++) getppid(); }
        int main(void) { bench_calls(); }""", "-Wl,-z,lazy")
    result = tallyho("compare", "--exact", "-j", *FUNCTIONS, "./old", "env LD_BIND_NOT=1 ./old")
    [row] = [row for row in json_lines(result.stdout) if "benchmark" in row]
    assert row["a"] == row["b"]


def test_overloads_are_benchmarks_of_their_own(tallyho):
    pair = Pair(tallyho, """namespace geo {
        APART void area(int) { spin(1 + MORE); }
        APART void area(double) { spin(1); } }
        int main() { geo::area(1); geo::area(1.0); }""", suffix=".cpp")
    assert pair.changes("--benchmarks", "geo::*") == {"geo::area(int)": 2000,
                                                      "geo::area(double)": 0}


POOL = """
#include <semaphore.h>
static sem_t work, done;
static volatile long size;
static void *serve(void *) { for (;;) { sem_wait(&work); spin(size); sem_post(&done); } }
static void *once(void *) { spin(1000 + (WHICH == 1) * MORE); return NULL; }
APART static void hand(long n) {
    size = n;
    for (int i = 0; i < 3; i++) sem_post(&work);
    for (int i = 0; i < 3; i++) sem_wait(&done);
}
APART void bench_pool(void) { hand(1000 + (WHICH == 0) * MORE); }
APART void bench_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, once, NULL);
    pthread_join(thread, NULL);
}
APART void bench_long(void) { hand(5000000); }
APART void bench_child(void) {
    if (!fork()) execl("/proc/self/exe", "child", "child", NULL);
    wait(NULL);
}
int main(int count, char **) {
    if (count > 1) return spin(1000 + (WHICH == 2) * MORE), 0;
    pthread_t thread;
    for (int i = 0; i < 3; i++) pthread_create(&thread, NULL, serve, NULL);
    bench_pool(); bench_thread(); bench_long(); bench_child();
}"""


@pytest.mark.parametrize("which, name, share", [(0, "pool", 6), (1, "thread", 2), (2, "child", 2)])
def test_work_that_is_handed_to_threads_and_children(tallyho, which, name, share):
    pair = Pair(tallyho, POOL, f"-DWHICH={which}", more=3000000, suffix=".cpp")
    changes = pair.changes(*FUNCTIONS)
    assert changes.pop(f"bench_{name}") == pytest.approx(share * 3000000, abs=2000)
    assert set(changes.values()) == {0}


def test_openmp_benchmarks_do_not_move_each_other(tallyho):
    pair = Pair(tallyho, """
        APART static void share(long n) {
        #pragma omp parallel for
            for (int i = 0; i < 8; i++) spin(n);
        }
        APART void bench_a(void) { share(1000000 + MORE); }
        APART void bench_b(void) { share(1500000); spin(5000000); share(1000); }
        APART void bench_c(void) { spin(5000000); }
        int main(void) { share(1); bench_a(); bench_b(); bench_c(); }""", "-fopenmp", more=100000)
    changes = pair.changes(*FUNCTIONS)
    assert changes == {"bench_a": pytest.approx(1600000, rel=0.01), "bench_b": 0, "bench_c": 0}


def test_the_parts_of_a_function_are_no_benchmarks(tallyho):
    pair = Pair(tallyho, """
        extern "C" APART void bench_loop(void) {
        #pragma omp parallel for
            for (int i = 0; i < 4; i++) spin(1 + MORE);
        }
        APART void bench_lambda(int n) { [n]() APART { spin(n + 1 + MORE); }(); }
        static __attribute__((noinline)) void bench_copied(int n, int) { spin(n + 1 + MORE); }
        int main(void) { bench_loop(); bench_lambda(1); bench_copied(1, 2); }
        """, "-O2", "-fopenmp", suffix=".cpp")
    assert pair.changes(*FUNCTIONS) == {"bench_loop": 8000, "bench_lambda": 2000,
                                        "bench_copied": 2000}


def test_threads_in_benchmarks_of_their_own(tallyho):
    pair = Pair(tallyho, """
        APART void *bench_a(void *) { spin(9000000 + MORE); return NULL; }
        APART void *bench_b(void *) { spin(9000000); return NULL; }
        int main(void) {
            pthread_t a, b;
            pthread_create(&a, NULL, bench_a, NULL);
            pthread_create(&b, NULL, bench_b, NULL);
            pthread_join(a, NULL);
            pthread_join(b, NULL);
        }""", more=4000000, suffix=".cpp")
    assert pair.changes(*FUNCTIONS) == {"bench_a": pytest.approx(8000000, abs=2000),
                                        "bench_b": pytest.approx(0, abs=2000)}


LIBRARY = f"-I{SOURCE}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ltallyho"


@pytest.mark.parametrize("own", ["", 'tly_regions_collect("task-clock", NULL);'])
def test_regions(tallyho, own):
    pair = Pair(tallyho, """#include <tallyho.h>
        int main(void) { %s
            tly_region_begin("all");
            for (int i = 0; i < 3; i++) {
                tly_region_begin("a|<b>"); spin(1000 + MORE); tly_region_end("a|<b>");
                tly_region_begin("other"); spin(1000); tly_region_end("other");
            }
            tly_region_begin("forgotten");
            tly_region_end("all");
            spin(1 + MORE);
        }""" % own, *LIBRARY, more=100000)
    # A context switch makes a marker read its own counters the long way, in 1,200 instructions.
    slack = 20000 if own else 0
    changes = Pair.changes(pair) if not own else {
        row["benchmark"]: row["b"] - row["a"] for row in json_lines(pair.text("--exact", "-j"))
        if "benchmark" in row and row["event"] == "instructions"}
    assert changes == pytest.approx({"all": 600000, "a|<b>": 600000, "other": 0, "forgotten": 0},
                                    abs=slack)
    pair.text("--exact", "--markdown", "out.md")
    summary = (tallyho.folder / "out.md").read_text()
    assert "<b>" not in summary and "a|<b>" in html.unescape(summary)


def test_names_and_arguments_that_are_not_utf8_match_the_baselines(tallyho):
    Pair(tallyho, r"""#include <tallyho.h>
        static void in(const char *name, long turns) {
            tly_region_begin(name); spin(turns); tly_region_end(name);
        }
        int main(void) { in("caf\xe8", 1000); in("caf\xe9", 1000 + MORE); in("caf\uefe9", 1000); }
        """, *LIBRARY)
    tallyho("compare", "--exact", "--save", "base.json", "./old \udce9")
    json_lines((tallyho.folder / "base.json").read_text())
    rows = json_lines(tallyho("compare", "-j", "--baseline", "base.json", "--fail-above", 1,
                              "./new \udce9", status=1).stdout)
    assert [(row["benchmark"], row["b"] - row["a"]) for row in rows if "benchmark" in row] == [
        ("caf\ufffd", 0), ("caf\ufffd", 2000), ("caf\uefe9", 0)]


def test_markers_stay_idle_against_a_baseline_from_before_benchmarks(tallyho):
    """Such a baseline has no field for them, and its count has none of their cost."""
    Pair(tallyho, """#include <tallyho.h>
        int main(void) {
            for (int i = 0; i < 10000; i++) { tly_region_begin("a"); tly_region_end("a"); }
        }""", *LIBRARY)
    tallyho("compare", "--exact", "--save", "base.json", "./old")
    header, *lines = json_lines((tallyho.folder / "base.json").read_text())
    marked = next(line for line in lines if line.get("event") == "instructions")
    del header["benchmarks"]
    idle = {**marked, "values": [marked["values"][0] // 2] * 2}
    del idle["in_benchmarks"]
    (tallyho.folder / "base.json").write_text(
        "".join(json.dumps(line) + "\n" for line in [header, idle, {"end": True}]))
    result = tallyho("compare", "-j", "--baseline", "base.json", "--fail-above", 0, "./new")
    assert [row.get("benchmark") for row in json_lines(result.stdout)] == [None]


REQUESTS = {
    "dumps": ('spin(1 + MORE); CALLGRIND_ZERO_STATS; spin(1 + MORE); CALLGRIND_DUMP_STATS_AT("a");'
              'spin(9); CALLGRIND_DUMP_STATS_AT("b"); spin(1 + MORE);', {"a": 2000, "b": 0}),
    "codspeed": ('if (!RUNNING_ON_VALGRIND) return 0; CALLGRIND_DUMP_STATS_AT("Metadata: x 1");'
                 "for (int i = 0; i < 2; i++) { spin(1 + MORE); CALLGRIND_ZERO_STATS;"
                 "CALLGRIND_START_INSTRUMENTATION; spin(1 + i * MORE);"
                 "CALLGRIND_STOP_INSTRUMENTATION; spin(1 + MORE);"
                 'CALLGRIND_DUMP_STATS_AT(i ? "b" : "a"); }', {"a": 0, "b": 2000}),
    "toggles": ("spin(1 + MORE); for (int i = 0; i < 2; i++) { CALLGRIND_TOGGLE_COLLECT;"
                "spin(1 + MORE); CALLGRIND_TOGGLE_COLLECT; spin(1 + MORE); }"
                'CALLGRIND_DUMP_STATS_AT("a");', {"a": 4000}),
    "no dump": ("spin(1 + MORE); CALLGRIND_START_INSTRUMENTATION; spin(1 + MORE);"
                "CALLGRIND_STOP_INSTRUMENTATION; spin(1 + MORE);", {"(collected)": 2000}),
    "no dump, so no Valgrind": ("return RUNNING_ON_VALGRIND;", {}),
}


def with_requests(tallyho, body):
    if not Path("/usr/include/valgrind/callgrind.h").exists():
        pytest.skip("Valgrind's headers are absent")
    # With MORE in a variable, both builds have the same code.
    return Pair(tallyho, "#include <valgrind/callgrind.h>\nstatic volatile long more = MORE + 1;\n"
                f"int main(void) {{ {body.replace('MORE', '(more - 1)')} }}")


@pytest.mark.parametrize("case", REQUESTS)
def test_stretches_between_requests(tallyho, case):
    assert with_requests(tallyho, REQUESTS[case][0]).changes() == REQUESTS[case][1]


def test_requests_leave_the_whole_count_exact(tallyho):
    rows = with_requests(tallyho, 'spin(1 + MORE); CALLGRIND_DUMP_STATS_AT("a");').rows("--exact")
    [count] = tallyho.stat("--exact", "--pin", "all", "-e", "instructions", "--", "./new")
    assert rows[None]["b"] == count["value"] and rows["a"]["b"] - rows["a"]["a"] == 2000


def test_codspeeds_node_package(tallyho):
    paths = os.environ.get("NODE_PATH", "") + f":{BUILD}/node_modules"
    if not any(Path(path, "@codspeed/core").exists() for path in paths.split(":")):
        pytest.skip(f"@codspeed/core is absent: npm install --prefix {BUILD} @codspeed/core")
    (tallyho.folder / "bench.js").write_text("""
        const hooks = require("@codspeed/core").InstrumentHooks;
        const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
        hooks.setIntegration("test", "1");
        for (const n of hooks.isInstrumented() ? [1, 20, 25] : []) {
            hooks.startBenchmark();
            fib(n);
            hooks.stopBenchmark();
            hooks.setExecutedBenchmark(process.pid, `fib ${n}`);
        }""")
    result = tallyho("compare", "--exact", "-j", "-r", 1, "-w", 0,
                     f"{need('node')} --no-opt --no-sparkplug bench.js",
                     env={**os.environ, "NODE_PATH": paths})
    found = {row["benchmark"]: row["median"] for row in json_lines(result.stdout)
             if "benchmark" in row}
    assert list(found) == ["fib 1", "fib 20", "fib 25"]
    assert found["fib 25"] / found["fib 20"] == pytest.approx(1.618**5, rel=0.1)


CLOCK = """
static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}
#define FOR_A_WHILE for (long end = now() + 2000000; now() < end;)
"""


def test_calls_that_the_clock_chose_are_compared_one_by_one(tallyho):
    pair = Pair(tallyho, CLOCK + """
        APART void bench_slower(void) { spin(10000 + MORE); }
        APART void bench_faster(void) { spin(10000 - MORE); }
        APART void bench_more_often(void) { spin(10000); }
        int main(void) {
            FOR_A_WHILE bench_slower();
            FOR_A_WHILE bench_faster();
            for (int i = 0; i < 10 + !!MORE; i++) bench_more_often();
        }""")
    rows = pair.rows(*FUNCTIONS, "--fail-above=1", status=1)
    assert failing(rows) == {"bench_slower", "bench_more_often"}
    assert {name: (row.get("per"), round(row["ratio"], 2)) for name, row in rows.items()
            if name} == {
        "bench_slower": ("call", 1.1), "bench_faster": ("call", 0.9),
        "bench_more_often": (None, 1.1)}


def test_a_benchmark_that_runs_for_a_fixed_time_cannot_pass_as_unchanged(tallyho):
    pair = Pair(tallyho, CLOCK + """APART void bench_a(void) { FOR_A_WHILE spin(1000 + MORE); }
        int main(void) { bench_a(); }""")
    assert pair.rows(*FUNCTIONS, "--fail-above=1", status=2)["bench_a"]["verdict"] == "inconclusive"
    tallyho("compare", "--baseline", "base.json", "--fail-above", 1, "./old")
    assert "The command's work follows the clock" in pair.text("--exact")
    result = tallyho("compare", "--exact", "--fail-above", 50, "./old", "./new", status=2)
    assert "cannot judge the command" in result.stderr


def test_google_benchmark_is_compared_at_equal_iterations(tallyho):
    if not Path("/usr/include/benchmark/benchmark.h").exists():
        pytest.skip("Google Benchmark is absent")
    pair = Pair(tallyho, """#include <benchmark/benchmark.h>
        static void BM_sized(benchmark::State &state) {
            long n = state.range(0) + (state.range(0) == 2000) * MORE;
            spin(1 + MORE);
            for (auto _ : state) spin(n);
        }
        static void BM_paused(benchmark::State &state) {
            for (auto _ : state) {
                state.PauseTiming(); spin(1 + MORE); state.ResumeTiming(); spin(5000);
            }
        }
        BENCHMARK(BM_sized)->Arg(1000)->Arg(2000);
        BENCHMARK(BM_paused);
        BENCHMARK_MAIN();""", "-lbenchmark", suffix=".cpp", more=6000)
    rows = pair.rows("--benchmarks", "BM_*", "--fail-above=1", status=1,
                     arguments="--benchmark_min_time=0.002")
    assert failing(rows) == {"BM_sized/2000"}
    assert {name: (row["b"] - row["a"]) / row["iterations"] for name, row in rows.items()
            if name} == {
        "BM_sized/1000": 0, "BM_sized/2000": 12000, "BM_paused": 0}
    assert rows["BM_sized/2000"]["iterations"] >= 100


def test_google_benchmarks_of_every_kind_need_no_option(tallyho):
    if not Path("/usr/include/benchmark/benchmark.h").exists():
        pytest.skip("Google Benchmark is absent")
    pair = Pair(tallyho, """#include <benchmark/benchmark.h>
        using benchmark::State;
        static void captured(State &state, long n) { for (auto _ : state) spin(n); }
        BENCHMARK_CAPTURE(captured, small, 1000);
        BENCHMARK_CAPTURE(captured, large, 2000 + MORE);
        static void shared(State &state) {
            while (state.KeepRunning()) spin(1000 + (state.threads() > 1) * MORE);
        }
        BENCHMARK(shared)->Threads(1)->Threads(3);
        struct Suite : benchmark::Fixture {};
        BENCHMARK_F(Suite, with_a_name_of_some_length)(State &state) {
            for (auto _ : state) spin(1000 + MORE);
        }
        auto *added = benchmark::RegisterBenchmark("lambda", [](State &state) {
            for (auto _ : state) spin(1000 + MORE);
        });
        BENCHMARK_MAIN();""", "-O2", "-lbenchmark", suffix=".cpp")
    arguments = "--benchmark_min_time=0.0005"
    rows = pair.rows("--exact", "--fail-above=5", status=1, arguments=arguments)
    assert set(rows) - failing(rows) == {None, "captured/small", "shared"}
    assert failing(rows) == {"captured/large", "shared/threads:3", "lambda",
                             "Suite/with_a_name_of_some_length"}
    assert set(pair.rows("--benchmarks", "captured", "--benchmarks", "Suite/*",
                         arguments=arguments)) == {
        None, "captured/small", "captured/large", "Suite/with_a_name_of_some_length"}


def test_go_benchmarks_are_compared_at_equal_iterations(tallyho):
    (tallyho.folder / "go.mod").write_text("module demo\n")
    for name, size in ("old", 1000), ("new", 1500):
        (tallyho.folder / "demo_test.go").write_text("""package demo
            import "testing"
            var sink int
            func deep(n int) int { var a [64]int; if n == 0 { return 0 }; a[n%%64] = n
                                   return deep(n-1) + a[sink%%64] }
            func spin(b *testing.B, n int) { for i := 0; i < b.N*n; i++ { sink++ } }
            const size = %d
            func BenchmarkSkips(b *testing.B) { if size > 1000 { b.Skip() }; spin(b, 100000) }
            func BenchmarkGrows(b *testing.B) { deep(100); spin(b, 100000) }
            func BenchmarkSlower(b *testing.B) { spin(b, size) }
            func BenchmarkResets(b *testing.B) { spin(b, size); b.ResetTimer(); spin(b, 1000) }
            func BenchmarkStops(b *testing.B) {
                b.StopTimer(); spin(b, size); b.StartTimer(); spin(b, 1000)
            }
            func BenchmarkTable(b *testing.B) {
                for i, n := range []int{size, 100000} {
                    b.Run([]string{"small", "large"}[i], func(b *testing.B) { spin(b, n) })
                }
            }""" % size)
        subprocess.run([need("go"), "test", "-c", "-vet=off", "-o", name], cwd=tallyho.folder,
                       check=True, env={**os.environ, "GOCACHE": str(BUILD / "go-cache")})

    def rows_with(*options):
        arguments = "-test.bench=. -test.benchtime=5ms"
        result = tallyho("compare", *options, "--pin-random", "-j", "--fail-above", "5",
                         f"./old {arguments}", f"./new {arguments}", status=1)
        return {row["benchmark"]: row for row in json_lines(result.stdout)
                if row["event"] == "instructions" and "benchmark" in row}
    rows = rows_with()
    assert failing(rows) == {"BenchmarkSlower", "BenchmarkTable/small"}
    assert rows.pop("BenchmarkSkips")["verdict"] == "removed"
    assert {name: round(row["ratio"], 1) for name, row in rows.items()} == {
        "BenchmarkGrows": 1, "BenchmarkSlower": 1.5, "BenchmarkResets": 1, "BenchmarkStops": 1,
        "BenchmarkTable/small": 1.5, "BenchmarkTable/large": 1}
    assert set(rows_with("--benchmarks", "*Table")) == {
        "BenchmarkTable/small", "BenchmarkTable/large"}


@pytest.mark.parametrize("options", [["--exact"], ["--benchmarks", "BM_*"]])
def test_a_google_benchmark_that_gives_up_is_not_faster(tallyho, options):
    if not Path("/usr/include/benchmark/benchmark.h").exists():
        pytest.skip("Google Benchmark is absent")
    pair = Pair(tallyho, """#include <benchmark/benchmark.h>
        #define BM(name, before, inside) static void name(benchmark::State &state) { \\
            before; for (auto _ : state) { inside; spin(10000); } } BENCHMARK(name);
        BM(BM_sound, , )
        BM(BM_before, if (MORE) state.SkipWithError("no"), )
        BM(BM_returns, if (MORE) return state.SkipWithError("no"), )
        BM(BM_inside, , if (MORE) { state.SkipWithError("no"); break; })
        BENCHMARK_MAIN();""", "-lbenchmark", suffix=".cpp")
    rows = pair.rows(*options, "--fail-above=1", arguments="--benchmark_min_time=0.0005")
    assert {name: row["verdict"] for name, row in rows.items() if name} == {
        "BM_sound": "same", "BM_before": "removed", "BM_returns": "removed",
        "BM_inside": "removed"}


def test_a_gate_that_judged_nothing_does_not_pass(tallyho):
    pair = Pair(tallyho, """APART void bench_old(void) { spin(1000); }
        APART void bench_new(void) { spin(9000); }
        APART void kept(void) { spin(1000); }
        int main(void) { kept(); (MORE ? bench_new : bench_old)(); }""")
    pair.rows(*FUNCTIONS, "--fail-above=1", status=2)
    pair.rows(*FUNCTIONS, "--benchmarks", "kept", "--fail-above=bench_*=1", status=2)
    pair.rows(*FUNCTIONS, "--benchmarks", "kept", "--fail-above=1")
    result = tallyho("compare", *FUNCTIONS, "--benchmarks", "kpet", "--save", "other.json", "./old",
                     status=2)
    assert "'kpet', which matches nothing" in result.stderr
    assert not (tallyho.folder / "other.json").exists()


def test_a_rep_instruction_that_does_more_fails_an_exact_gate(tallyho):
    pair = Pair(tallyho, """static char buffer[1 << 20];
        APART static void fill(long size) {
            void *at = buffer;
            __asm__ volatile("rep stosb" : "+D"(at), "+c"(size) : "a"(1) : "memory");
        }
        APART void bench_grows(void) { fill(4096 + MORE); spin(1000); }
        APART void bench_hardly(void) { fill(8 + !!MORE * 8); spin(10000); }
        int main(void) { bench_grows(); bench_hardly(); }""", more=1000000)
    for options, name in (FUNCTIONS, "bench_grows"), (["--exact"], None):
        rows = pair.rows(*options, "--fail-above=1", status=1, event="rep-bytes")
        assert failing(rows) == {name}
        path = rows[name]["paths"][0]
        assert (path["change"], path["functions"][-2:]) == (1000000, ["bench_grows", "fill"])
    text = pair.text(*FUNCTIONS, "--fail-above=1", "--markdown", "out.md", status=1)
    assert re.search(r"rep-bytes of bench_grows by call path\n +\+1,000,000 +bench_grows > f", text)
    assert "| rep-bytes | Call path |" in (tallyho.folder / "out.md").read_text()
    assert pair.changes(*FUNCTIONS) == {"bench_grows": 0, "bench_hardly": 0}


def test_exact_counts_claim_nothing_about_time(tallyho):
    pair = Pair(tallyho, THREE)
    for sides, words in (["./old", "./new"], "more"), (["./new", "./old"], "fewer"):
        text = tallyho("compare", *FUNCTIONS, "--markdown", "out.md", *sides).stdout
        for each in text, (tallyho.folder / "out.md").read_text():
            assert f"{words} instructions" in each
            assert not re.search("better|worse|faster|slower", each)
    assert "rep-bytes" not in pair.text(*FUNCTIONS)


CAUSES = """
static char memory[1 << 26];
static volatile long more = MORE + 1;
APART void bench_instructions(void) { spin(100000 + 50000 * (more - 1)); }
APART void bench_cache_misses(void) {
    unsigned long at = 1, mask = more > 1 ? sizeof memory - 1 : 4095;
    for (int i = 0; i < 20000; i++)
        at = at * 6364136223846793005 + 1 + ((volatile char *)memory)[at >> 20 & mask];
}
APART void bench_mispredictions(void) {
    unsigned long at = 1, mask = more - 1;
    for (int i = 0; i < 50000; i++)
        if ((at = at * 6364136223846793005 + 1) >> 40 & mask)
            __asm__ volatile("nop");
}
APART void bench_system_calls(void) { spin(1000); for (int i = 1; i < 200 * more; i++) getppid(); }
APART void bench_unchanged(void) {
    for (int i = 0; i < 1 << 20; i += 64) ((volatile char *)memory)[i];
}
int main(void) {
    memset(memory, 1, sizeof memory);
    bench_instructions(); bench_cache_misses(); bench_unchanged();
    bench_mispredictions(); bench_system_calls();
}"""


def test_a_simulated_failure_says_why(tallyho):
    pair = Pair(tallyho, CAUSES, more=1)
    rows = pair.rows("--simulate", *FUNCTIONS, "--fail-above=1", status=1)
    assert rows.pop("bench_unchanged")["ratio"] == pytest.approx(1, abs=0.002)
    assert not rows.pop(None)["fails"]
    for name, row in rows.items():
        assert row["fails"] and row["causes"][0]["name"] == name[6:].replace("_", "-")
        assert sum(cause["change"] for cause in row["causes"]) == row["b"] - row["a"]
        assert name in row["paths"][0]["functions"]
    text = pair.text("--simulate", *FUNCTIONS)
    for name in rows:
        cause = name[6:].replace("_", " ")
        assert re.search(rf"{name} by cause\n.* more (branch )?{cause}\n", text)


def test_short_benchmarks_whose_code_has_moved_do_not_fail(tallyho):
    names = [f"bench_{i}" for i in range(20)]
    pair = Pair(tallyho, '__asm__(".text; .skip 1 + " STRING(MORE));'
                + "".join(f"APART void {name}(void) {{ SPIN(3000); SPIN(1); }}" for name in names)
                + "APART void bench_slower(void) { SPIN(3000 + 10 * MORE); }"
                + f"int main(void) {{ {'(); '.join(names)}(); bench_slower(); }}",
                "-DQUOTE(x)=#x", "-DSTRING(x)=QUOTE(x)", more=24)
    rows = pair.rows("--simulate", *FUNCTIONS, "--fail-above=1", status=1)
    assert failing(rows) == {"bench_slower"} and max(rows[name]["ratio"] for name in names) > 1.01


def test_benchmarks_outlast_signals_and_a_full_call_tree(tallyho):
    """Each of 19 levels is reached from two call sites, which makes over 500,000 paths."""
    levels = "".join(f"APART void f{i}(void) {{ f{i - 1}(); f{i - 1}(); }}" for i in range(1, 19))
    pair = Pair(tallyho, """#include <signal.h>
        APART void f0(void) { SPIN(1); } %s
        static void handle(int number) { spin(10 + MORE); }
        APART void bench_before(void) { spin(1000000 + MORE); }
        APART void bench_wide(void) { f18(); raise(SIGUSR1); }
        APART void bench_after(void) { f2(); spin(1 + MORE); }
        int main(void) { signal(SIGUSR1, handle); bench_before(); bench_wide(); bench_after(); }
        """ % levels)
    assert pair.changes(*FUNCTIONS) == dict.fromkeys(
        ["bench_before", "bench_wide", "bench_after"], 2000)
    assert pair.rows(*FUNCTIONS)["bench_wide"]["paths"] == [
        {"change": 2000, "functions": ["handle", "spin"]}]


def test_a_harness_with_many_paths_does_not_crowd_out_a_benchmarks(tallyho):
    levels = "".join(f"APART void f{i}(void) {{ f{i - 1}(); f{i - 1}(); }}" for i in range(1, 19))
    pair = Pair(tallyho, """APART void f0(void) { SPIN(100); } %s
        APART void bench_short(void) { spin(1 + MORE); SPIN(1); }
        int main(void) { bench_short(); f18(); }""" % levels, more=10)
    [path] = pair.rows(*FUNCTIONS)["bench_short"]["paths"]
    assert (path["change"], path["functions"][-2:]) == (20, ["bench_short", "spin"])


@pytest.mark.parametrize("interpreter, more, fails", [
    ("_PyEval_EvalFrameDefault", 900, False), ("_PyEval_EvalFrameDefault", 1100, True),
    ("other", 900, True)])
def test_only_cpython_may_move_by_a_few_instructions(tallyho, interpreter, more, fails):
    pair = Pair(tallyho, """APART void %s(long n) { spin(n); SPIN(1); }
        APART void bench_a(void) { %s(5000 + MORE); }
        int main(void) { bench_a(); }""" % (interpreter, interpreter), more=more)
    assert pair.rows(*FUNCTIONS, "--fail-above=1", status=int(fails))["bench_a"]["fails"] == fails


def test_a_moved_heap_is_the_same_on_another_runner(tallyho):
    Pair(tallyho, """extern char **environ;
        APART void _PyEval_EvalFrameDefault(long n) { spin(n); SPIN(1); }
        APART void bench_a(long n) { _PyEval_EvalFrameDefault(n); }
        int main(void) {
            long count = 0;
            while (environ[count]) count++;
            bench_a(5000 + count * count % 101);
        }""")
    tallyho("compare", "--exact", *FUNCTIONS, "--save", "base.json", "./old", env={"A": ""})
    rows = json_lines(tallyho(
        "compare", "--baseline", "base.json", "--fail-above=bench_a=0.1", "--json", "./old",
        env={"A": "", "B": "", "C": ""}).stdout)
    [row] = [row for row in rows if "benchmark" in row]
    assert row["a"] != row["b"] and row["verdict"] == "same"
    assert row["low"] == row["high"] == pytest.approx(row["b"] / row["a"])


def test_what_fails_a_tight_limit_is_not_called_the_same(tallyho):
    pair = Pair(tallyho, """APART void bench_a(void) { spin(2000000 + MORE); }
        int main(void) { bench_a(); }""", more=10000)
    text = pair.text("--simulate", *FUNCTIONS, "--fail-above=0.1", status=1)
    assert re.search(r"bench_a .* \+0.50% .* worse, past the limit", text)
    row = pair.rows("--simulate", *FUNCTIONS, "--fail-above=0.1", status=1)["bench_a"]
    assert (row["verdict"], row["fails"]) == ("worse", True)
    table = pair.text("--simulate", *FUNCTIONS, "--fail-above=0.1", "--csv", status=1)
    assert ",worse,true," in table and ",same,true," not in table


def test_too_few_runs_are_not_called_the_same(tallyho):
    pair = Pair(tallyho, "APART void bench_a(void) { spin(1000); } int main(void) { bench_a(); }")
    text = pair.text("--simulate", *FUNCTIONS, "--runs=1")
    assert re.search(r"bench_a .* too few runs +inconclusive$", text, re.M)


def test_the_summary_leads_with_what_changed(tallyho):
    Pair(tallyho, THREE).text(*FUNCTIONS, "--fail-above=1", "--markdown", "out.md", status=1)
    summary = (tallyho.folder / "out.md").read_text()
    order = ["1 of 3 benchmarks changed, and **1 is past the limit**", "bench_b", "Call path",
             "<details>", "bench_a", "bench_c", "</details>", "The whole command"]
    assert sorted(order, key=summary.index) == order


@pytest.mark.parametrize("mode", ["--exact", "--simulate"])
def test_a_gate_runs_the_command_no_more_often_than_it_must(tallyho, mode):
    Pair(tallyho, THREE)

    def runs(*options, status=0):
        (tallyho.folder / "log").write_text("")
        tallyho("compare", "--prepare", "echo >>log", *options, status=status)
        return len((tallyho.folder / "log").read_text())

    assert runs(mode, *FUNCTIONS, "--save", "base.json", "./old") == 2
    assert runs("--baseline", "base.json", "--fail-above", 1, "./old") == 1
    assert runs("--baseline", "base.json", "--fail-above", 1, "./new", status=1) == 2


@pytest.mark.parametrize("mode", ["--exact", "--simulate"])
def test_a_first_run_that_fills_a_cache_is_dropped(tallyho, mode):
    Pair(tallyho, """#include <fcntl.h>
        APART void bench_a(void) {
            spin(open("cache", O_CREAT | O_EXCL, 0600) < 0 ? 100000 : 900000); }
        int main(void) { bench_a(); }""")
    tallyho("compare", mode, *FUNCTIONS, "--save", "base.json", "./old")
    (tallyho.folder / "cache").unlink()
    result = tallyho("compare", "-j", "--baseline", "base.json", "--fail-above", 0.1, "./new")
    assert {row["ratio"] for row in json_lines(result.stdout)} == {1}


@pytest.mark.parametrize("field, value, message", [
    ("calls", [1], "another number of runs"), ("values", {}, "has no values"),
    ("costs", [99999, 1], "call path of the benchmark bench_a is missing"),
    ("benchmark", "bench_b", "there twice"), ("iterations", -1, "name and iterations")])
def test_a_damaged_benchmark_in_a_baseline_is_refused(tallyho, field, value, message):
    def damage(lines):
        next(line for line in lines if line.get("benchmark") == "bench_a")[field] = value

    assert message in tallyho(*edited_baseline(tallyho, damage), status=2).stderr


def edited_baseline(tallyho, edit):
    Pair(tallyho, THREE)
    tallyho("compare", *FUNCTIONS, "--save", "base.json", "./old")
    lines = json_lines((tallyho.folder / "base.json").read_text())
    edit(lines)
    (tallyho.folder / "base.json").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return "compare", "--baseline", "base.json", "--markdown", "out.md", "./new"


def test_a_unit_from_a_baseline_stays_text_in_the_summary(tallyho):
    tallyho(*edited_baseline(tallyho, lambda lines: lines[1].update(unit="| <img src=x> @all")))
    summary = (tallyho.folder / "out.md").read_text()
    assert "<img" not in summary and "| <img src=x> @all" in html.unescape(summary)


def test_a_small_baseline_cannot_ask_for_much_memory(tallyho):
    def add_series(lines):
        lines[1:-1] = [{**lines[1], "reason": "none"}] * 1024 + [
            {"benchmark": str(i), "calls": [1]} for i in range(1025)]

    for edit, message in ((lambda lines: lines[0]["surroundings"].update(value_bytes=4e9), "size"),
                          (add_series, "events in all")):
        assert message in tallyho(*edited_baseline(tallyho, edit), status=2).stderr
