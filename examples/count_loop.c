/* Counts a loop, reading as it goes.
 *
 *     cc count_loop.c $(pkg-config --cflags --libs tallyho) && ./a.out */
#include <inttypes.h>
#include <tallyho.h>

int main(void)
{
    tly_session *session = tly_open("task-clock,instructions,page-faults", NULL);
    tly_start(session);

    volatile uint64_t sum = 0;
    for (int round = 1; round <= 3; round++) {
        for (uint64_t i = 0; i < 1000000; i++)
            sum = sum + i;
        tly_count time;
        tly_read(session, &time, 1);
        if (time.status == TLY_COUNTED)
            printf("after round %d: %" PRIu64 " ns\n", round, time.value);
    }

    tly_stop(session);
    /* A session keeps its first error, so one check at the end is enough. */
    int status = tly_print(session, stdout) < 0;
    tly_close(session);
    return status;
}
