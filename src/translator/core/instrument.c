#include "translator/core/instrument.h"

#include "base/array.h"
#include "translator/runtime/arena.h"

enum {
    MAX_INSTRUMENTS = 32
};

struct active_instruments instruments = {(const struct instrument *const[]){NULL},
                                         .are_plain = true};

static bool is_listed(const struct instrument *const *list, const struct instrument *instrument)
{
    while (*list && *list != instrument)
        list++;
    return *list;
}

static bool takes_part_in_translating(const struct instrument *instrument)
{
    return instrument->begins_block || instrument->begins_trace || instrument->watches_edge ||
           instrument->numbered || instrument->block || instrument->access ||
           instrument->instruction || instrument->count || instrument->branch ||
           instrument->version || instrument->stack_switched;
}

static bool start(const struct instrument *instrument)
{
    if (!instrument->start())
        return false;
    instruments.are_plain &= instrument->is_plain || !takes_part_in_translating(instrument);
    instruments.forbid_traces |= instrument->forbids_traces;
    instruments.need_paths |= instrument->needs_paths;
    instruments.need_prologue |= instrument->needs_prologue;
    instruments.have_versions |= instrument->version != NULL;
    instruments.split_blocks |= instrument->begins_block != NULL;
    instruments.watch_instructions |= instrument->instruction != NULL;
    instruments.watch_accesses |= instrument->access != NULL;
    instruments.watch_stacks |= instrument->stack_switched != NULL;
    emulates_counter_reads |= instrument->read_counter != NULL;
    return true;
}

void instruments_start(const char *first_argument, struct arena_task *caller)
{
    static const struct instrument *list[MAX_INSTRUMENTS + 1];
    instruments.first_argument = first_argument;
    instruments.caller = caller;
    instruments.wanted_amounts = arena->wanted_amounts;
    thread_current()->instruments = instruments.list = list;
    size_t count = 0;
    for (const struct instrument *const *each = all_instruments; *each; each++)
        if (start(*each))
            list[count++] = *each;
}

/* Threads in earlier caches go on using the earlier list. */
void instrument_start_late(const struct instrument *instrument)
{
    if (is_listed(instruments.list, instrument) || !start(instrument))
        return;
    const struct instrument **list = calloc(MAX_INSTRUMENTS + 1, sizeof(void *)), **end = list;
    for (const struct instrument *const *each = all_instruments; *each; each++)
        if (*each == instrument || is_listed(instruments.list, *each))
            *end++ = *each;
    instruments.list = list;
}

void instruments_meet(struct thread *thread, const struct instrument *const *former)
{
    INSTRUMENTS_WITH (thread_started)
        if (!is_listed(former, instrument))
            instrument->thread_started(thread, ORIGIN_THREAD);
}

enum version instruments_version(const struct thread *thread)
{
    enum version version = VERSION_COUNTED;
    INSTRUMENTS_WITH (version) {
        enum version chosen = instrument->version(thread);
        version = MAX(version, chosen);
    }
    return version;
}

bool instruments_watch_edge(const struct translation *translation, uint64_t target)
{
    INSTRUMENTS_WITH (watches_edge)
        if (instrument->watches_edge(translation, target))
            return true;
    return false;
}
