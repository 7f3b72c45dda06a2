#include "translator/runtime/arena.h"

#include "translator/runtime/system.h"

#include <sys/mman.h>
#include <sys/prctl.h>

struct arena *arena;
int arena_segment;

void (*instead_of_stopping)(const char *reason);

bool arena_attach(int segment)
{
    long start = SYSTEM(shmat, segment);
    if (is_failure(start))
        return false;
    arena = (struct arena *)start;
    if (arena->version != ARENA_VERSION) {
        report_failure("is of another version than tallyho, so a program ran uncounted");
        arena = NULL;
        return false;
    }
    arena_segment = segment;
    size_t size = (size_t)arena->slab_count * SLAB_SIZE;
    SYSTEM(madvise, arena, size, MADV_DONTDUMP);
    return true;
}

uint32_t report_failure(const char *reason)
{
    char name[16] = "a program";
    SYSTEM(prctl, PR_GET_NAME, name);
    for (int i = 0; i < MAX_FAILURES; i++) {
        uint32_t report = 1U << i;
        if (!(atomic_fetch_or(&arena->failures, report) & report)) {
            format_text(arena->failure[i], MAX_FAILURE_SIZE, "%s %s", name, reason);
            return report;
        }
    }
    arena->failures |= 1U << MAX_FAILURES;
    return 0;
}

void withdraw_failure(uint32_t report)
{
    arena->failures &= ~report;
}

void stop_program(const char *reason)
{
    if (instead_of_stopping)
        TAKE(instead_of_stopping)(reason);
    char text[MAX_FAILURE_SIZE];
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
