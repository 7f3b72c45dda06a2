/* Command lines as /proc gives them: words that each end with a NUL, though the last need not. */
#pragma once

#include <stddef.h>

/* Puts stars in place of what looks like a password or a token; see docs/security.md. The buffer
 * needs room for one byte past `size`. Returns the new size, which is no greater. */
size_t command_line_hide_secrets(char *words, size_t size);

/* The same, and then makes them one string with spaces between. Returns its length. */
size_t command_line_join(char *words, size_t size);
