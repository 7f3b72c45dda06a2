/* The perf_event_attr that a program gives the virtual PMU. The input is the program's memory, and
 * its last byte chooses the counts that are offered. */
#include "fuzz/fuzz.h"

#include "base/engine_event.h"
#include "translator/instruments/pmu/attribute.h"

static struct arena own_arena;
struct arena *arena = &own_arena;

static uint8_t *memory;
static size_t memory_size;
static struct perf_event_attr attr;

static bool lies_in(const void *place, size_t size, const void *whole, size_t whole_size)
{
    size_t offset = (uintptr_t)place - (uintptr_t)whole;
    return offset <= whole_size && size <= whole_size - offset;
}

/* The program's side of a copy is the one that starts in its memory, or just after it. */
int copy_checked(void *to, const void *from, size_t size)
{
    const void *programs = lies_in(to, 0, memory, memory_size) ? to : from;
    if (!lies_in(programs, size, memory, memory_size))
        return -EFAULT;
    memcpy(to, from, size);
    return 0;
}

static void check_accepted(struct event_code code)
{
    REQUIRE(code.added && !(code.added & code.subtracted));
    REQUIRE(!(event_code_counts(code) & ~arena->pmu.offered_counts));
    REQUIRE(!(event_code_counts(code) & AMOUNT_BITS(FIRST_CALLS, LAST_CALLS)));
    REQUIRE(!attr.exclude_user || event_code_counts(code) == AMOUNT_BIT(KERNEL_CYCLES));
    REQUIRE(!attr.exclude_kernel || !(event_code_counts(code) & AMOUNT_BIT(KERNEL_CYCLES)));
    /* A count that can fall has no overflows, and the distance to one is signed. */
    REQUIRE(!attr.sample_period || (!code.subtracted && attr.sample_period <= INT64_MAX));
    REQUIRE(!(attr.sample_type & PERF_SAMPLE_STACK_USER) || attr.sample_stack_user % 8 == 0);
    REQUIRE(!(attr.sample_type & PERF_SAMPLE_CALLCHAIN) ||
            attr.sample_max_stack <= PERF_MAX_STACK_DEPTH);
    REQUIRE(!clock_getres(attribute_clock(&attr), NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    arena->pmu.offered_counts = fuzz_choice(&input) % 2 ? AMOUNT_BIT(FIRST_CALLS) - 1 : UINT64_MAX;
    AUTO_FREE char *copy = fuzz_text(input);
    memory = (uint8_t *)copy;
    memory_size = cursor_left(&input);
    int status = attribute_read(&attr, (struct perf_event_attr *)copy);
    REQUIRE(!status || status == -EFAULT || status == -E2BIG);
    if (status || !(event_code_is_hardware(attr.type) || attribute_adopt_clock(&attr)))
        return 0;
    REQUIRE(attr.size <= MIN(memory_size, PAGE_BYTES));
    struct event_code code;
    status = attribute_check(&attr, &code);
    REQUIRE(!status || status == -EINVAL || status == -ENOENT || status == -EOPNOTSUPP ||
            status == -EOVERFLOW);
    if (!status)
        check_accepted(code);
    return 0;
}
