/* The system calls that change the program's mappings. Each is made for the program, and what it
 * did is noted in core/mappings.h. They are called without the lock. */
#pragma once

#include <stdbool.h>

long memory_mmap(const long arguments[6]);
long memory_munmap(const long arguments[6]);
long memory_mprotect(long number, const long arguments[6]);
long memory_mremap(const long arguments[6]);
long memory_remap_file_pages(const long arguments[6]);
long memory_madvise(const long arguments[6]);
long memory_process_madvise(long number, const long arguments[6]);
long memory_brk(const long arguments[6]);
long memory_shmat(const long arguments[6]);
long memory_shmdt(const long arguments[6]);

/* For a fork, whose child may get some of its pages empty, or not at all. Unlike the others, these
 * need the lock. The second is for the child. */
void memory_before_fork(void);
void memory_after_fork(void);

/* Gives the path of an open file, in MAX_PATH_SIZE bytes. False if /proc doesn't tell. */
bool path_of_descriptor(int fd, char *path);
