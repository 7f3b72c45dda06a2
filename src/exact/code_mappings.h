/* Tracks the files that the command has mapped as code. It tells the translators where each file's
 * functions are, and gives each mapping a number for use in their calling-context trees. */
#pragma once

#include "exact/calls.h"

/* Starts answering the translators. */
int code_mappings_open(struct exact_engine *engine, tly_error *error);
void code_mappings_close(struct exact_engine *engine);
/* The result lasts until the command maps another file. */
struct exact_place code_mappings_place(const struct exact_engine *engine, uint64_t location);
