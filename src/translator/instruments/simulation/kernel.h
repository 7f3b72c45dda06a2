/* What the kernel's work costs a program, in ticks: system calls, and first touches of pages. */
#pragma once

#include "exact/model.h"

#include <stdbool.h>

enum {
    ARGUMENT_BYTES = 2 << 20 /* the most that usually lies above a program's first stack pointer */
};

void kernel_model_start(void);
/* exec has already touched their pages, so the size of the environment costs no fault. */
void kernel_note_arguments(uint64_t stack_pointer);
uint64_t kernel_call_cost(const struct model *model, long number, const long arguments[6],
                          long result);
/* 0 if the process has touched the page before. */
uint64_t kernel_touch_cost(const struct model *model, uint64_t address, bool is_store);
/* The range's pages are new again. */
void kernel_forget_pages(uint64_t start, uint64_t end);
