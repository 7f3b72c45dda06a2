"""--function and calls: where stacks are switched or moved. Fresh pages are the known workload."""

import os
import subprocess

import pytest
from harness import need
from test_triggers import build, user  # noqa: F401

COROUTINES = r"""
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#define IS(name) !strcmp(scenario, name)
static const char *scenario;
static ucontext_t outer, inner[2];
static sigjmp_buf outside, inside;
static int current;
static void *builtin[5], *saved[2];
static void spin(void) { for (volatile long i = 0; i < 50000000; i++) continue; }
#ifdef __x86_64__
void by_hand(void **from, void *to);
asm("by_hand: push %rbp; push %rbx; mov %rsp, (%rdi); mov %rsi, %rsp; pop %rbx; pop %rbp; ret");
#else
void by_hand(void **from, void *to) { exit(77); }
#endif
static void handle(int number) { touch(100); spin(); if (IS("escapes")) siglongjmp(outside, 1); }
static void jump(void) { __builtin_longjmp(builtin, 1); }
void work(void) {
    touch(200);
    if (IS("swaps") || IS("migrates") || IS("links")) swapcontext(&inner[current], &outer);
    if (IS("waits")) swapcontext(&outer, &inner[0]);
    if (IS("jumps") && !sigsetjmp(inside, 0)) siglongjmp(outside, 1);
    if (IS("sets")) setcontext(&outer);
    if (IS("handles") || IS("escapes")) raise(SIGUSR1);
    if (IS("builtin")) jump();
    if (IS("hand")) by_hand(&saved[0], saved[1]);
    touch(200);
}
static void other(void) { touch(3000); spin(); }
static void run(void) {
    if (IS("waits")) other(); else work();
    if (IS("jumps")) siglongjmp(outside, 1);
}
static void run_by_hand(void) { work(); by_hand(&saved[0], saved[1]); }
static void *resume(void *none) { swapcontext(&outer, &inner[current]); return none; }
static char *stack(void) { return memset(malloc(65536), 1, 65536); }
int main(int count, char **words) {
    scenario = words[1];
    sigaltstack(&(stack_t){stack(), 0, 65536}, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, 0);
    for (int i = 0; i < 2; i++) {
        getcontext(&inner[i]);
        inner[i].uc_stack = (stack_t){stack(), 0, 65536};
        inner[i].uc_link = &outer;
        makecontext(&inner[i], run, 0);
    }
    pthread_t thread;
    volatile int round = 0;
    if (IS("swaps")) for (; round < 4; round++) { current = round % 2; resume(0); other(); }
    else if (IS("links")) { resume(0); other(); inner[1].uc_link = &inner[0];
                            makecontext(&inner[1], other, 0); swapcontext(&outer, &inner[1]); }
    else if (IS("migrates")) { resume(0); other(); pthread_create(&thread, 0, resume, 0);
                               pthread_join(thread, 0); }
    else if (IS("jumps")) { if (!sigsetjmp(outside, 0)) resume(0);
                            if (!round++) { other(); siglongjmp(inside, 1); } }
    else if (IS("sets")) { getcontext(&outer); if (!round++) work(); }
    else if (IS("builtin")) { if (!__builtin_setjmp(builtin)) work(); }
    else if (IS("hand")) { void **top = (void **)(stack() + 65536) - 4; top[2] = run_by_hand;
                           by_hand(&saved[1], top); other(); by_hand(&saved[1], saved[0]); }
    else if (!sigsetjmp(outside, 1)) work();
    other();
}
"""
GOROUTINES = """
package main
import ("os"; "runtime"; "sync"; "syscall"; "time")
func touch(pages int) {
    size := os.Getpagesize()
    memory, _ := syscall.Mmap(-1, 0, pages*size, 3, syscall.MAP_PRIVATE|syscall.MAP_ANON)
    syscall.Madvise(memory, syscall.MADV_NOHUGEPAGE)
    for i := 0; i < pages; i++ { memory[i*size] = 1 }
    syscall.Munmap(memory)
}
//go:noinline
func nest(depth int) int {
    var room [40]int
    room[depth%40] = depth
    if depth > 0 { return nest(depth-1) + room[depth%7] }
    return 0
}
//go:noinline
func work(scenario string) {
    touch(500)
    nest(100)
    for i := 0; i < 5; i++ { time.Sleep(time.Millisecond); runtime.Gosched(); touch(100) }
    if scenario == "panics" { panic(0) }
    if scenario == "exits" { runtime.Goexit() }
}
func main() {
    var group sync.WaitGroup
    scenario := os.Args[1]
    for i := 0; i < 4; i++ {
        group.Add(2)
        go func() {
            defer group.Done()
            if scenario == "calls" { for i := 0; i < 50; i++ { nest(99) }; return }
            func() { defer func() { recover() }(); work(scenario) }()
            touch(3000)
        }()
        go func() {
            for i := 0; i < 30; i++ {
                if scenario == "calls" { runtime.GC() } else { touch(100); runtime.Gosched() }
            }
            group.Done()
        }()
    }
    group.Wait()
    go touch(3000)
    time.Sleep(20 * time.Millisecond)
}
"""


def faults(tallyho, function, *command):
    return tallyho.stat("-e", "page-faults", "--function", function, "--", *command)[0]


@pytest.mark.parametrize("scenario, hundreds", [
    ("swaps", 8), ("links", 4), ("migrates", 4), ("waits", 4), ("jumps", 4), ("sets", 2),
    ("handles", 5), ("escapes", 3)])
def test_a_call_counts_only_while_its_stack_runs(user, folder, scenario, hundreds):  # noqa: F811
    build(folder, "program", COROUTINES, "-pthread")
    row = faults(user, "work", "./program", scenario)
    assert row["status"] == "counted" and row["value"] // 100 == hundreds, row


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the switch is written for x86-64")
@pytest.mark.parametrize("scenario", ["hand", "builtin"])
def test_a_switch_that_cannot_be_followed_leaves_no_value(user, folder, scenario):  # noqa: F811
    build(folder, "program", COROUTINES, "-pthread")
    row = faults(user, "work", "./program", scenario)
    assert row["status"] == "not-counted" and "switch of stacks" in row["reason"], row


@pytest.fixture(scope="module")
def go_program(public_build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    (folder / "main.go").write_text(GOROUTINES)
    subprocess.run([need("go"), "build", "-o", public_build / "goroutines", "main.go"], cwd=folder,
                   check=True)
    return public_build / "goroutines"


@pytest.mark.parametrize("scenario", ["returns", "panics", "exits"])
def test_a_call_goes_where_its_goroutine_does(user, go_program, scenario):  # noqa: F811
    row = faults(user, "main.work", go_program, scenario)
    assert row["status"] == "counted" and 4000 <= row["value"] < 4300, row


def test_a_call_in_go_counts_once_through_growth_and_preemption(user, go_program):  # noqa: F811
    (row,) = user.stat("-e", "calls:main.nest", "--", go_program, "calls")
    assert row["value"] == 4 * 50 * 100


def test_a_count_after_an_attach_says_what_it_left_out(user):  # noqa: F811
    with subprocess.Popen([*user.prefix, "cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as cat:
        os.write(cat.stdin.fileno(), b"x")
        cat.stdout.read(1)
        (row,) = user.stat("-e", "page-faults", "--function", "read", "-p", cat.pid, "--", "true")
    assert "before the attach" in row["reason"]
