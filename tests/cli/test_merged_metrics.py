"""merge works metrics out from the merged counts, and keeps regions' calls."""

import pytest
from harness import json_lines, write_json_lines


def save(folder, rank, events, metrics, cpu="GenuineIntel-6-55-4", **header):
    """A file as release 0.2.0 saved it, unless the header is given formulas."""
    header |= {"format": "tallyho-counts", "version": 1, "rank": rank, "machine": {"cpu": cpu}}
    rows = []
    for kind, given in (("event", events), ("metric", metrics)):
        for name, value in given.items():
            status = "not-counted" if value is None else "counted"
            rows.append({kind: name, "value": value, "status": status, "source": "hardware"})
    write_json_lines(folder / str(rank), [header, *rows])


def merged(tallyho, *files):
    rows = json_lines(tallyho("merge", "--json", *files).stdout)[1:]
    return {row.get("event", row.get("metric")): row for row in rows if "region" not in row}


@pytest.mark.parametrize("options", [[], ["-r", "2"], ["-I", "1000"]])
def test_metrics_follow_the_merged_counts(tallyho, options):
    metrics = "share=cs / faults,both=cs + faults,page_fault_rate,most=max(cs, 3) if faults else 0"
    for rank, pages in enumerate([1, 20000]):
        script = f"sleep 0.01; exec {tallyho.program('workers')} touch {pages}"
        tallyho("stat", "--json", "-o", rank, "-M", metrics, *options, "--", "sh", "-c", script)
    value = {name: row["value"] for name, row in merged(tallyho, 0, 1).items()}
    assert value["share"] == pytest.approx(value["cs"] / value["faults"])
    assert value["both"] == pytest.approx(value["cs"] + value["faults"])
    assert value["most"] == max(value["cs"], 3)
    assert value["page_fault_rate"] == pytest.approx(value["faults"] / value["duration_time"] * 1e9)


@pytest.mark.parametrize("metric,above,below,scale", [
    ("ipc", "instructions", "cycles", 1),
    ("ipc:u", "instructions:u", "cpu-cycles:u", 1),
    ("branch_miss_rate", "branch-misses", "branches", 100),
    ("major-faults / page-faults", "major-faults", "faults", 1),
    ("page_fault_rate", "faults", "duration_time", 1e9),
    ("2 * cpi", "cycles", "instructions", 2)])
def test_files_without_formulas_go_by_the_name(tallyho, folder, metric, above, below, scale):
    save(folder, 0, {above: 1, below: 4}, {metric: scale / 4})
    save(folder, 1, {above: 9, below: 996}, {metric: scale * 9 / 996})
    save(folder, 2, {above: 0, below: 0}, {metric: None})
    row = merged(tallyho, 0, 1, 2)[metric]
    assert (row["status"], row["max_rank"]) == ("counted", 0) and "reason" not in row
    assert (row["value"], row["max"]) == pytest.approx((scale / 100, scale / 4))


def test_a_built_in_formula_is_that_of_the_files_cpu(tallyho, folder):
    for rank, (retired, cycles) in enumerate([(600, 100), (0, 900)]):
        save(folder, rank, {"cpu/event=0xc1/": retired, "cycles": cycles},
             {"retiring": 100 * retired / (6 * cycles)}, cpu="AuthenticAMD-25-11-1")
    assert merged(tallyho, 0, 1)["retiring"]["value"] == pytest.approx(10)


DIVIDE = [{"event": "instructions"}, {"event": "cycles"}, ["/", 0, 1]]


@pytest.mark.parametrize("metric,first,second", [
    ("mine", None, None), ("ipc", None, None), ("mine", DIVIDE, DIVIDE + [2, ["*", 2, 3]]),
    ("mine", [["/", 0, 5]], [["/", 0, 5]])])
def test_a_metric_with_no_one_formula_says_so(tallyho, folder, metric, first, second):
    events = {"instructions": 8, "cycles": 4}
    save(folder, 0, events, {metric: 2}, formulas={metric: first})
    save(folder, 1, events, {metric: 4}, formulas={metric: second})
    row = merged(tallyho, 0, 1)[metric]
    assert row["value"] is None and "from 2 to 4, with a mean of 3" in row["reason"]
    assert merged(tallyho, 1)[metric]["value"] == 4


@pytest.mark.parametrize("region,total,calls", [
    ({"n": 7}, {}, 14), ({"n": 3, "calls": 7}, {"n": 3}, 14), ({"n": 3}, {"n": 3}, None)])
def test_regions_keep_their_calls_and_metrics(tallyho, folder, region, total, calls):
    for rank, cycles in enumerate([10, 30]):
        save(folder, rank, {"instructions": 10, "cycles": cycles}, {"ipc": 10 / cycles})
        header, *rows = json_lines((folder / str(rank)).read_text())
        lines = [header, *(row | region | {"region": "r"} for row in rows),
                 *(row | total for row in rows)]
        write_json_lines(folder / str(rank), lines)
    count, _, metric = json_lines(tallyho("merge", "--json", 0, 1).stdout)[1:4]
    assert count.get("calls") == calls and metric["value"] == 0.5
    assert ("14 calls" in tallyho("merge", 0, 1).stdout) == bool(calls)
