#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Raises the soft limit on open files to the hard one. Only the command calls it, because higher
 * descriptors would break a program that uses select(). */
void limits_raise_files(void);
/* In a child, before its exec. */
void limits_restore(void);

/* Whether the limit on address space leaves room for that many more bytes. */
bool limits_allow_memory(size_t size);
