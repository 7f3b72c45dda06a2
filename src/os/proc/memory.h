/* Another process's address space. Failures are negative errno values. */
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The kernel adds this to the path of a file that has lost its name. */
#define DELETED_MARK " (deleted)"
bool path_is_deleted(const char *path);

struct memory_mapping {
    uint64_t start, end, offset;
    uint64_t inode;
    bool is_executable;
    bool is_deleted;  /* the path names another file now, or none */
    const char *path; /* "" or such as "[vdso]" if there is no file; lasts only for the visit */
};

/* Calls `visit` for each mapping in order of address, until one returns non-zero, and
 * returns that. */
typedef int mapping_visitor(const struct memory_mapping *mapping, void *context);
int memory_list_mappings(pid_t tid, mapping_visitor *visit, void *context);

/* Leads to the file that is mapped there, whatever has become of its name. It needs privilege. */
struct long_text memory_mapped_file(pid_t tid, uint64_t start, uint64_t end);

/* Returns how many bytes it read, which are fewer if the mapping ends. */
ssize_t memory_read(pid_t tid, uint64_t address, void *bytes, size_t size);
int memory_read_word(pid_t tid, uint64_t address, uint64_t *word);
/* An entry of the auxiliary vector, such as AT_RANDOM, or 0. */
uint64_t memory_auxiliary_value(pid_t tid, uint64_t type);
