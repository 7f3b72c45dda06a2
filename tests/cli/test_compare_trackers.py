"""The JSON for Bencher and github-action-benchmark, held to the rules of their parsers."""

import csv
import json

from harness import json_lines, needs_translator, run


def without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def is_number(value):
    return type(value) in (int, float)


def exports(tallyho, *arguments, **options):
    """The rows of --json, Bencher's benchmarks, and the action's rows by name."""
    kinds = ("bencher-v0", "bencher-v1", "github-benchmark")
    shown = tallyho("compare", "--json", *(f"--export-{kind}={kind}" for kind in kinds),
                    *arguments, **options)
    v0, v1, action = (json.loads((tallyho.folder / kind).read_text(),
                                 object_pairs_hook=without_repeats) for kind in kinds)
    assert v1 == {name: [{"measures": measures}] for name, measures in v0.items()}
    for name, measures in v0.items():
        assert 0 < len(name.encode()) <= 1024
        for measure, metric in measures.items():
            assert 0 < len(measure.encode()) <= 64 and all(map(is_number, metric.values()))
            assert metric["lower_value"] <= metric["value"] <= metric["upper_value"]
    for row in action:
        assert {"name", "value", "unit"} <= set(row) <= {"name", "value", "unit", "range", "extra"}
        assert all(is_number(row[key]) if key == "value" else row[key].strip() for key in row)
    return json_lines(shown.stdout), v0, without_repeats([(row["name"], row) for row in action])


def test_each_command_has_its_medians(tallyho):
    rows, bencher, action = exports(tallyho, "-r", 3, "-n", "old", "-n", "new", "true", "true")
    cpu, wall, _ = rows
    assert list(bencher["old"]) == ["task-clock", "latency", "max-rss"]
    assert [bencher[name]["latency"]["value"] for name in ("old", "new")] == [wall["a"], wall["b"]]
    assert {name: (row["value"], row["unit"]) for name, row in action.items()} == {
        "old: task-clock": (cpu["a"], "ns"), "new: task-clock": (cpu["b"], "ns")}


def test_a_baseline_is_left_out(tallyho):
    _, saved, _ = exports(tallyho, "-r", 2, "-n", "then", "--save", "base", "true")
    _, later, _ = exports(tallyho, "-r", 2, "-n", "now", "--baseline", "base", "true")
    assert (list(saved), list(later)) == (["then"], ["now"])


def test_names_stay_distinct_and_stay_text(tallyho):
    names = ["same", "same", "é" * 600 + "a", "é" * 600 + "b", "\udcff" * 1000, "a`|\n@b", "",
             "\udce8", "\udce9"]
    _, bencher, action = exports(tallyho, "-r", 1, "-w", 0, *(f"--command-name={name}" for name in
                                                              names), *["true"] * len(names))
    assert len(bencher) == len(action) == len(names) and "a`|\n@b" in bencher
    assert not set("`|\n") & set("".join(action))


def test_a_count_that_misses_work_is_left_out(tallyho):
    _, bencher, action = exports(tallyho, "-r", 1, "-w", 0, "-n", "job", "sleep 0.3 &")
    assert (bencher, action) == ({"job": {}}, {})


@needs_translator
def test_simulated_counts_are_labelled(tallyho):
    rows, bencher, action = exports(tallyho, "--simulate", "true")
    assert {"simulated-cycles", "instructions"} <= set(bencher["true"])
    assert action == {"true: simulated-cycles": {
        "name": "true: simulated-cycles", "value": rows[0]["median"], "unit": "simulated-cycles",
        "extra": f"model {rows[0]['model']}"}}


@needs_translator
def test_benchmarks_stand_for_their_command(tallyho, folder):
    (folder / "suite.c").write_text("""
        volatile int sink;
        void bench_kept(void) { for (int i = 0; i < 1000; i++) sink++; }
        void OTHER(void) { sink++; }
        int main(void) { bench_kept(), bench_kept(), OTHER(); }""")
    for name in "old", "new":
        run("cc", f"-DOTHER=bench_{name}", folder / "suite.c", "-o", folder / name)
    options = ["--exact", "--benchmarks", "bench_*"]
    _, both, _ = exports(tallyho, *options, "./old", "./new")
    assert list(both) == ["./old: bench_kept", "./old: bench_old", "./new: bench_kept",
                          "./new: bench_new"]
    tallyho("compare", *options, "--save", "base", "./old")
    rows, bencher, action = exports(tallyho, "--baseline", "base", "--export-csv", "csv", "./new")
    [kept] = (row for row in rows if row.get("benchmark") == "bench_kept")
    assert list(bencher) == ["bench_kept", "bench_new"] and kept["calls"] == 2
    assert action["bench_kept: instructions"]["value"] == kept["b"] / 2
    assert bencher["bench_kept"] == both["./new: bench_kept"]
    table = [row for row in csv.DictReader((folder / "csv").open()) if row["benchmark"]]
    assert [(row["command"], row["benchmark"], row["verdict"], row["calls"]) for row in table] == [
        ("./old", "bench_kept", "", "2"), ("./old", "bench_old", "", "1"),
        ("./new", "bench_kept", "same", "2"), ("./new", "bench_new", "new", "1"),
        ("./new", "bench_old", "removed", "")]
    assert float(table[2]["median"]) == kept["b"] and table[4]["median"] == ""
