/* Prints the nanoseconds of CPU time that unwinding one warm stack takes, and its depth. The stack
 * is a real sample of this program, beneath libc's qsort and a recursion. */
#include "object/object.h"
#include "os/arch/machine.h"
#include "os/clock.h"
#include "os/proc/memory.h"
#include "sample/attribute.h"
#include "unwind/unwind.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    DEPTH = 20,
    ROUNDS = 200000
};

static struct spaces spaces;
static struct sampler sampler;
static struct sample deepest;
static uint64_t record[RECORD_SIZE_LIMIT / sizeof(uint64_t) + 1];

static int add_mapping(const struct memory_mapping *found, void *unused)
{
    (void)unused;
    struct object *object;
    if (!found->is_executable || object_open(&object, found->path, NULL, NULL, NULL) < 0)
        return 0;
    struct module *module = spaces_module(&spaces, found->path, (struct build_id){0});
    if (!module)
        return -ENOMEM;
    module->object = object;
    return spaces_map(&spaces, 0,
                      (struct mapping){found->start, found->end, found->offset, module});
}

static const struct mapping *locate(void *unused, uint64_t address)
{
    (void)unused;
    return space_find(spaces_of(&spaces, 0), address);
}

static int fault_and_compare(const void *a, const void *b)
{
    char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sampler_switch(&sampler, true, NULL);
    *(volatile char *)page = 1;
    sampler_switch(&sampler, false, NULL);
    return ORDER_OF(a, b);
}

__attribute__((noinline)) static void descend(int depth)
{
    int pair[2] = {0};
    if (depth)
        descend(depth - 1);
    else
        qsort(pair, 2, sizeof *pair, fault_and_compare);
    __asm__ volatile("" : : "r"(pair) : "memory");
}

static int keep(void *attr, const struct drained_record *drained)
{
    if (drained->sample)
        sample_decode(attr, record_body(memcpy(record, drained->record, drained->record->size)),
                      &deepest);
    return 0;
}

static int take_sample(tly_error *error)
{
    struct sampled_event event = {"page-faults", attribute_of_dummy()};
    event.attr.config = PERF_COUNT_SW_PAGE_FAULTS;
    event.attr.sample_period = 1;
    event.attr.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.attr.sample_regs_user = unwind_register_mask(THIS_ELF_MACHINE);
    event.attr.sample_stack_user = 16384;
    TRY(sampler_init(&sampler, &(struct sampler_options){64, .is_per_thread = true}, error));
    TRY(sampler_add_event(&sampler, &event, error));
    TRY(sampler_add_thread(&sampler, gettid(), error));
    descend(DEPTH);
    return sampler_drain(&sampler,
                         &(struct sampler_visitor){keep, .context = &sampler.events.items->attr});
}

int main(void)
{
    tly_error error = {0};
    if (take_sample(&error) < 0 || memory_list_mappings(getpid(), add_mapping, NULL) < 0) {
        fprintf(stderr, "cannot sample: %s\n", error.message);
        return 1;
    }
    static struct unwinder unwinder = {THIS_ELF_MACHINE};
    uint64_t frames[128], start = 0;
    struct unwind_result result;
    for (int round = 0; round <= ROUNDS; round++) {
        result = unwind_sample(&unwinder, &deepest, locate, NULL, frames, LENGTH_OF(frames));
        start = start ?: clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    }
    printf("%.0f %zu\n", (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start) / ROUNDS,
           result.count);
    return result.end != UNWIND_WHOLE || result.count < DEPTH;
}
