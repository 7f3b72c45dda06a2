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
/* The first runs on into the second, as some of glibc's functions do. */
__asm__(".text; .p2align 4; .type first, @function; first: imul %rax, %rax; .p2align 4;"
        ".size first, 16; .type second, @function; second: imul %rax, %rax; ret; .size second, 5");
void first(void), second(void);
int main(int argc, char **argv) {
    near(), far(), guess(), ask(), fill();
    for (int i = 0; i < 3000; i++)
        first(), second();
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


def line_of(mark, source=CAUSES):
    return source[:source.index(f"/* {mark} */")].count("\n") + 1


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


@pytest.mark.parametrize("event", ["cycles:k", "retiring-cycles", "core-bound-cycles",
                                   "frontend-bound-cycles", "memory-bound-cycles"])
def test_one_part_of_the_cycles_can_be_recorded_alone(tallyho, causes, event):
    [row] = tallyho.stat("--simulate", "-e", event, "--", causes)
    tallyho("record", "--simulate", "-e", event, "--", causes)
    assert sum(stacks(tallyho).values()) == row["value"] > 0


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


# `copy` is cut short by signals, in the middle of its blocks and of its string instruction.
WORK = r"""
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#define APART __attribute__((noipa))
static char from[1 << 20], to[1 << 20];
APART double scale(double x, int rounds) {
    while (rounds--)
        x = x * 1.5 + 1; /* computes */
    return x;
}
APART void few(void) { scale(1, 100); to[0]++; }
APART void many(void) { scale(1, 3000000); to[0]++; }
APART void copy(long count) {
    void *source = from, *target = to;
    __asm__ volatile("rep movsb" : "+S"(source), "+D"(target), "+c"(count)); /* copies */
}
static void ignore(int number) {}
int main(int argc, char **argv) {
    signal(SIGALRM, ignore);
    if (argc > 1)
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, 0);
    few(), many();
    for (int i = 0; i < 100; i++)
        copy(sizeof from - i);
    for (int i = 0; i < 3; i++)
        fork() ? wait(0) : (copy(1000), exit(0), 0);
}
"""
WORK_EVENTS = ("flops,flops-sp,flops-dp,flops-vector,bytes-loaded,bytes-stored,instructions,loads,"
               "integer-instructions,move-instructions,fp-instructions,simd-instructions,"
               "other-instructions,vector-instructions")


@pytest.fixture
def work(tallyho):
    (tallyho.folder / "work.c").write_text(WORK)
    run("gcc", "-O1", "-g", tallyho.folder / "work.c", "-o", tallyho.folder / "work")
    return tallyho.folder / "work"


@pytest.mark.parametrize("options", [["--exact"], ["--exact", "--call-graph", "none"],
                                     ["--simulate", "-e", "cycles"]])
def test_amounts_of_work_add_up_to_their_counts(tallyho, work, options):
    counting = options[:1] if "none" in options else options
    counted = tallyho.stat(*counting, "-e", WORK_EVENTS, "--", work)
    tallyho("record", *options, "-e", WORK_EVENTS, "--", work)
    for view in "functions", "lines":
        events = report(tallyho, "--all", *["--sort", "line"] * (view == "lines"))["events"]
        assert ({event["name"]: sum(row["self"] for row in event[view]) for event in events} ==
                {row["event"]: row["value"] for row in counted if row["value"]})
    assert [event["name"] for event in events if "model" in event] == ["cycles"] * (
        "cycles" in options)


@pytest.mark.parametrize("arguments", [[], ["with signals"]])
def test_work_is_at_its_lines_and_on_its_paths(tallyho, work, arguments):
    tallyho("record", "--exact", "-e", "flops,bytes-stored", work, *arguments)
    found = {stack.split(";main;")[-1]: cost
             for stack, cost in stacks(tallyho, "-e", "flops").items()}
    assert found == {"few;scale": 200, "many;scale": 6000000}
    copied = sum(2**20 - i for i in range(100)) + 3000
    assert sum(cost for stack, cost in stacks(tallyho, "-e", "bytes-stored").items()
               if stack.endswith(";copy")) == copied
    for event, mark, cost in ("flops", "computes", 6000200), ("bytes-stored", "copies", copied):
        hottest = line_costs(tallyho, event)[0]
        assert (hottest["line"], hottest["self"]) == (line_of(mark, WORK), cost)


PAUSES = r"""
#include <stdio.h>
volatile char data[1 << 20];
#define BUSY(name) __attribute__((noipa)) void name(void) { \
    for (int i = 0; i < 100000; i++) data[i] = data[i] * 1.5; }
BUSY(before) BUSY(during) BUSY(after)
static void tell(const char *command) {
    FILE *control = fopen("control", "w"), *answer = fopen("answer", "r");
    fputs(command, control), fclose(control);
    while (fgetc(answer) > '\n')
        continue;
}
int main(void) { before(), tell("enable\n"), during(), tell("disable\n"), after(); }
"""


@pytest.mark.parametrize("options", [["-e", "cycles,flops,bytes-stored"], ["--memory"]])
def test_a_pause_leaves_out_its_costs(tallyho, options):
    (tallyho.folder / "pauses.c").write_text(PAUSES)
    run("gcc", "-O1", "-g", tallyho.folder / "pauses.c", "-o", tallyho.folder / "pauses")
    run("mkfifo", tallyho.folder / "control", tallyho.folder / "answer")
    tallyho("record", "--simulate", *options, "--delay=-1", "--control", "fifo:control,answer",
            "./pauses", timeout=20)
    functions = report(tallyho, "--all")["events"]
    for event, lines in zip(functions, report(tallyho, "--all", "--sort", "line")["events"]):
        for rows in event["functions"], lines["lines"]:
            names = {row["name"] for row in rows if row["self"]}
            assert names & {"before", "during", "after"} == {"during"}
            if event["name"] == "flops":
                assert sum(row["self"] for row in rows) == 100000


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
    tallyho("record", "--simulate", "-e", "cycles,not-taken-branches", "-o", "c", walk, NEAR)
    assert ["model" in event for event in report(tallyho, "-i", "c")["events"]] == [True, False]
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
