#pragma once

#include <stddef.h>
#include <stdint.h>

/* A Go function begins by checking its stack. If that must grow, or the goroutine must yield, the
 * function begins again afterwards. Returns the length of the check in `code`, or 0 if there is
 * none. What follows runs once for each call, with the stack as the caller left it. */
size_t go_prologue_length(const uint8_t *code, size_t size);
