"""The call graphs of `record --exact`, on programs whose costs and calls are known."""

import json
import os
import re
import subprocess
from collections import Counter

import browsers
import pytest
import test_exact
import test_exact_stacks
import test_views
from harness import json_lines, need, run
from random_calls import Call, Function, Program, layered_program, random_program

pytestmark, built = test_exact.pytestmark, test_exact.built
coroutines, goroutines = test_exact_stacks.coroutines, test_exact_stacks.goroutines
browser = browsers.browser
NOW = "-Wl,-z,now"


def report(tallyho, *options):
    return json.loads(tallyho("report", "--json", *options).stdout)


def figures(tallyho, *options, names=r"f\d+"):
    return {row["name"]: (row["self"], row["total"], row["calls"])
            for row in report(tallyho, *options)["events"][0]["functions"]
            if re.fullmatch(names, row["name"])}


def edges(tallyho, view):
    found = {}
    for centre in report(tallyho, f"--{view}", "*")["events"][0]["calls"]:
        for row in centre[view]:
            pair = (centre["name"], row["name"])[::1 if view == "callees" else -1]
            if re.fullmatch(r"f\d+", pair[1]):
                found[pair] = row["calls"]
    return found


def stacks(tallyho, *options):
    found = Counter()
    for line in tallyho("report", "--format", "folded", *options).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        found[stack] += int(count)
    return found


def from_f0(found):
    return {stack[stack.index(";f0") + 1:]: count for stack, count in found.items()
            if re.search(r";f\d+$", stack)}


@pytest.mark.parametrize("seed", range(12))
def test_random_call_trees_have_their_known_costs_and_calls(tallyho, seed):
    program = random_program(seed)
    tallyho("record", "--exact", program.build(tallyho.folder, NOW))
    functions, calls = program.figures()
    assert figures(tallyho) == functions
    assert edges(tallyho, "callers") == edges(tallyho, "callees") == calls
    assert from_f0(stacks(tallyho)) == program.stacks()


@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-Wl,-z,lazy,-z,ibtplt", "-fuse-ld=lld"])
def test_lazy_binding_stands_between_no_caller_and_callee(tallyho, flags):
    need("ld.lld" if "lld" in flags else "ld")
    program = random_program(1)
    tallyho("record", "--exact", program.build(tallyho.folder, flags))
    assert edges(tallyho, "callers") == program.figures()[1]
    assert from_f0(stacks(tallyho)) == program.stacks()


@pytest.mark.parametrize("program, note", [
    (Program([Function(1, [Call(1)]), Function(2, [Call(2), Call(0, True)]), Function(3, [])], 300),
     "folded"),
    (Program([Function(1, [Call(1, is_tail=True)]), Function(2, [Call(0)], True)], 300), "folded"),
    (random_program(3, budget=15), "folded"),
    (layered_program(10, 4), "merged"),
], ids=["deep", "deep tail calls", "wide recursion", "many paths"])
def test_totals_stay_exact_where_paths_are_folded_or_merged(tallyho, program, note):
    tallyho("record", "--exact", program.build(tallyho.folder, NOW))
    functions, calls = program.figures()
    assert figures(tallyho) == functions
    assert edges(tallyho, "callers") == calls
    whole = report(tallyho)
    assert any(note in sentence for sentence in whole["notes"])
    event = whole["events"][0]
    assert sum(row["self"] for row in event["functions"]) == event["period"]
    assert sum(stacks(tallyho).values()) == event["period"]
    for name in ("f1", max(functions)):
        assert report(tallyho, "--function", name)["events"][0]["period"] == functions[name][1]
    objects = {row["name"]: row["self"]
               for row in report(tallyho, "--sort", "object")["events"][0]["objects"]}
    assert report(tallyho, "--object", "program")["events"][0]["period"] == objects["program"]


def calls_in_a_row(tallyho, count, functions):
    """A program whose main calls f0, f1 and so on, and starts again after the last function."""
    def symbol(name, body):
        return f".type {name}, @function\n{name}: {body}; ret\n.size {name}, . - {name}\n"

    calls = "\n".join(f"call f{number % functions}" for number in range(count))
    (tallyho.folder / "row.s").write_text(
        '.section .note.GNU-stack, ""\n.text\n.globl main\n'
        + "".join(symbol(f"f{number}", "nop") for number in range(functions))
        + symbol("main", calls + "; xor %eax, %eax"))
    subprocess.run([need("gcc"), "row.s", "-o", "row"], cwd=tallyho.folder, check=True)
    return tallyho.folder / "row"


def test_totals_stay_exact_with_more_merged_call_sites_than_fit(tallyho):
    tallyho("record", "--exact", calls_in_a_row(tallyho, 300000, 3))
    assert figures(tallyho) == {f"f{number}": (200000, 200000, 100000) for number in range(3)}
    assert any("callers of some" in sentence for sentence in report(tallyho)["notes"])


def test_the_report_says_when_merged_functions_do_not_fit(tallyho):
    tallyho("record", "--exact", calls_in_a_row(tallyho, 270000, 130000))
    whole = report(tallyho, "--limit", "1")
    assert "too low" in "".join(whole["notes"]) and "exact totals" not in "".join(whole["notes"])


def test_no_sample_is_lost_with_more_sampled_instructions_than_fit(tallyho):
    program = calls_in_a_row(tallyho, 300000, 1)
    tallyho("record", "--exact", "-c", "1", "-e", "calls", "--call-graph", "none", program)
    assert report(tallyho)["events"][0]["period"] > 300000


def test_deep_recursion_takes_little_room(tallyho):
    program = Program([Function(0, [Call(0)])], 400000)
    tallyho("record", "--exact", program.build(tallyho.folder))
    cost = 400000 * program.own_cost(0, 1) + program.own_cost(0, 0)
    assert figures(tallyho) == {"f0": (cost, cost, 400001)}
    assert (tallyho.folder / "perf.data").stat().st_size < 200000


def work_by_path(tallyho, *command, options=()):
    """The branches of `work`, by the path to it from main or from the root."""
    tallyho("record", "--exact", "-e", "conditional-branches", *options, "--", *command)
    found = Counter()
    for stack, count in stacks(tallyho).items():
        if stack.endswith(";work"):
            found[re.sub(r"^.*;(?=main;|worker;)", "", stack).removesuffix(";work")] += count
    return found


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("case, expected", [
    ("jumps", {"main;jumps": 1000}),
    ("signals", {"main;signals": 1000, "handler": 70}),
    ("threads", {"main;threads": 100, "worker": 150}),
    ("processes", {"main;processes": 200, "main;processes;child": 40, "main;replaced": 60}),
])
def test_paths_survive_what_leaves_a_function_without_a_return(tallyho, built, level, case,
                                                               expected):
    assert work_by_path(tallyho, built("paths.c", level), case) == expected


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-static"]], ids=" ".join)
def test_exceptions_go_back_to_the_catching_function(tallyho, built, flags):
    assert work_by_path(tallyho, built("unwinding.cpp", *flags)) == {"main": 510,
                                                                     "main;guarded": 30}
    found = figures(tallyho, names="guarded.*|thrower.*|main.*")
    assert {name: row[2] for name, row in found.items()} == {"main": 1, "guarded": 10,
                                                             "thrower": 10}


@pytest.mark.parametrize("place", ["above", "below"])
@pytest.mark.parametrize("case", ["contexts", "by_hand", "longjmps"])
def test_a_coroutine_has_its_own_path(tallyho, coroutines, case, place):
    found = Counter()
    for path, count in work_by_path(tallyho, coroutines, case, place).items():
        found[path.split(";")[0], "measured" in path] += count
    assert found == {("coroutine", True): 210000, ("coroutine", False): 3000000,
                     ("main", False): 23000000}


def test_very_many_coroutines_keep_their_paths(tallyho, built):
    tallyho("record", "--exact", built("many_coroutines.c", NOW))
    assert figures(tallyho, names="work")["work"][2] == 50000
    callers = {stack.split(";")[-2] for stack in stacks(tallyho) if stack.endswith(";work")}
    assert callers == {"body"}


@pytest.mark.parametrize("how", ["grows", "moves", "calls_c"])
def test_goroutines_keep_their_paths(tallyho, goroutines, how):
    tallyho("record", "--exact", "-e", "conditional-branches", goroutines, how,
            env={**os.environ, "GOMAXPROCS": "3"})
    _, total, calls = figures(tallyho, names="main.measured")["main.measured"]
    assert (total // 1000000, calls) == (20, 4)
    if how == "grows":
        assert figures(tallyho, names="main.deep")["main.deep"][2] == 4 * sum(
            (20 << turn) + 1 for turn in range(5))


def test_go_threads_keep_their_paths_when_they_first_read_the_clock(tallyho, goroutines):
    tallyho("record", "--exact", goroutines, "moves")
    found = stacks(tallyho)
    assert {stack.split(";")[0] for stack in found if "runtime.schedinit" in stack} <= {
        "_start", "_rt0_amd64_linux"}
    assert all("runtime.mstart1;runtime.sysmon" in stack
               for stack in found if "runtime.sysmon" in stack)


def test_triggers_choose_the_paths(tallyho, built):
    command = built("paths.c", "-O0"), "phases"
    assert work_by_path(tallyho, *command, options=["--function", "phase"]) == {"phase": 160}
    assert figures(tallyho, names=".*") == {"work": (160, 160, 4), "phase": (0, 160, 4)}
    chosen = ["--start-at", "begin", "--stop-at", "end"]
    assert work_by_path(tallyho, *command, options=chosen) == {"main;phases;phase": 120,
                                                               "main;phases": 15}
    assert figures(tallyho, names="phase|work") == {"work": (135, 135, 6), "phase": (0, 120, 3)}


EVENTS = "calls,instructions,branches,conditional-branches,returns"


@pytest.mark.parametrize("graph", [[], ["--call-graph", "none"]], ids=["graph", "flat"])
def test_several_events_equal_their_counts_in_each_view(tallyho, graph):
    program = random_program(2).build(tallyho.folder, NOW)
    counts = {row["event"]: row["value"] for row in tallyho.stat("--exact", "-e", EVENTS, program)}
    tallyho("record", "--exact", "-e", EVENTS, *graph, program)
    for view, key in (("function", "functions"), ("line", "lines")):
        events = report(tallyho, "--sort", view)["events"]
        assert {event["name"]: sum(row["self"] for row in event[key]) for event in events} == counts
    periods = Counter()
    for period, name in re.findall(r"(\d+) +([a-z-]+): ", tallyho("script").stdout):
        periods[name] += int(period)
    assert periods == counts


def test_perf_shows_each_functions_own_cost(tallyho):
    program = random_program(4)
    program.functions = [function._replace(has_cold_part=False) for function in program.functions]
    tallyho("record", "--exact", program.build(tallyho.folder, NOW))
    text = run("perf", "report", "-i", tallyho.folder / "perf.data", "--stdio", "-F", "period,sym")
    rows = re.findall(r"(\d+) +\[\.\] (f\d+)\s", text)
    assert {name: int(period) for period, name in rows} == {
        name: row[0] for name, row in program.figures()[0].items()}


def test_samples_have_stacks(tallyho):
    program = random_program(5, budget=4)
    program.functions = [function._replace(has_cold_part=False) for function in program.functions]
    tallyho("record", "--exact", "-c", "1", program.build(tallyho.folder, NOW))
    assert from_f0(stacks(tallyho)) == program.stacks()
    tallyho("record", "--exact", "-c", "1000", "-e", "instructions,branches", "./program")
    events = report(tallyho)["events"]
    assert all(event["period"] == 1000 * event["samples"] > 0 for event in events)
    samples = tallyho("script").stdout.strip().split("\n\n")
    assert len(samples) == sum(event["samples"] for event in events)
    assert all("_start" in sample.splitlines()[-1] or "ld-" in sample for sample in samples)


def test_a_compressed_stream_reads_as_the_file_does(tallyho):
    program = random_program(6)
    path = program.build(tallyho.folder, NOW)
    stream = tallyho("record", "--exact", "-z", "-o", "-", path, text=False).stdout
    text = tallyho("report", "--json", "-i", "-", input=stream, text=False).stdout
    rows = {row["name"]: row["total"] for row in json.loads(text)["events"][0]["functions"]}
    assert all(rows[name] == row[1] for name, row in program.figures()[0].items())


SOURCE = """#define FUNCTION __attribute__((noipa)) void
static FUNCTION helper(long turns) { __asm__ volatile("1: loop 1b" : "+c"(turns)); }
FUNCTION other(long turns);
FUNCTION left(void)
{
    for (volatile int i = 0; i < 3; i++)
        helper(LEFT);
}
FUNCTION right(void) { helper(500); other(OTHER); }
int main(void) { left(); right(); }
"""
OTHER = SOURCE[:SOURCE.index("FUNCTION other")] + "FUNCTION other(long turns) { helper(turns); }"


def two_helpers(tallyho, name, left=1000, other=2000):
    (tallyho.folder / "one.c").write_text(SOURCE)
    (tallyho.folder / "two.c").write_text(OTHER)
    subprocess.run([need("gcc"), "-g", "-O1", f"-DLEFT={left}", f"-DOTHER={other}", "one.c",
                    "two.c", "-o", name], cwd=tallyho.folder, check=True)
    return f"./{name}"


def test_text_views_show_calls_and_inclusive_counts(tallyho):
    tallyho("record", "--exact", two_helpers(tallyho, "old"))
    assert re.search(r" 3,006 +3 +helper \(one.c\)", tallyho("report", "--tree", "--all").stdout)
    assert re.search(r" 3,006 +3 +old +left", tallyho("report", "--callers", "helper").stdout)
    assert re.search(r" 3,508 +4 +old +helper \(one.c\)", tallyho("report", "--all").stdout)
    assert re.search(r"helper\(LEFT\);\n +3,006 +-> +3 calls of helper",
                     tallyho("annotate", "left").stdout)
    tallyho("record", "--exact", two_helpers(tallyho, "new", left=1100))
    for command in ("report --diff perf.data.old", "diff"):
        by_total = tallyho(*command.split(), "--sort", "total", "--all").stdout
        assert re.search(r"\+300 .* \+0 +new +left", by_total)


def test_annotation_tells_a_cold_part_from_its_function(tallyho):
    program = Program([Function(1, [Call(1)], has_cold_part=True), Function(1, [])], 1)
    tallyho("record", "--exact", program.build(tallyho.folder))
    titles = re.findall(r"^(f0.*) in \S+: ", tallyho("annotate", "f0").stdout, re.MULTILINE)
    assert sorted(titles) == ["f0", "f0 (cold part)"]


def test_lines_are_given_only_where_the_filter_keeps_all_of_a_function(tallyho):
    tallyho("record", "--exact", two_helpers(tallyho, "old"))
    event = report(tallyho, "--sort", "line", "--function", "right")["events"][0]
    assert sum(row["self"] for row in event["lines"]) == event["period"]
    assert {(row["name"], row.get("line")): row["self"] for row in event["lines"]
            if "helper" in row["name"]} == {("helper (two.c)", 2): 2002,
                                            ("helper (one.c)", None): 502}


def test_programs_that_are_replaced_and_deleted_keep_their_names(tallyho):
    first, second = random_program(7, False), random_program(8, False)
    first.build(tallyho.folder, "-Wl,--build-id=none").rename(tallyho.folder / "first")
    second.build(tallyho.folder, "-Wl,--build-id=none").rename(tallyho.folder / "second")
    tallyho("record", "--exact", "sh", "-c", "for each in first second; do cp $each run; ./run; "
            "rm $each; done; rm run")
    rows = report(tallyho)["events"][0]["functions"]
    assert sorted((row["name"], row["total"]) for row in rows if re.match(r"f\d", row["name"])) == (
        sorted((name, row[1]) for each in (first, second)
               for name, row in each.figures()[0].items()))


def test_ended_tasks_leave_shared_memory(tallyho):
    program = layered_program(7, 4).build(tallyho.folder, NOW)
    resident = "awk '$5 == '$PPID' {print $15}' /proc/sysvipc/shm"
    sizes = [int(tallyho("record", "--exact", "sh", "-c",
                         f"{program}; " * runs + resident).stdout.split()[-1]) for runs in (2, 30)]
    assert sizes[1] - sizes[0] < 10 << 20  # each run's tree takes 2 MiB
    assert figures(tallyho)["f0"][2] == 30


def test_a_profile_with_no_stacks_shows_no_total(tallyho):
    for name in ("old", "new"):
        tallyho("record", "--exact", "--call-graph", "none", two_helpers(tallyho, name))
    for view in ("report", "report --tree", "report --inverted", "report --sort total",
                 "report --diff perf.data.old --sort total"):
        text = tallyho(*view.split()).stdout
        assert not re.search("Total|Inclusive|Calls", text) and "Function" in text
    assert not report(tallyho)["events"][0]["has_stacks"]


def test_the_page_has_the_calls_and_totals_of_merged_paths(tallyho, browser):
    def table():
        tallyho("report", "-o", "page.html")
        return browsers.Page(browser, tallyho.folder / "page.html").table()

    program = layered_program(10, 4)
    tallyho("record", "--exact", program.build(tallyho.folder, NOW))
    keys = "Self", "Total", "Calls"
    assert {row["Function"]: tuple(test_views.number(row[key]) for key in keys)
            for row in table() if re.fullmatch(r"f3\d", row["Function"])} == {
                name: row for name, row in program.figures()[0].items() if re.match(r"f3\d", name)}
    tallyho("record", "--exact", "--call-graph", "none", "true")
    assert list(table()[0]) == ["Self", "Self %", "Function", "Object"]


def test_compare_names_the_paths_and_keeps_namesakes_apart(tallyho):
    old, new = two_helpers(tallyho, "old"), two_helpers(tallyho, "new", left=1100, other=1700)
    tallyho("compare", "--exact", "--save", "base.json", old)
    for sides in ([old, new], ["--baseline", "base.json", new]):
        row = json_lines(tallyho("compare", "--exact", "--json", *sides).stdout)[0]
        assert row["functions"] == [{"name": "helper (one.c)", "change": 300},
                                    {"name": "helper (two.c)", "change": -300}]
        assert [(path["functions"][-3:], path["change"]) for path in row["paths"]] == [
            (["main", "left", "helper (one.c)"], 300), (["right", "other", "helper (two.c)"], -300)]
    assert re.search(r"\+300 +main > left > helper", tallyho("compare", "--exact", old, new).stdout)


def callgrind(path):
    """Self cost and calls by function, and the inclusive cost of each call from another one."""
    own, calls, inclusive = Counter(), Counter(), Counter()
    is_call = False
    for line in path.read_text().splitlines():
        key, _, value = line.partition("=")
        if key == "fn":
            function = value.split("'")[0]
        elif key == "cfn":
            callee = value.split("'")[0]
        elif key == "calls":
            calls[callee] += int(value.split()[0])
            is_call = True
        elif line[:1].isdigit():
            (inclusive if is_call else own)[callee if is_call else function] += int(line.split()[1])
            is_call = False
    return own, calls, inclusive


@pytest.mark.parametrize("seed", range(3))
def test_costs_and_calls_equal_callgrinds(tallyho, seed):
    """Callgrind takes a cold part for a function, and counts recursion at each level."""
    functions = random_program(seed, has_library=False, count=14).functions
    program = Program([Function(function.padding, [call for call in function.calls
                                                   if call.callee > number or seed == 0])
                       for number, function in enumerate(functions)], 7)
    program.functions[0].calls[:0] = map(Call, range(1, 14))
    path = program.build(tallyho.folder, "-static")
    run("valgrind", "--tool=callgrind", "--compress-strings=no", "--compress-pos=no",
        f"--callgrind-out-file={tallyho.folder}/theirs", path)
    own, calls, inclusive = callgrind(tallyho.folder / "theirs")
    tallyho("record", "--exact", path)
    ours = figures(tallyho, names=r"f\d+|main")
    assert len(ours) == 15
    assert ours == {name: (own[name], inclusive[name] if seed else ours[name][1], calls[name])
                    for name in ours}
