/* Names made safe once, for output that repeats them a million times. */
#pragma once

/* A copy of the name as text_write_printable writes it, which the caller frees. NULL if memory ran
 * out. */
char *printable_copy(const char *name);
