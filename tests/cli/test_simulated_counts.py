"""Simulated events through each way of counting: they add up, and they repeat."""

import re

import pytest
from harness import BUILD, SOURCE, json_lines, need_events, needs_translator, run, values_by_name

pytestmark = needs_translator

# Both walks run the same instructions, but one has a new line and page at each step.
WALK = """
#include <pthread.h>
#include <stdlib.h>
static char data[64 << 20];
__attribute__((noipa)) long walk(unsigned long step) {
    long sum = 0;
    for (unsigned long i = 0, at = 0; i < 300000; i++, at = (at + step) % sizeof data)
        sum += ((volatile char *)data)[at];
    return sum;
}
static void *in_thread(void *step) { return (void *)walk((long)step); }
int main(int argc, char **argv) {
    pthread_t thread;
    if (argc > 2 && !pthread_create(&thread, 0, in_thread, (void *)atol(argv[2])))
        pthread_join(thread, 0);
    return walk(atol(argv[1]));
}
"""
NEAR, FAR = "0000001", "1234567"
PARTS = [f"{part}-cycles" for part in
         ("retiring", "frontend-bound", "bad-speculation", "memory-bound", "core-bound")]


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    (folder / "walk.c").write_text(WALK)
    run("gcc", "-O1", "-pthread", folder / "walk.c", "-o", folder / "walk")
    return folder / "walk"


def test_events_are_the_sums_of_their_parts(tallyho, walk):
    sums = {"cycles:u": PARTS, "cycles": ["cycles:u", "cycles:k"],
            "branch-misses": ["conditional-branch-misses", "indirect-branch-misses",
                              "return-misses"],
            "L1-dcache-loads": ["loads"], "LLC-loads": ["L2-load-misses"],
            "L2-references": ["L1-icache-load-misses", "L2-loads", "L2-stores"]}
    names = ",".join({*sums, *sum(sums.values(), [])})
    counts = values_by_name(tallyho.stat("--simulate", "-e", names, "--", walk, FAR))
    for whole, parts in sums.items():
        assert counts[whole] == sum(counts[part] for part in parts) > 0
    assert counts["cycles:k"] > 0


def test_the_plain_command_gives_the_useful_set_and_repeats(tallyho, walk):
    text = tallyho("stat", "--simulate", walk, FAR).stderr
    for ratio in "insn per cycle", "of all branches", "of all cache refs", "of accesses":
        assert ratio in text
    rows = tallyho.stat("--simulate", "-r", 3, "--", walk, FAR)
    assert all(row["min"] == row["max"] > 0 for row in rows)


def test_top_down_shares_cover_all_cycles_and_find_the_cause(tallyho, walk):
    rows = tallyho.stat("--simulate", "-M", "topdown", "--", walk, FAR)
    assert sum(row["value"] for row in rows if "metric" in row) == pytest.approx(100)
    rows = tallyho.stat("--simulate", "-M", "topdown:u,TopdownL2:u", "--", walk, FAR)
    assert [row["metric"] for row in rows if "remark" in row] == ["backend_bound:u"]
    shares = values_by_name(rows)
    assert shares["kernel_bound:u"] == 0 and shares["memory_bound:u"] > shares["core_bound:u"]


def test_the_built_in_metrics_have_values(tallyho, walk):
    rows = tallyho.stat("--simulate", "-M", "ipc,cpi,rates,mpki", "--", walk, FAR)
    assert [name for name, value in values_by_name(rows).items() if value is None] == [
        "iTLB-load-misses", "itlb_mpki"]


@pytest.mark.parametrize("option, key", [("--per-thread", "tid"), ("-I1", "time")])
def test_parts_add_up_to_the_total(tallyho, walk, option, key):
    *parts, total = tallyho.stat("--simulate", "-e", "cycles", option, "--", walk, FAR, FAR)
    assert len(parts) > 1 and all(key in row and row["model"] for row in parts)
    assert sum(row["value"] for row in parts) == total["value"] > 0


def test_a_trigger_counts_only_the_functions_misses(tallyho, walk):
    def misses(step):
        return tallyho.stat("--simulate", "-e", "L1-dcache-load-misses", "--function", "walk",
                            "--", walk, step)[0]["value"]

    assert misses(NEAR) == pytest.approx(300000 / 64, abs=20)
    assert misses(FAR) == pytest.approx(300000, abs=20)


def test_a_region_has_its_own_cycles(tallyho):
    rows = tallyho.stat("--simulate", "-e", "cycles,instructions,L1-dcache-loads", "-M", "ipc",
                        "--", tallyho.program("regions"), "loops")
    loop, empty = (values_by_name(row for row in rows if row.get("region") == name)
                   for name in ("loop", "empty"))
    assert [row["source"] for row in rows[:4]] == ["simulated", "exact", "simulated", "simulated"]
    assert empty["instructions"] == empty["L1-dcache-loads"] == 0
    assert 100 * 1000 * 0.9 < loop["cycles"] < 100 * 1000 * 3  # a dependent step in each turn
    assert empty["cycles"] < loop["cycles"] / 20


def test_compare_decides_on_cycles_where_instructions_are_the_same(tallyho, walk):
    compared = tallyho("compare", "--simulate", "--fail-above", 5, "--json", f"{walk} {NEAR}",
                       f"{walk} {FAR}", status=1)
    cycles, instructions, *_ = json_lines(compared.stdout)
    assert (cycles["event"], cycles["verdict"], cycles["n"]) == ("cycles", "worse", 2)
    assert instructions["ratio"] == pytest.approx(1, abs=0.001)


def test_verify_sets_user_mode_cycles_beside_the_pmus(tallyho, walk):
    checked = tallyho("verify", "--simulate", "-e", "cycles", "-r", 1, "--json", "--", walk, NEAR)
    [row] = json_lines(checked.stdout)
    [counted] = tallyho.stat("--simulate", "-e", "cycles:u", "--", walk, NEAR)
    assert (row["simulated"], row["model"]) == (counted["value"], counted["model"])


def test_verify_gives_the_models_error_as_a_share_of_what_the_kernel_counted(tallyho, walk):
    need_events()  # page faults stand in for a PMU's event
    words = "verify", "--simulate", "-e", "page-faults", "--against", "dTLB-load-misses"
    [row] = json_lines(tallyho(*words, "--json", "--", walk, NEAR).stdout)
    assert row["n"] == 5 and row["error"] == pytest.approx(row["simulated"] - row["value"])
    text = tallyho(*words, "--", walk, NEAR).stdout
    share = re.search(r"([-+][\d.]+)%, of the model", text)[1]
    assert 100 + float(share) == pytest.approx(100 * row["simulated"] / row["value"], rel=0.1)


def test_a_string_instruction_that_signals_interrupt_misses_each_line_once(tallyho):
    run("gcc", "-O1", f"-I{SOURCE}/src", SOURCE / "tests/exact/work.c", "-o", tallyho.folder / "w")
    [row] = tallyho.stat("--simulate", "-e", "L1-dcache-store-misses", "--", "./w")
    assert row["value"] == pytest.approx(40 * (16 << 20) / 64, rel=0.02)


def test_a_baseline_repeats_exactly_and_still_has_its_functions(tallyho):
    tallyho("compare", "--simulate", "--pin-random", "--save", "base.json", "ls /usr")
    cycles = json_lines((tallyho.folder / "base.json").read_text())[1]["values"]
    assert len(cycles) == 2 and cycles[0] == cycles[1]
    assert '"function"' in (tallyho.folder / "base.json").read_text()


def test_simulated_cycles_give_no_clock_rate(tallyho):
    need_events()
    table = tallyho("run", "--", BUILD / "tallyho", "stat", "-M", "frequency", "true").stderr
    assert re.search(r"\d +cycles +simulated", table) and re.search(r"ms +task-clock", table)
    assert "GHz" not in table and re.search("not-counted +frequency", table)


def test_an_event_is_simulated_however_it_is_spelt(tallyho):
    misses = "L1-dcache-load-misses,cpu/L1-dcache-load-misses/,cpu/PAPI_L1_LDM/"
    for names in misses, "cycles,cpu/cycles/,cpu/cycles,name=mine/":
        values = [row["value"] for row in tallyho.stat("--simulate", "-e", names, "--", "true")]
        assert values[0] > 0 and values == [values[0]] * 3


def test_a_metric_of_kernel_mode_takes_no_count_of_user_mode(tallyho):
    rows = tallyho.stat("--simulate", "-M", "topdown:k", "--", "true")
    shares = [row for row in rows if "metric" in row]
    assert len(shares) == 5
    assert all(row["value"] is None and "only user mode" in row["reason"] for row in shares)


def test_a_metric_with_any_simulated_input_is_simulated(tallyho):
    inner = [BUILD / "tallyho", "stat", "--json", "-o", "inner.json"]
    tallyho("run", "--", *inner, "-M", "a=msr@tsc@/cycles,b=cycles/msr@tsc@", "true")
    *_, a, b = json_lines((tallyho.folder / "inner.json").read_text())
    if a["value"] is None:
        pytest.skip("this user cannot count the time stamp counter here")
    assert a["source"] == b["source"] == "simulated"
