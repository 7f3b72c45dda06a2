#include "translator/core/instrument.h"

#include "base/array.h"

struct active_instruments instruments;

void instruments_start(const char *first_argument)
{
    instruments.first_argument = first_argument;
    size_t count = 0;
    for (const struct instrument *const *each = all_instruments; *each; each++) {
        const struct instrument *instrument = *each;
        if (!instrument->start())
            continue;
        instruments.list[count++] = instrument;
        instruments.forbid_traces |= instrument->forbids_traces;
        instruments.need_paths |= instrument->needs_paths;
        instruments.need_prologue |= instrument->needs_prologue;
        instruments.have_versions |= instrument->version != NULL;
        instruments.split_blocks |= instrument->begins_block != NULL;
        instruments.watch_instructions |= instrument->instruction != NULL;
        instruments.watch_accesses |= instrument->access != NULL;
        instruments.watch_stacks |= instrument->stack_switched != NULL;
    }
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
