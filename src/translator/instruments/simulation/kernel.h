/* What the kernel's work costs a program, in ticks: system calls, and first touches of pages. */
#pragma once

#include "exact/model.h"

#include <stdbool.h>

void kernel_model_start(void);
uint64_t kernel_call_cost(const struct model *model, long number, const long arguments[6],
                          long result);
/* 0 if the process has touched the page before. */
uint64_t kernel_touch_cost(const struct model *model, uint64_t address, bool is_store);
/* The range's pages are new again. */
void kernel_forget_pages(uint64_t start, uint64_t end);
