"""calls:FUNCTION, and the triggers that limit what `stat` counts and `record` samples.

Fresh pages are the known workload: tests/programs/functions.c touches them in hundreds, and the
program's own faults on its code and stack stay well below that.
"""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import json_lines, need

PLUGIN = """
#include <sys/mman.h>
#include <unistd.h>
static void touch(long pages) {
    long size = getpagesize();
    volatile char *memory = (char *)mmap(0, pages * size, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    while (pages--) memory[pages * size] = 1;
}
"""
IFUNC = """
static void chosen(void) { touch(10); }
static void *choose(void) { return chosen; }
void indirect(void) __attribute__((ifunc("choose")));
"""
EXCEPTIONS = """
struct Cleanup { ~Cleanup() { touch(300); } };
namespace game {
void toss() { touch(100); throw 1; }
void contain() { try { toss(); } catch (int) { touch(100); } }
}
static void relay() { Cleanup cleanup; game::toss(); }
int main(int count, char **) {
    try { throw 1; } catch (int) {}
    if (count > 1) game::contain(); else try { relay(); } catch (int) { touch(300); }
    touch(300);
}
"""
RACE = """
#include <pthread.h>
void indirect(void);
static pthread_barrier_t start;
static void *run(void *none) { pthread_barrier_wait(&start); indirect(); return none; }
int main(void) {
    pthread_t threads[200];
    pthread_barrier_init(&start, 0, 200);
    for (int i = 0; i < 200; i++) pthread_create(&threads[i], 0, run, 0);
    for (int i = 0; i < 200; i++) pthread_join(threads[i], 0);
}
"""
FIVE = ["leaf", "second", "third", "fourth", "fifth"]


@pytest.fixture
def user(unprivileged):
    """The command without privileges, on a machine that has breakpoints for code."""
    (row,) = unprivileged.stat("-e", "mem:0x10000:x:u", "--", "true")
    if row["status"] != "counted":
        pytest.skip(f"no hardware breakpoints on code: {row['reason']}")
    return unprivileged


def build(folder, name, source, *flags, compiler="cc"):
    language = "c++" if compiler == "c++" else "c"
    command = [need(compiler), "-x", language, "-", "-o", folder / name, *flags]
    subprocess.run(command, input=PLUGIN + source, text=True, check=True)
    return folder / name


def library(folder, name, source):
    return build(folder, name, source, "-shared", "-fPIC")


def calls_of(*functions):
    return ["-e", ",".join(f"calls:{function}" for function in functions)]


def values(rows):
    return [row["value"] for row in rows]


def run(user, options, *steps):
    return user.stat(*options, "--", user.program("functions"), *steps)


def hundreds_of_faults(user, options, *steps):
    (row,) = run(user, ["-e", "page-faults:u", *options], *steps)
    return row["value"] // 100


def start_waiting(user, *steps):
    command = [*user.prefix, user.program("functions"), *steps]
    program = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert program.stdout.readline() == "ready\n"
    return program


def test_calls_are_counted_in_threads_and_children(user):
    rows = run(user, calls_of("leaf", "inside", "finish"), "work", "threads", "fork")
    assert values(rows) == [60, 6, 0]


def test_each_thread_has_its_own_calls(user):
    rows = run(user, ["--per-thread", *calls_of("leaf")], "threads")
    assert sorted(values(row for row in rows if "tid" in row)) == [0, 10, 10, 10, 10]
    assert values(row for row in rows if "tid" not in row) == [40]


def test_calls_are_found_anew_after_each_exec(user):
    program = user.program("functions")
    rows = user.stat(*calls_of("leaf"), "--", "sh", "-c", f"{program} work exec {program} work; :")
    assert values(rows) == [20]


def test_other_code_at_the_same_address_is_not_counted_after_exec(user, folder):
    source = "void NAME(void) {} int main(int n, char **v) { NAME(); execv(v[1], v + 1); }"
    first, second = (build(folder, name, source, f"-DNAME={name}", "-no-pie") for name in "ab")
    assert values(user.stat(*calls_of("a"), "--", first, second, second, "/bin/true")) == [1]


def test_calls_in_a_library_end_when_it_is_unloaded(user, folder):
    first = library(folder, "first.so", "void early(void) {}")
    second = library(folder, "second.so", "void later(void) {}")
    steps = ["load", first, "early", "load", second, "later", "load", first, "early"]
    assert values(run(user, calls_of("early", "later"), *steps)) == [20, 10]


def test_calls_of_an_ifunc_are_those_of_what_it_chose(user, folder):
    steps = ["search", "load", library(folder, "indirect.so", IFUNC), "indirect"]
    assert values(run(user, calls_of("memrchr", "indirect"), *steps)) == [10, 10]


def test_calls_of_an_ifunc_in_a_static_program(user, folder):
    main = "int main(void) { indirect(); indirect(); }"
    program = build(folder, "static", IFUNC + main, "-static")
    assert values(user.stat(*calls_of("indirect"), "--", program)) == [2]


def test_no_call_is_lost_while_many_threads_race_to_bind_an_ifunc(user, folder):
    library(folder, "libindirect.so", IFUNC)
    flags = [f"-L{folder}", f"-Wl,-rpath,{folder},-z,lazy", "-lindirect", "-pthread"]
    program = build(folder, "race", RACE, *flags)
    assert values(user.stat(*calls_of("indirect"), "--", program)) == [200]


def test_calls_in_a_running_process(user):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()):
        pytest.skip("kernel.yama.ptrace_scope forbids attaching")
    with start_waiting(user, "work", "search", "wait", "threads", "search") as program:
        # The command only says for how long: it releases the process, and waits for its end.
        options = [*calls_of("leaf", "memrchr"), "-p", program.pid]
        script = "echo; cat >/dev/null"
        stat = user.start("stat", "--json", *options, "--", "sh", "-c", script,
                          stdin=program.stdout, stdout=program.stdin, stderr=subprocess.PIPE)
        assert values(json_lines(stat.communicate(timeout=60)[1])[1:]) == [40, 10]


def test_a_function_that_is_never_found_has_no_value(user):
    missing, found = run(user, calls_of("laef", "leaf"), "work")
    assert (missing["value"], missing["status"], found["value"]) == (None, "not-counted", 10)
    assert "no function 'laef'" in missing["reason"]


def test_four_functions_fit_and_a_fifth_says_why_not(user):
    assert values(run(user, calls_of(*FIVE[:3], "memrchr"), "five", "search")) == [1, 2, 3, 10]
    rows = run(user, calls_of(*FIVE), "five")
    assert values(rows[:4]) == [1, 2, 3, 4]
    assert rows[4]["value"] == 5 or "breakpoints" in rows[4]["reason"]
    assert rows[4]["value"] in (5, None)


def test_root_counts_more_functions_with_uprobes(tallyho):
    if os.geteuid() or not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("uprobes need root and a kernel that has them")
    rows = run(tallyho, calls_of(*reversed(FIVE)), "five", "fork")
    if any(row["status"] == "denied" or "uprobes" in row.get("reason", "") for row in rows):
        pytest.skip("this root may not use uprobes")
    assert values(rows) == [5, 4, 3, 2, 11]


def test_a_function_counts_only_while_it_runs(user):
    assert hundreds_of_faults(user, ["--function", "inside"], "work", "work", "fork") == 3


def test_a_function_counts_in_each_thread_apart(user):
    rows = run(user, ["-e", "page-faults:u", "--per-thread", "--function", "inside"], "threads")
    assert sorted(row["value"] // 100 for row in rows if "tid" in row) == [0, 1, 1, 1, 1]


def test_a_function_counts_through_recursion(user):
    assert hundreds_of_faults(user, ["--function", "recursive"], "recurse") == 5


def test_several_functions_count_at_once(user):
    options = ["--function", "recursive", "--function", "inside"]
    assert hundreds_of_faults(user, options, "recurse", "work") == 6


def test_a_function_ends_at_a_longjmp(user):
    assert hundreds_of_faults(user, ["--function", "jumping"], "jump", "jump") == 2


def test_a_function_ends_where_an_exception_leaves_it(user, folder):
    program = build(folder, "throws", EXCEPTIONS, compiler="c++")
    for function, arguments, hundreds in ("game::toss", [], 1), ("game::contain()", ["x"], 2):
        (row,) = user.stat("-e", "page-faults:u", "--function", function, program, *arguments)
        assert row["value"] // 100 == hundreds


def test_a_function_in_a_library_that_is_loaded_later(user, folder):
    steps = ["load", library(folder, "indirect.so", IFUNC), "indirect"]
    assert hundreds_of_faults(user, ["--function", "indirect"], *steps) == 1


def test_calls_are_limited_to_a_function_too(user):
    rows = run(user, [*calls_of("leaf", "inside"), "--function", "inside"], "work", "work")
    assert values(rows) == [2, 2]


def test_the_cost_of_triggers_is_stated_where_it_is_counted(user):
    clock, faults = run(user, ["-e", "task-clock,page-faults:u", "--function", "inside"], "work")
    assert "breakpoints" in clock["reason"] and "breakpoints" not in faults["reason"]
    assert "hand-written switch" in faults["reason"]


@pytest.mark.parametrize("option", ["--function", "--start-at", "--stop-at", "--children"])
def test_a_trigger_that_is_never_found_leaves_no_value(user, option):
    (row,) = run(user, ["-e", "page-faults:u", option, "absent"], "work")
    assert row["value"] is None and "'absent'" in row["reason"]


def test_a_function_that_is_never_called_says_so(user):
    (row,) = run(user, ["-e", "page-faults:u", "--function", "finish"], "work")
    assert row["value"] == 0 and "never called" in row["reason"]


@pytest.mark.parametrize(
    "start, stop, hundreds",
    [
        ("begin", "finish", 6),
        ("write:phase", "finish", 4),
        ("write:phase", "read:phase", 2),
        ("begin", "access:phase", 2),
    ],
)
def test_counting_starts_and_stops_at_code_and_data(user, start, stop, hundreds):
    options = ["--start-at", start, "--stop-at", stop]
    assert hundreds_of_faults(user, options, "window", "window") == hundreds


def test_names_may_leave_out_what_the_compiler_adds(user, folder):
    source = """
        #include <string>
        namespace game {
        template <class T> T twice(T x) { return x + x; }
        namespace { std::string label() { static int uses; return std::to_string(++uses); } }
        }
        int main() { game::twice(1); game::twice(1.5); game::label(); game::twice(2); }"""
    program = build(folder, "names", source, compiler="c++")
    events = calls_of("game::twice", "game::label")
    assert values(user.stat(*events, program)) == [3, 1]
    start = ["--start-at", "write:game::label::uses"]
    assert values(user.stat(*calls_of("game::twice<int>"), *start, program)) == [1]


def test_a_library_s_variable_takes_no_second_watchpoint_for_its_copy(user, folder):
    source = """void work(void) { touch(100); }
        int main(void) { work(); if (*(volatile int *)&optind) work(); }"""
    options = ["--start-at", "read:optind", "--function", "work"]
    (row,) = user.stat("-e", "page-faults:u", *options, build(folder, "copier", source))
    assert row["value"] // 100 == 1


@pytest.mark.parametrize(
    "place, cause",
    [("phase", "it is a variable"), ("write:leaf", "it is a function"), ("begin", "never started")],
)
def test_a_start_that_never_came_gives_its_cause(user, place, cause):
    (row,) = run(user, ["-e", "page-faults", "--start-at", place], "work")
    assert not row["value"] and cause in row["reason"]


def test_counting_starts_at_an_address(user):
    symbols = subprocess.check_output([need("nm"), user.program("functions")], text=True)
    (address,) = (line.split()[0] for line in symbols.splitlines() if line.endswith(" finish"))
    assert hundreds_of_faults(user, ["--start-at", f"0x{address}"], "window", "threads") in (31, 32)


def test_only_matching_children_are_counted(user, folder):
    program = user.program("functions")
    (folder / "chosen-one").symlink_to(program)
    script = f"{program} five; ./chosen-one work fork exec {program} five"
    options = [*calls_of("leaf"), "--children", "chosen*"]
    assert values(user.stat(*options, "sh", "-c", script)) == [20]
    assert values(user.stat(*options, "--per-process", "sh", "-c", script)) == [10, 10, 20]


def test_a_delay_leaves_out_what_comes_before(user):
    (row,) = run(user, ["-e", "page-faults:u", "-D", 600_000], "work")
    assert row["value"] == 0 and "before counting was enabled" in row["reason"]
    script = "while ! grep -qE '\"value\": ?[1-9]' counts.json; do :; done"
    rows = user.stat("-e", "page-faults:u", "-D", 20, "-I", 10, "sh", "-c", script)
    assert any(row["value"] for row in rows)


def test_a_control_pipe_enables_and_disables(user, folder):
    for name in "control", "ack":
        os.mkfifo(folder / name)
        os.chmod(folder / name, 0o666)
    work = f"{user.program('functions')} work"
    script = f"""ask() {{ printf "$1" >control; read answer <ack; }}
        {work}; ask 'enable\\r\\n'; {work}; ask 'ping\\n'; {work}; ask disable; {work}"""
    options = ["-e", "calls:leaf,page-faults:u", "-D", -1, "--control", "fifo:control,ack"]
    calls, faults = values(user.stat(*options, "sh", "-c", script))
    assert calls == 20 and 1400 < faults < 2100


@pytest.mark.parametrize(
    "options, cause",
    [
        (["-D", "-1"], "never begin"),
        (["-D", "soon"], "milliseconds"),
        (["--control", "fd:77"], "not open"),
        (["--control", "fifo:absent"], "mkfifo"),
        (["--control", "pipe"], "fd:CONTROL"),
        (["--start-at", "write:"], "names no"),
        (["--function", "write:total"], "goes with --start-at"),
        (["--start-at", "0xfoo"], "not an address"),
    ],
)
def test_bad_triggers_are_refused_before_the_command_runs(tallyho, folder, options, cause):
    assert cause in tallyho("stat", *options, "--", "touch", "ran", status=125).stderr
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    "options, steps, hundreds",
    [
        (["--function", "inside"], ["threads", "fork"], 5),
        (["--function", "inside", "--block"], ["threads"], 4),
        (["--start-at", "begin", "--stop-at", "finish"], ["window", "threads"], 3),
        (["-D", 600_000], ["work"], 0),
    ],
)
def test_a_recording_holds_only_what_the_triggers_chose(user, options, steps, hundreds):
    sampling = ["-e", "page-faults:u", "-c", 1, "--call-graph", "none"]
    user("record", *sampling, *options, "--", user.program("functions"), *steps)
    (event,) = json.loads(user("report", "--format", "json").stdout)["events"]
    assert (event["samples"] + event["lost"]) // 100 == hundreds


def test_a_recording_says_that_its_function_was_never_found(user):
    assert "no function 'absent'" in user("record", "--function", "absent", "true").stderr
    assert "no function 'absent'" in user("report").stdout


def record_calls(user, options, *steps):
    user("record", *options, "--", user.program("functions"), *steps)
    events = json.loads(user("report", "--format", "json").stdout)["events"]
    return [(event["samples"], event["lost"]) for event in events]


def test_every_call_is_sampled_with_its_whole_stack(user):
    steps = ["work", "threads", "fork", "exec", user.program("functions"), "repeat", 2000]
    assert record_calls(user, calls_of("leaf"), *steps) == [(2060, 0)]
    lines = user("report", "--format", "folded").stdout.splitlines()
    stacks = [(stack, int(count)) for stack, count in (line.rsplit(" ", 1) for line in lines)]
    assert all(stack.endswith(";leaf") and "[cut]" not in stack for stack, _ in stacks)
    assert sum(count for stack, count in stacks if stack.endswith(";inside;leaf")) == 6
    assert sum(count for stack, count in stacks if ";main;" in stack) == 2020


@pytest.mark.parametrize("options, samples", [(["-c", 5], 22), (["--function", "inside"], 1)])
def test_sampled_calls_obey_the_period_and_the_triggers(user, options, samples):
    books = record_calls(user, [*calls_of("leaf"), *options], "work", "repeat", 100)
    assert books == [(samples, 0)]


def test_calls_are_sampled_as_libraries_come_and_go(user, folder):
    first = ["load", library(folder, "first.so", "void early(void) {}"), "early"]
    second = ["load", library(folder, "second.so", IFUNC), "indirect"]
    books = record_calls(user, calls_of("early", "indirect"), *(first + second) * 5, *first)
    assert books == [(60, 0), (50, 0)]


def test_calls_that_do_not_block_are_kept_or_counted_as_lost(user):
    steps = ["repeat", 3000, "exec", user.program("functions"), "repeat", 2000]
    calls, _ = record_calls(user, ["-e", "calls:leaf,page-faults:u", "-c", 1], *steps)
    is_loss_exact = int(os.uname().release.split(".")[0]) >= 6
    assert sum(calls) == 5000 if is_loss_exact else 0 < sum(calls) <= 5000


def test_a_recording_says_which_calls_it_lacks(user):
    summary = user("record", *calls_of("absent", "unheard"), "true").stderr
    for text in summary, user("report").stdout:
        assert "no function 'absent'" in text and "no function 'unheard'" in text


@pytest.mark.parametrize("event, cause", [("calls:leaf:k", ":k"), ("{cs,calls:leaf}:S", "group")])
def test_calls_that_cannot_be_sampled_are_refused(user, event, cause):
    assert cause in user("record", "-e", event, "true", status=125).stderr


def test_the_program_runs_on_if_tallyho_is_killed(user):
    options = ["--function", "leaf", "--", user.program("functions"), "forever"]
    with user.start("stat", *options, stdout=subprocess.PIPE) as stat:
        stat.stdout.readline()
        stat.stdout.readline()
        stat.send_signal(signal.SIGKILL)
        stat.wait()
        # More than a pipe holds, so it was written afterwards. The program ends with the pipe.
        more = subprocess.check_output(["head", "-c", "200000"], stdin=stat.stdout, timeout=60)
        assert len(more) == 200000
