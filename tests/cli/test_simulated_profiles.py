"""`record --simulate`: its lines and paths add up to the counts of `stat --simulate`."""

import re

import pytest
import test_simulated_counts
from harness import json_lines, run
from test_exact_calls import report, stacks

pytestmark, walk = test_simulated_counts.pytestmark, test_simulated_counts.walk
NEAR, FAR = test_simulated_counts.NEAR, test_simulated_counts.FAR
USUAL = ["cycles", "instructions", "branch-misses", "L1-dcache-load-misses", "cache-misses"]

# Each cause of lost time has a line of its own, and `chase` has a cheap and a dear caller.
CAUSES = r"""
#include <stdlib.h>
#include <unistd.h>
#include <sys/wait.h>
#define APART __attribute__((noipa))
static volatile char data[64 << 20];
static volatile long sink;
APART void chase(unsigned long step) {
    for (unsigned long i = 0, at = 0; i < 50000; i++, at = (at + step) % sizeof data)
        sink = data[at]; /* misses */
}
APART void near(void) { chase(0); sink++; }
APART void far(void) { chase(1234567); sink++; }
APART void guess(void) {
    for (unsigned long i = 0, x = 1; i < 50000; i++) {
        x = x * 6364136223846793005 + 1442695040888963407;
        if (x >> 63) /* mispredicts */
            sink++;
    }
}
APART void ask(void) {
    for (long i = 0, result; i < 5000; i++)
        __asm__ volatile("syscall" : "=a"(result) : "a"(110) : "rcx", "r11"); /* enters */
}
APART void fill(void) {
    void *to = (void *)data;
    long count = 4 << 20;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(1) : "memory"); /* fills */
}
APART void left(int), right(int);
void left(int depth) { if (depth) left(depth - 1), right(depth - 1); sink++; }
void right(int depth) { if (depth) left(depth - 1), right(depth - 1); sink--; }
int main(int argc, char **argv) {
    near(), far(), guess(), ask(), fill();
    if (argc > 1 && *argv[1] == 'f' && !fork())
        far(), exit(0);
    if (argc > 1 && *argv[1] == 'v' && !vfork())
        execl("/bin/true", "true", NULL);
    if (argc > 1 && *argv[1] == 'p')
        left(19);
    wait(0);
}
"""


@pytest.fixture(scope="module")
def causes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("causes")
    (folder / "causes.c").write_text(CAUSES)
    run("gcc", "-O1", "-g", folder / "causes.c", "-o", folder / "causes")
    return folder / "causes"


def line_of(mark):
    return CAUSES[:CAUSES.index(f"/* {mark} */")].count("\n") + 1


def line_costs(tallyho, event):
    return report(tallyho, "-e", event, "--sort", "line", "--all")["events"][0]["lines"]


@pytest.mark.parametrize("options, argument", [
    ([], "alone"), ([], "fork"), ([], "vfork"), ([], "paths to prune"),
    (["--call-graph", "none"], "fork"), (["--function", "far"], "alone")])
def test_paths_and_lines_add_up_to_the_counts(tallyho, causes, options, argument):
    triggers = options if "--function" in options else []
    counted = tallyho.stat("--simulate", "-e", ",".join(USUAL), *triggers, "--", causes, argument)
    tallyho("record", "--simulate", *options, "--", causes, argument)
    assert [event["name"] for event in report(tallyho)["events"]] == USUAL
    for row in counted:
        event = row["event"]
        if argument != "paths to prune":
            assert sum(stacks(tallyho, "-e", event).values()) == row["value"], event
        functions = report(tallyho, "-e", event, "--all")["events"][0]["functions"]
        assert sum(function["self"] for function in functions) == row["value"] > 0, event
        assert sum(line["self"] for line in line_costs(tallyho, event)) == row["value"], event


def test_each_event_is_at_its_cause(tallyho, causes):
    marks = {"L1-dcache-load-misses": "misses", "dTLB-load-misses": "misses",
             "branch-misses": "mispredicts", "bad-speculation-cycles": "mispredicts",
             "L1-dcache-store-misses": "fills"}
    tallyho("record", "--simulate", "-e", ",".join([*marks, "cycles:k", "cycles:u"]), causes)
    for event, mark in marks.items():
        assert line_costs(tallyho, event)[0]["line"] == line_of(mark), event
    assert {line["line"] for line in line_costs(tallyho, "cycles:k")[:3]} == {
        line_of("enters"), line_of("fills"), line_of("misses")}
    for event in "cycles:u", "L1-dcache-load-misses":
        found = {stack.split(";main;")[-1]: cost
                 for stack, cost in stacks(tallyho, "-e", event).items()}
        assert found["far;chase"] > 10 * found.get("near;chase", 0)


def test_a_thread_has_its_own_costs(tallyho, walk):
    tallyho("record", "--simulate", "-e", "L1-dcache-load-misses", walk, NEAR, FAR)
    found = {"in_thread" in stack: cost for stack, cost in stacks(tallyho).items()
             if stack.endswith(";walk")}
    assert found[True] == pytest.approx(300000, rel=.01)
    assert found[False] == pytest.approx(300000 / 64, rel=.01)


def test_reports_name_the_model_and_never_mix_two(tallyho, walk):
    model = tallyho.folder / "slow.model"
    model.write_text(re.sub(r"(?m)^(width\W+)\d+", r"\g<1>2", tallyho("model").stdout))
    assert "simulated" in tallyho("record", "--simulate", "-o", "a", walk, NEAR).stderr
    tallyho("record", "--simulate", "-o", "b", walk, FAR)
    tallyho("record", f"--simulate={model}", "-o", "slow", walk, NEAR)
    cycles, instructions = report(tallyho, "-i", "a")["events"][:2]
    assert cycles["model"].startswith("generic/") and "model" not in instructions
    for view in [], ["--annotate", "walk"], ["--format", "callgrind"], ["--format", "html"]:
        assert cycles["model"] in tallyho("report", "-i", "a", *view).stdout.replace("\\/", "/")
    assert re.search(r"\n *\+[\d,]+ .* walk\n", tallyho("diff", "a", "b").stdout)
    assert "can't be compared" in tallyho("diff", "a", "slow", status=2).stderr
    assert "can't be added" in tallyho("report", "-i", "a", "-i", "slow", status=2).stderr
    tallyho("diff", "-e", "instructions", "a", "slow")


def test_compare_names_the_paths_behind_a_difference_in_cycles(tallyho, walk):
    compared = tallyho("compare", "--simulate", "--json", f"{walk} {NEAR}", f"{walk} {FAR}")
    cycles, instructions, *_ = json_lines(compared.stdout)
    assert "paths" not in instructions
    assert cycles["functions"][0]["name"] == "walk"
    assert cycles["paths"][0]["functions"][-2:] == ["main", "walk"]
    for rows in cycles["functions"], cycles["paths"]:
        assert sum(row["change"] for row in rows) == cycles["b"] - cycles["a"]
    step, command = tallyho.folder / "step", f"xargs -a step {walk}"
    step.write_text(NEAR)
    tallyho("compare", "--simulate", "-e", "cache-misses", "--save", "base", command)
    step.write_text(FAR)
    text = tallyho("compare", "--baseline", "base", command).stdout
    assert re.search(r"cache-misses by call path\n +\+29\d,\d+ .*walk\n", text)


@pytest.mark.parametrize("options, message", [
    (["--exact", "-e", "cycles"], "--simulate gives it"),
    (["--simulate", "-e", "page-faults"], "--simulate cannot record page-faults"),
    (["--simulate", "-c", "1000"], "takes no -c")])
def test_what_cannot_be_recorded_is_refused(tallyho, options, message):
    assert message in tallyho("record", *options, "true", status=125).stderr
