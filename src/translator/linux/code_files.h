/* The files that code was mapped from. A private mapping shows what is later written to its file.
 * If the process itself opens one for writing, its code is checked from then on. A write by anyone
 * else shows only afterwards, in the file's time, and voids the counts. */
#pragma once

#include <stdint.h>

/* These two need the lock. */
void code_files_add(int fd, uint64_t start, uint64_t end);
void code_files_remove(uint64_t start, uint64_t end);

/* Takes the result of a call that opens a file, and returns it. */
long code_files_opened(long fd, long flags);
/* For when the process is about to lose all its code. */
void code_files_check(void);
