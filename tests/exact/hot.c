/* Loops that run long enough to become traces, and then stray from their usual way. */
#include "cases.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

#define APART __attribute__((noipa))

enum {
    ROUNDS = 200000,
    SELDOM = 10007
};

static uint8_t *page;
static volatile int faults;

static void unprotect(int number, siginfo_t *info, void *context)
{
    assert(number == SIGSEGV && info->si_addr == page + PAGE && context);
    mprotect(page + PAGE, PAGE, PROT_READ);
    faults++;
}

static APART int add_byte(int sum, int round)
{
    return round < 0 ? 0 : sum + page[(round % SELDOM == 0) * PAGE];
}

static void faults_deep_in_a_trace(void)
{
    page = memset(map_pages(2, PROT_READ | PROT_WRITE), 1, 2 * PAGE);
    handle(SIGSEGV, unprotect, 0);
    int sum = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        if (round % SELDOM == 1)
            mprotect(page + PAGE, PAGE, PROT_NONE);
        sum = add_byte(sum, round);
    }
    assert(sum == ROUNDS && faults == ROUNDS / SELDOM);
}

/* The loop is unrolled, and the fault comes in each of its copies in turn. */
static void faults_in_an_unrolled_loop(void)
{
    page = memset(map_pages(2, PROT_READ | PROT_WRITE), 1, 2 * PAGE);
    handle(SIGSEGV, unprotect, 0);
    for (int first = 0; first < 100; first++) {
        mprotect(page + PAGE, PAGE, PROT_NONE);
        int sum = 0;
        for (volatile uint8_t *byte = page + first; byte < page + 2 * PAGE; byte++)
            sum += *byte;
        assert(sum == 2 * PAGE - first && faults == first + 1);
    }
}

/* Returns its argument, by returning that many two-byte instructions sooner, with the carry set. */
__asm__(
    "skipper: lea (%rdi, %rdi), %rax; sub %rax, (%rsp); addq $2, (%rsp); mov $0, %eax; stc; ret\n"
    "skips: call skipper; inc %eax; jnc 1f; ret\n"
    "1: ud2");

static void returns_elsewhere(void)
{
    extern int skips(long instructions);
    for (int round = 1; round <= ROUNDS; round++)
        assert(skips(round % SELDOM == 0) == (round % SELDOM == 0));
}

static APART int one(void)
{
    return 1;
}

static APART int two(void)
{
    return 2;
}

static int (*pointer)(void) = one;

static void pointer_changes(void)
{
    for (int result = 1; result <= 2; result++, pointer = two)
        for (int round = 0; round < ROUNDS; round++)
            assert(pointer() == result);
}

static void write_callee(uint8_t result)
{
    page = page ?: map_pages(1, PROT_NONE);
    pointer = (int (*)(void))page;
    mprotect(page, PAGE, PROT_READ | PROT_WRITE);
    memcpy(page, (uint8_t[]){0xb8, result, 0, 0, 0, 0xc3}, 6); /* mov eax, result; ret */
    mprotect(page, PAGE, PROT_READ | PROT_EXEC);
}

static void callee_is_rewritten(void)
{
    for (uint8_t result = 1; result <= 3; result++) {
        write_callee(result);
        for (int round = 0; round < ROUNDS; round++)
            assert(pointer() == result);
    }
}

enum {
    VERSIONS = 12
};

static atomic_bool is_locked;
static atomic_int calls;
static int version = 1;

static inline __attribute__((always_inline)) void lock(void)
{
    for (;; sched_yield()) {
        __asm__ volatile(".rept 8; pause; .endr"); /* the likeliest place to be preempted */
        if (!atomic_exchange(&is_locked, true))
            return;
    }
}

static void *call_each_version(void *unused)
{
    for (int result = 0; result < VERSIONS; is_locked = false) {
        lock();
        result = pointer();
        assert(result == version);
        calls++;
    }
    return unused;
}

/* On one CPU, the caller is always in the middle of its trace when the callee changes. */
static void callee_is_rewritten_by_another_thread(void)
{
    cpu_set_t cpus = {0};
    CPU_SET(sched_getcpu(), &cpus);
    assert(!sched_setaffinity(0, sizeof cpus, &cpus));
    write_callee(version);
    pthread_t caller;
    assert(!pthread_create(&caller, NULL, call_each_version, NULL));
    while (version < VERSIONS) {
        while (calls < ROUNDS / 4)
            sched_yield();
        lock();
        write_callee(++version);
        calls = 0;
        is_locked = false;
    }
    assert(!pthread_join(caller, NULL));
}

static void *print_and_parse(void *unused)
{
    char text[32];
    for (int round = 0; round < ROUNDS / 4; round++) {
        snprintf(text, sizeof text, "%d", round);
        assert(strtol(text, NULL, 10) == round);
    }
    return unused;
}

static void threads_run_while_one_traces(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert(!pthread_create(&threads[i], NULL, print_and_parse, NULL));
    for (int i = 0; i < 4; i++)
        assert(!pthread_join(threads[i], NULL));
}

MAIN(CASE(threads_run_while_one_traces), CASE(faults_deep_in_a_trace),
     CASE(faults_in_an_unrolled_loop), CASE(returns_elsewhere), CASE(pointer_changes),
     CASE(callee_is_rewritten), CASE(callee_is_rewritten_by_another_thread))
