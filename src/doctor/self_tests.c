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
    void (*work)(uint64_t turns);
    int64_t turns, events_per_turn;
    double tolerance; /* as a share of the count */
};

DEFINE_GUARD(guard_session, tly_session *, tly_close)

static bool read_counted(tly_session *session, int64_t *value, struct verdict *verdict)
{
    tly_count count = {0};
    const char *cause = tly_read(session, &count, 1) < 0 && session
                            ? tly_session_error(session)->message
                            : count.reason;
    if (count.status != TLY_COUNTED) {
        VERDICT(verdict, CHECK_LIMITED, "%s", cause ?: "it opened, but could not be counted");
        return false;
    }
    *value = (int64_t)count.value;
    return true;
}

/* Twice the work, less the work once: the cost of reading drops out. */
static bool measure(const struct self_test *self_test, int64_t *measured, struct verdict *verdict)
{
    AUTO(guard_session) tly_session *session = tly_open(self_test->event, NULL);
    tly_start(session);
    /* The first two steps take the page faults and slow paths of first use. */
    const int64_t steps[] = {1, 1, self_test->turns, 2 * self_test->turns};
    int64_t readings[LENGTH_OF(steps)];
    for (size_t i = 0; i < LENGTH_OF(steps); i++) {
        self_test->work(steps[i]);
        if (!read_counted(session, &readings[i], verdict))
            return false;
    }
    *measured = (readings[3] - readings[2]) - (readings[2] - readings[1]);
    return true;
}

static void prove(const struct self_test *self_test, struct verdict *verdict)
{
    if (!check_event_opens(self_test->event, verdict))
        return;
    int64_t expected = self_test->turns * self_test->events_per_turn, measured;
    bool is_right = false;
    for (int attempt = 0; attempt < ATTEMPTS && !is_right; attempt++) {
        if (!measure(self_test, &measured, verdict))
            return;
        is_right = (double)llabs(measured - expected) <= self_test->tolerance * (double)expected;
    }
    *verdict = (struct verdict){.expected = expected, .measured = measured};
    VERDICT(verdict, is_right ? CHECK_OK : CHECK_WRONG, "counted %s%s of %s",
            measured < 0 ? "-" : "", text_grouped(llabs(measured)).text,
            text_grouped(expected).text);
    if (!is_right)
        error_hint(&verdict->words, "don't rely on this event here");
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

static void prove_page_faults(struct verdict *verdict)
{
    prove(&(struct self_test){"page-faults:u", touch_new_pages, 200, 1, 0}, verdict);
}

static void prove_breakpoints(struct verdict *verdict)
{
    char event[64];
    snprintf(event, sizeof event, "mem:0x%" PRIxPTR "/8:w:u", (uintptr_t)&watched);
    prove(&(struct self_test){event, write_watched, 100, 1, 0}, verdict);
}

/* Each interrupt adds an instruction and a branch on many CPUs. */
#define HARDWARE_TOLERANCE 0.01

static void prove_instructions(struct verdict *verdict)
{
    prove(&(struct self_test){"instructions:u", known_loop, 5000000, KNOWN_LOOP_INSTRUCTIONS,
                              HARDWARE_TOLERANCE},
          verdict);
}

static void prove_branches(struct verdict *verdict)
{
    prove(&(struct self_test){"branches:u", known_loop, 5000000, 1, HARDWARE_TOLERANCE}, verdict);
}

const struct check self_test_checks[] = {
    {"page-faults", prove_page_faults},
    {"breakpoint hits", prove_breakpoints},
    {"instructions", prove_instructions},
    {"branches", prove_branches},
    {0},
};
