/* Each case does an amount of work that one source of variation decides. */
#include "cases.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <time.h>

static void work(unsigned long amount)
{
    free(malloc(1)); /* this calls getrandom too, which is not to be blamed */
    for (volatile unsigned long left = amount % 100003; left; left--)
        continue;
}

static void uses_getrandom(void)
{
    unsigned long amount;
    assert(getrandom(&amount, sizeof amount, 0) > 0);
    work(amount);
}

static void uses_urandom(void)
{
    unsigned long amount;
    assert(read(open("/dev/urandom", O_RDONLY), &amount, sizeof amount) > 0);
    work(amount);
}

static void uses_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    work(now.tv_nsec);
}

static void uses_timer(void)
{
    struct itimerspec times = {.it_value = {1}};
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    assert(!timerfd_settime(fd, 0, &times, NULL) && !timerfd_gettime(fd, &times));
    work(times.it_value.tv_nsec);
}

/* The pieces differ for certain, as they only might in a real pipeline. */
static void uses_pipe(void)
{
    static char bytes[PAGE];
    int ends[2];
    assert(!pipe(ends) && write(ends[1], bytes, 1 + getpid() % (PAGE - 1)) > 0);
    work(read(ends[0], bytes, PAGE));
}

static void uses_unknown(void)
{
    work(getpid());
}

MAIN(CASE(uses_getrandom), CASE(uses_urandom), CASE(uses_clock), CASE(uses_pipe), CASE(uses_timer),
     CASE(uses_unknown))
