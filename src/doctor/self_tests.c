/* A counter that opens may still count wrongly, as some hypervisors' do. Each self-test counts work
 * of a known length, through the same sessions as a user's program. */
#include "base/scope.h"
#include "base/text.h"
#include "doctor/checks.h"
#include "os/arch/known_loop.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <tallyho.h>

enum {
    ATTEMPTS = 5 /* another user of the PMU, or memory reclaim, can spoil one */
};

struct self_test {
    const char *event;
    void (*work)(uint64_t iterations);
    int64_t iterations, events_per_iteration;
    double tolerance; /* as a share of the count */
};

DEFINE_GUARD(guard_session, tly_session *, tly_close)

static bool read_counted(tly_session *session, int64_t *value, struct check_result *result)
{
    tly_count count = {0};
    const char *cause = tly_read(session, &count, 1) < 0 && session
                            ? tly_session_error(session)->message
                            : count.reason;
    if (count.status != TLY_COUNTED) {
        SET_RESULT(result, CHECK_LIMITED, "%s", cause ?: "it opened, but could not be counted");
        return false;
    }
    *value = (int64_t)count.value;
    return true;
}

/* Twice the work, less the work once: the cost of reading drops out. */
static bool measure(const struct self_test *self_test, int64_t *measured,
                    struct check_result *result)
{
    AUTO(guard_session) tly_session *session = tly_open(self_test->event, NULL);
    tly_start(session);
    /* The first two steps take the page faults and slow paths of first use. */
    const int64_t steps[] = {1, 1, self_test->iterations, 2 * self_test->iterations};
    int64_t readings[LENGTH_OF(steps)];
    for (size_t i = 0; i < LENGTH_OF(steps); i++) {
        self_test->work(steps[i]);
        if (!read_counted(session, &readings[i], result))
            return false;
    }
    *measured = (readings[3] - readings[2]) - (readings[2] - readings[1]);
    return true;
}

static void run_self_test(const struct self_test *self_test, struct check_result *result)
{
    int64_t expected = self_test->iterations * self_test->events_per_iteration, measured;
    bool is_right = false;
    for (int attempt = 0; attempt < ATTEMPTS && !is_right; attempt++) {
        if (!measure(self_test, &measured, result))
            return;
        is_right = (double)llabs(measured - expected) <= self_test->tolerance * (double)expected;
    }
    result->expected = expected;
    result->measured = measured;
    SET_RESULT(result, is_right ? CHECK_OK : CHECK_WRONG, "counted %s%s of %s",
               measured < 0 ? "-" : "", text_grouped(llabs(measured)).text,
               text_grouped(expected).text);
    if (!is_right)
        error_hint(&result->words, "don't rely on this event here");
}

static void touch_new_pages(uint64_t count)
{
    size_t page = (size_t)getpagesize(), size = count * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page)
        ((volatile char *)memory)[at] = 1;
    munmap(memory, size);
}

static volatile uint64_t watched;

static void write_watched(uint64_t count)
{
    while (count--)
        watched = count;
}

static void test_page_faults(struct check_result *result)
{
    run_self_test(&(struct self_test){"page-faults:u", touch_new_pages, 200, 1, 0}, result);
}

static void test_breakpoints(struct check_result *result)
{
    run_self_test(&(struct self_test){FORMATTED("mem:0x%" PRIxPTR "/8:w:u", (uintptr_t)&watched),
                                      write_watched, 100, 1, 0},
                  result);
}

/* Each interrupt adds an instruction and a branch on many CPUs. */
#define HARDWARE_TOLERANCE 0.01

static void test_instructions(struct check_result *result)
{
    run_self_test(&(struct self_test){"instructions:u", known_loop, 5000000,
                                      KNOWN_LOOP_INSTRUCTIONS, HARDWARE_TOLERANCE},
                  result);
}

static void test_branches(struct check_result *result)
{
    run_self_test(&(struct self_test){"branches:u", known_loop, 5000000, 1, HARDWARE_TOLERANCE},
                  result);
}

const struct check self_test_checks[] = {
    {"page-faults", test_page_faults, "page-faults:u"},
    {"breakpoint hits", test_breakpoints, "mem:0x10000/8:w:u"},
    {"instructions", test_instructions, "instructions:u"},
    {"branches", test_branches, "branches:u"},
    {0},
};
