"""The gate does not mistake a program that does less in a fixed time for an unchanged one, nor one
that does more for a harness."""

import json

import pytest
import test_exact
from test_benchmarks import FUNCTIONS, Pair, failing

pytestmark = test_exact.pytestmark

UNTIL_STOPPED = """#include <signal.h>
    static volatile int is_stopped;
    static void stop(int number) { is_stopped = 1; }
    APART void bench_a(void) { spin(10000 + MORE); }
    static void *repeat(void *unused) { while (!is_stopped) bench_a(); return unused; }
    int main(void) { %s; }"""
STOPPERS = {
    "alarm": "signal(SIGALRM, stop); ualarm(10000, 0); repeat(0)",
    "sleep": "pthread_t worker; pthread_create(&worker, 0, repeat, 0); usleep(10000); stop(0);"
             "pthread_join(worker, 0)",
}


@pytest.mark.parametrize("stopper", STOPPERS)
def test_a_loop_that_a_timeout_ends_follows_the_clock_though_it_reads_none(tallyho, stopper):
    pair = Pair(tallyho, UNTIL_STOPPED % STOPPERS[stopper], "-pthread")
    rows = pair.rows(*FUNCTIONS, "--fail-above=1", status=1)
    assert failing(rows) == {"bench_a"} and rows["bench_a"]["per"] == "call"
    assert rows[None]["verdict"] == "inconclusive"
    assert rows[None]["reason"] == "its work follows the clock"
    assert "only its benchmarks are judged" in pair.text(*FUNCTIONS)
    assert pair.rows("--exact", "--fail-above=1", status=2)[None]["verdict"] == "inconclusive"
    pair.text("--exact", "--export-bencher-v0", "history.json")
    assert "./new" not in json.loads((tallyho.folder / "history.json").read_text())
