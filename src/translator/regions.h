/* What is known of the program's memory: each mapping that is executable, shared or of a file.
 * Every change drops the translations that it touches. All of this needs the lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct region {
    uint64_t start, end, offset;
    const char *path; /* only for a profile */
    int protection;
    bool is_shared, is_vdso;
    uint64_t mapped_ns; /* with a path, on CLOCK_REALTIME */
};

/* The executable region that holds the address, or NULL. It lasts until the next change. */
const struct region *region_of_code(uint64_t address);
/* How far an instruction that starts in the region may reach. */
uint64_t region_code_limit(const struct region *region);
/* Whether its bytes can change with no system call. */
bool region_is_volatile(const struct region *region);

void regions_add(struct region region);

/* These make the system call of the same name for the program, and note what it did. */
long regions_mmap(const long arguments[6]);
long regions_munmap(const long arguments[6]);
long regions_mprotect(long number, const long arguments[6]);
long regions_mremap(const long arguments[6]);
long regions_madvise(const long arguments[6]);
long regions_shmat(const long arguments[6]);
long regions_shmdt(const long arguments[6]);

/* Gives the path of an open file, in MAX_PATH_SIZE bytes. False if /proc doesn't tell. */
bool path_of_descriptor(int fd, char *path);
