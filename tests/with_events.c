/* with_events COMMAND...: runs a test, or skips it where this user has no perf events at all. It
 * asks the kernel itself, so that no fault in the product can make tests skip. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    EXIT_SKIPPED = 77
};

int main(int argc, char **argv)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .exclude_kernel = 1, .exclude_hv = 1};
    if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC) < 0) {
        perror("skipped: perf_event_open");
        return EXIT_SKIPPED;
    }
    if (argc > 1)
        execvp(argv[1], argv + 1);
    perror("cannot run the test");
    return 1;
}
