/* The system calls that change the program's mappings. Each is made for the program, and what it
 * did is noted in core/mappings.h. They are called without the lock. */
#pragma once

#include <stdbool.h>

long memory_mmap(const long arguments[6]);
long memory_munmap(const long arguments[6]);
long memory_mprotect(long number, const long arguments[6]);
long memory_mremap(const long arguments[6]);
long memory_madvise(const long arguments[6]);
long memory_brk(const long arguments[6]);
long memory_shmat(const long arguments[6]);
long memory_shmdt(const long arguments[6]);

/* A write to /proc/self/mem can change code that is not writable. The first takes the path of each
 * file that the program opens, and the second is for write and its kin. */
void memory_note_opening(const char *path);
long memory_write(long number, const long arguments[6]);

/* Gives the path of an open file, in MAX_PATH_SIZE bytes. False if /proc doesn't tell. */
bool path_of_descriptor(int fd, char *path);
