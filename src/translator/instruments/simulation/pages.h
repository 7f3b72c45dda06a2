/* Which of its pages a process has touched, and so what its page faults cost, in ticks. */
#pragma once

#include "translator/instruments/simulation/caches.h"

enum {
    ARGUMENT_BYTES = 2 << 20 /* the most that usually lies above a program's first stack pointer */
};

void pages_start(void);
/* exec has already touched their pages, so the size of the environment costs no fault. */
void pages_note_arguments(uint64_t stack_pointer);
void pages_note_mapping(uint64_t start, uint64_t end, bool is_file);
/* Each page has to be copied before it is written again. */
void pages_note_fork(bool is_child);
/* For a call that has succeeded. Returns the cost of the pages that it has populated. */
uint64_t pages_note_call(const struct model *model, struct caches *caches, long number,
                         const long arguments[6], uint64_t result);
/* 0 if the process has touched the page in that way before. */
uint64_t pages_touch_cost(const struct model *model, uint64_t address, bool writes);
