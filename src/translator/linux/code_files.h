/* Detects changes to the files that code was mapped from, since even a private mapping shows later
 * writes to its file. If the process itself opens such a file for writing, that file's code is
 * checked from then on. A write by another process is detected only afterwards, from the file's
 * timestamp, and invalidates the counts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These three need the lock. */
void code_files_add(int fd, uint64_t start, uint64_t end);
void code_files_remove(uint64_t start, uint64_t end);
/* Whether the file of that code is known not to have changed since it was mapped. A writer may
 * have put its timestamp back, or removed it afterwards. */
bool code_files_is_untouched(uint64_t start, uint64_t end);

/* Takes the result of a call that opens a file, and returns it. */
long code_files_opened(long fd, long flags);
/* For when the process is about to lose all its code. */
void code_files_check(void);
/* Whether a file of at least that size has the text among its constants: the file whose code is at
 * the address, or any if that is 0. It is called without the lock. */
bool code_files_have_text(uint64_t address, long least_size, const char *text);
