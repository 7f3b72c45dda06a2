/* What the kernel's work costs a program, in ticks: system calls, and first touches of pages. */
#pragma once

#include "translator/instruments/simulation/caches.h"

enum {
    ARGUMENT_BYTES = 2 << 20 /* the most that usually lies above a program's first stack pointer */
};

void kernel_model_start(void);
/* exec has already touched their pages, so the size of the environment costs no fault. */
void kernel_note_arguments(uint64_t stack_pointer);
uint64_t kernel_call_cost(const struct model *model, struct caches *caches, long number,
                          const long arguments[6], long result);
/* 0 if the process has touched the page in that way before. */
uint64_t kernel_touch_cost(const struct model *model, uint64_t address, bool writes);
void kernel_note_mapping(uint64_t start, uint64_t end, bool is_file);
/* Each page has to be copied before it is written again. */
void kernel_note_fork(bool is_child);
/* The range's pages are new again. */
void kernel_forget_pages(uint64_t start, uint64_t end);
