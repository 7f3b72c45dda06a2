#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Raises the soft limit on open files to the hard one. False if it was there already. For tools:
 * a program that uses select() would not thank a library for it. */
bool limits_raise_files(void);
/* In a child, before its exec. */
void limits_restore(void);

/* Whether the limit on address space leaves room for that many more bytes. */
bool limits_allow_memory(size_t size);
