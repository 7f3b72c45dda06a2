/* In each case, `work` runs one branch for each unit that its caller asks for. */
#include "cases.h"

#include <pthread.h>
#include <setjmp.h>
#include <sys/wait.h>

#define FUNCTION __attribute__((noipa)) void

FUNCTION work(long branches)
{
    __asm__ volatile("1: loop 1b" : "+c"(branches));
}

static sigjmp_buf place;

FUNCTION fall(int depth)
{
    if (!depth)
        siglongjmp(place, 1);
    fall(depth - 1);
    work(1);
}

FUNCTION jumps(void)
{
    for (volatile int i = 0; i < 10; i++)
        if (sigsetjmp(place, 0))
            work(100);
        else
            fall(i);
}

FUNCTION handler(int number, siginfo_t *information, void *context)
{
    (void)information, (void)context;
    work(7);
    if (number == SIGUSR2)
        siglongjmp(place, 1);
}

FUNCTION signals(void)
{
    assert(!sigaltstack(&(stack_t){malloc(1 << 16), 0, 1 << 16}, NULL));
    handle(SIGUSR1, handler, 0);
    handle(SIGUSR2, handler, SA_ONSTACK);
    for (volatile int i = 0; i < 10; i++) {
        if (!sigsetjmp(place, 1))
            raise(i % 2 ? SIGUSR1 : SIGUSR2);
        work(100);
    }
}

__attribute__((noipa)) void *worker(void *unused)
{
    work(50);
    return unused;
}

FUNCTION threads(void)
{
    pthread_t started[3];
    for (int i = 0; i < 3; i++)
        assert(!pthread_create(&started[i], NULL, worker, NULL));
    for (int i = 0; i < 3; i++)
        pthread_join(started[i], NULL);
    work(100);
}

FUNCTION replaced(void)
{
    work(30);
}

FUNCTION child(void)
{
    work(20);
    execl(arguments[0], arguments[0], "replaced", NULL);
}

FUNCTION processes(void)
{
    work(100);
    if (!fork())
        child();
    if (!vfork())
        child();
    while (wait(NULL) > 0)
        continue;
    work(100);
}

FUNCTION phase(void)
{
    work(40);
}

FUNCTION begin(void)
{
}

FUNCTION end(void)
{
}

FUNCTION phases(void)
{
    for (int i = 0; i < 3; i++) {
        work(1000);
        begin();
        phase();
        work(5);
        end();
    }
    phase();
}

MAIN(CASE(jumps), CASE(signals), CASE(threads), CASE(processes), CASE(replaced), CASE(phases))
