/* Suspends a great many coroutines, and then lets each do its work. */
#include <ucontext.h>

enum {
    COUNT = 50000
};

static ucontext_t scheduler, contexts[COUNT];
static char stacks[COUNT][1024];
static volatile int sink;

__attribute__((noipa)) void work(void)
{
    sink++;
}

static void body(int number)
{
    swapcontext(&contexts[number], &scheduler);
    work();
    sink++;
}

int main(void)
{
    for (int i = 0; i < COUNT; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        contexts[i].uc_link = &scheduler;
        makecontext(&contexts[i], (void (*)(void))body, 1, i);
        swapcontext(&scheduler, &contexts[i]);
    }
    for (int i = 0; i < COUNT; i++)
        swapcontext(&scheduler, &contexts[i]);
    return 0;
}
