#include "translator/runtime/arena.h"

#include "translator/runtime/system.h"

#include <sys/mman.h>
#include <sys/prctl.h>

struct arena *arena;
int arena_segment;

bool arena_attach(int segment)
{
    long start = SYSTEM(shmat, segment);
    if (is_failure(start) || ((struct arena *)start)->version != ARENA_VERSION)
        return false;
    arena = (struct arena *)start;
    arena_segment = segment;
    SYSTEM(madvise, arena, (size_t)arena->slab_count * SLAB_SIZE, MADV_DONTDUMP);
    return true;
}

void report_failure(const char *reason)
{
    char name[16] = "";
    SYSTEM(prctl, PR_GET_NAME, name);
    if (!arena->failures++)
        format_text(arena->failure, sizeof arena->failure, "%s %s", name, reason);
}

void withdraw_failure(void)
{
    arena->failures--;
}

void stop_program(const char *reason)
{
    char text[sizeof arena->failure];
    format_text(text, sizeof text, "was stopped, because %s", reason);
    report_failure(text);
    for (;;)
        SYSTEM(exit_group, EXIT_ENGINE_FAILURE);
}

void *checked_memory(void *memory)
{
    if (!memory)
        stop_program("the translator ran out of memory or of address space (ulimit -v)");
    return memory;
}
