"""Triggers under the exact engine, on functions whose instructions are known one by one."""

import json
import os
import subprocess

import pytest
from harness import need, need_translator

# spin(n) runs 2n + 1 instructions. nest(n) runs 3, and 6 more for each level.
FUNCTIONS = r"""
asm(".text; .globl spin, nest; .type spin, @function; .type nest, @function;"
    "spin: dec %rdi; jnz spin_on; ret; spin_on: dec %rdi; jnz spin_on; ret; .size spin, . - spin;"
    "nest: test %rdi, %rdi; jz 1f; dec %rdi; call nest; nop; 1: ret; .size nest, . - nest;");
"""
LIBRARY = """
void spin(long);
static void *choose(void) { return spin; }
void indirect(long) __attribute__((ifunc("choose")));
"""
PROGRAM = r"""
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
extern "C" {
void spin(long), nest(long);
void begin() {}
void finish() {}
static jmp_buf out;
void toss() { spin(1000000); throw 1; }
void jump() { spin(1000000); longjmp(out, 1); }
void interrupted() { raise(SIGUSR1); spin(1000000); }
void split() { if (!fork()) { spin(1000000); _exit(0); } wait(0); }
}
static void *work(void *) { spin(100); nest(10); return 0; }
static void handle(int) { getppid(); }
int main(int, char **words) {
    char high_stack[1 << 16];
    stack_t stack = {high_stack, 0, sizeof high_stack};
    struct sigaction action = {};
    action.sa_handler = handle;
    action.sa_flags = SA_ONSTACK;
    sigaltstack(&stack, 0);
    sigaction(SIGUSR1, &action, 0);
    sigaction(SIGALRM, &action, 0);
    const char *step = words[1];
    if (!strcmp(step, "threads")) {
        pthread_t threads[4];
        for (auto &thread : threads) pthread_create(&thread, 0, work, 0);
        for (auto &thread : threads) pthread_join(thread, 0);
        if (fork()) wait(0); else work(0);
    } else if (!strcmp(step, "escapes")) {
        try { toss(); } catch (int) {}
        if (!setjmp(out)) jump();
        interrupted();
        split();
        spin(5000000);
    } else if (!strcmp(step, "alarms")) {
        itimerval soon = {{0, 0}, {0, 50}};
        for (int round = 0; round < 200; round++) {
            setitimer(ITIMER_REAL, &soon, 0);
            for (int i = 0; i < 10000; i++) nest(1);
        }
    } else if (!strcmp(step, "windows")) {
        for (int i = 0; i < 3; i++) { spin(5000); begin(); spin(1000); finish(); }
    } else if (!strcmp(step, "growing")) {
        begin(); spin(10); finish(); spin(10);
        if (words[2]) begin();
        if (!fork()) { spin(10); _exit(0); }
        wait(0); finish(); spin(10); begin(); spin(10); finish(); spin(10);
    } else {
        for (int i = 0; i < 2; i++) {
            void *library = dlopen(step, RTLD_LAZY);
            ((void (*)(long))dlsym(library, "indirect"))(1000);
            dlclose(library);
        }
    }
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    need_translator()
    folder = tmp_path_factory.mktemp("built")
    for command, source in (
        ([need("c++"), "-x", "c++", "-o", "program", "-pthread"], PROGRAM),
        ([need("cc"), "-x", "c", "-o", "library.so", "-shared", "-fPIC"], LIBRARY),
    ):
        subprocess.run([*command, "-"], input=FUNCTIONS + source, text=True, cwd=folder, check=True)
    return folder


@pytest.fixture
def count(tallyho, built):
    """The values of `stat --exact` for one step of the program."""
    probe = tallyho("stat", "--exact", "--function", "main", "true", status=None)
    if probe.returncode:
        pytest.skip(probe.stderr)

    def run(step, *options, events="instructions"):
        rows = tallyho.stat("--exact", "-e", events, *options, "--", built / "program", step)
        return [row["value"] for row in rows]

    return run


def test_a_function_is_counted_exactly_in_threads_and_children(count):
    assert count("threads", "--function", "spin", events="instructions,returns") == [5 * 201, 5]
    assert count("threads", "--function", "nest") == [5 * 63]
    assert count("threads", "--function", "spin", "--function", "nest") == [5 * 264]
    assert sorted(count("threads", "--function", "spin", "--per-thread")) == [0, *[201] * 5, 1005]


@pytest.mark.parametrize("function", ["toss", "jump", "interrupted", "split"])
def test_a_function_ends_where_control_really_leaves_it(count, function):
    (instructions,) = count("escapes", "--function", function)
    assert 2_000_001 < instructions < 2_200_000


def test_signals_at_any_instruction_lose_no_entry_or_return(count):
    events = "conditional-branches,calls:nest"
    branches, calls = count("alarms", "--function", "nest", events=events)
    assert calls == 4_000_000
    assert 4_000_000 <= branches < 4_001_000  # binding the handler's one call takes some


def test_an_ifunc_in_a_library_that_comes_and_goes(count, built):
    events = "instructions,calls:indirect"
    assert count(built / "library.so", "--function", "indirect", events=events) == [2 * 2001, 2]


def test_calls_are_counted_and_an_absent_function_is_not(count):
    assert count("threads", events="calls:spin,calls:absent,calls:nest") == [5, None, 55]
    assert count("threads", "--function", "absent") == [None]


def test_counting_starts_and_stops_at_code(count):
    start_stop = ["--start-at", "begin", "--stop-at", "finish"]
    assert count("windows", *start_stop, "--function", "spin") == [3 * 2001]
    assert count("windows", *start_stop, events="calls") == [3 * 2]
    assert count("windows", "-D", 600_000) == [0]


def test_a_start_carries_over_into_a_second_process(count, tallyho, built):
    options = ["--exact", "-e", "calls:spin", "--start-at", "begin", "--stop-at", "finish"]
    for words, calls in (["growing"], 2), (["growing", "open"], 3):
        assert tallyho.stat(*options, built / "program", *words)[0]["value"] == calls


def test_signals_at_any_instruction_lose_no_start_or_stop(count):
    start_stop = ["--start-at", "nest", "--stop-at", "setitimer"]
    assert count("alarms", *start_stop, events="calls:nest,calls:setitimer") == [4_000_000, 0]


def test_only_matching_children_are_counted(count, tallyho, built):
    script = f"{built}/program windows; ./other windows"
    (tallyho.folder / "other").symlink_to(built / "program")
    rows = tallyho.stat("--exact", "-e", "calls:spin", "--children", "oth*", "sh", "-c", script)
    assert rows[0]["value"] == 6


@pytest.mark.usefixtures("count")
def test_an_exact_profile_holds_only_the_function(tallyho, built):
    tallyho("record", "--exact", "--function", "nest", "--", built / "program", "threads")
    event = json.loads(tallyho("report", "--format", "json").stdout)["events"][0]
    assert event["period"] == 5 * 63
    assert [function["name"] for function in event["functions"]] == ["nest"]
    assert "only what the triggers chose" in tallyho("report").stdout


@pytest.mark.usefixtures("count")
def test_an_exact_profile_obeys_the_delay_and_the_control_pipe(tallyho, built):
    def period(*options):
        tallyho("record", "--exact", "--function", "nest", *options)
        return json.loads(tallyho("report", "--format", "json").stdout)["events"][0]["period"]

    for name in "control", "ack":
        os.mkfifo(tallyho.folder / name)
    work = f"{built}/program threads"
    script = f"""ask() {{ echo $1 >control; read answer <ack; }}
        {work}; ask enable; {work}; ask disable; {work}; ask enable; {work}"""
    assert period("-D", -1, "--control", "fifo:control,ack", "sh", "-c", script) == 2 * 5 * 63
    assert period("-D", 600_000, "sh", "-c", work) == 0
