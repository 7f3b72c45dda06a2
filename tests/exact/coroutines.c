/* In each case `measured` runs INSIDE branches 21 times, and other code runs OUTSIDE at a time. */
#undef _FORTIFY_SOURCE /* which forbids a longjmp to another stack */
#include "cases.h"

#include <alloca.h>
#include <setjmp.h>

enum {
    ROUNDS = 20,
    INSIDE = 10000,
    OUTSIDE = 1000000,
    STACK_BYTES = 1 << 16
};

static void (*yield)(void);
static volatile size_t sizes[] = {16, 5000, 100000};

static __attribute__((noinline, noipa)) void work(long branches)
{
    __asm__ volatile("1: loop 1b" : "+c"(branches));
}

__attribute__((noinline, noipa)) void measured(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        work(INSIDE);
        yield();
    }
    work(INSIDE);
}

static void coroutine(void)
{
    measured();
    for (;;) {
        work(OUTSIDE);
        yield();
    }
}

static void schedule(void (*resume)(void))
{
    for (int round = 0; round < ROUNDS + 3; round++) {
        resume();
        work(OUTSIDE);
    }
}

/* Above the scheduler's stack, or far below it. */
static char *choose_stack(char *above)
{
    return strcmp(arguments[2], "above") ? malloc(STACK_BYTES) : above;
}

static ucontext_t outer, inner;

static void yield_context(void)
{
    swapcontext(&inner, &outer);
}

static void resume_context(void)
{
    swapcontext(&outer, &inner);
}

static void prepare_context(char *stack)
{
    getcontext(&inner);
    inner.uc_stack = (stack_t){stack, 0, STACK_BYTES};
    makecontext(&inner, coroutine, 0);
}

static void contexts(void)
{
    char above[STACK_BYTES];
    prepare_context(choose_stack(above));
    yield = yield_context;
    schedule(resume_context);
}

__asm__("switch_stack: push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");
void switch_stack(void ***from, void **to);
static void **outer_stack, **inner_stack;

static void yield_by_hand(void)
{
    switch_stack(&inner_stack, outer_stack);
}

static void resume_by_hand(void)
{
    switch_stack(&outer_stack, inner_stack);
}

static void by_hand(void)
{
    _Alignas(16) char above[STACK_BYTES];
    inner_stack = (void **)(choose_stack(above) + STACK_BYTES) - 8;
    inner_stack[6] = coroutine;
    yield = yield_by_hand;
    schedule(resume_by_hand);
}

static jmp_buf outer_place, inner_place;

static void yield_by_longjmp(void)
{
    if (!_setjmp(inner_place))
        _longjmp(outer_place, 1);
}

static void resume_by_longjmp(void)
{
    static int resumed;
    if (_setjmp(outer_place))
        return;
    if (!resumed++)
        setcontext(&inner);
    _longjmp(inner_place, 1);
}

static void longjmps(void)
{
    char above[STACK_BYTES];
    prepare_context(choose_stack(above));
    yield = yield_by_longjmp;
    schedule(resume_by_longjmp);
}

static __attribute__((noinline, noipa)) void use(volatile char *memory)
{
    *memory = 0;
}

static void grow_stack(void)
{
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        char array[sizes[i]];
        use(array);
    }
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        use(alloca(sizes[i]));
}

static void allocas(void)
{
    yield = grow_stack;
    measured();
    grow_stack();
    work(OUTSIDE);
}

MAIN(CASE(contexts), CASE(by_hand), CASE(longjmps), CASE(allocas))
