/* The address spaces of processes, as mapping, fork and exec records describe them. A zeroed
 * `struct spaces` is empty. Nothing here opens a file. */
#pragma once

#include "base/intern.h"
#include "object/build_id.h"

enum {
    KERNEL_PID = -1 /* the space of the kernel and its modules */
};

struct object;

/* How a mapping's record identifies its file where it has no build ID. Each is 0 if unknown. */
struct file_identity {
    uint64_t inode, generation;
};

/* One build of one file, however many processes map it. It never moves. */
struct module {
    const char *path;         /* as recorded: "/usr/bin/xz", "[vdso]", "//anon" */
    struct build_id build_id; /* zeroed if none was recorded */
    bool in_kernel;
    struct file_identity identity;
    uint32_t number; /* its index in `spaces.modules` */
    /* For the owner of the spaces, who opens a module when it first needs it. */
    struct object *object;
    bool opened;
};

struct mapping {
    uint64_t start, end;
    uint64_t offset; /* of `start` in the file */
    struct module *module;
};

/* A parent and its children share one until either changes it. */
struct space {
    struct mapping_node *mappings; /* they never overlap */
    struct map cache; /* the owner's, by address; emptied whenever a mapping is replaced */
    size_t users;
};

struct spaces {
    ARRAY(struct module *) modules;
    struct intern module_keys;
    struct map by_pid; /* to a struct space */
    uint64_t random;
    bool is_out_of_memory; /* during a change */
};

/* The module with this path and build ID, added if it is new. NULL if memory ran out. */
struct module *spaces_module(struct spaces *spaces, const char *path, struct build_id id);
/* The same, for a file that is known only by its inode. */
struct module *spaces_module_of_inode(struct spaces *spaces, const char *path,
                                      struct file_identity identity);

/* These return 0 or -ENOMEM. A new mapping replaces the parts of older ones that it covers. */
int spaces_map(struct spaces *spaces, int32_t pid, struct mapping mapping);
int spaces_fork(struct spaces *spaces, int32_t parent, int32_t child);
/* Forgets the process's mappings, at exec or when no more samples can come from it. */
void spaces_clear(struct spaces *spaces, int32_t pid);

/* NULL if there is none. Both results hold until the spaces next change. */
struct space *spaces_of(const struct spaces *spaces, int32_t pid);
const struct mapping *space_find(const struct space *space /* or NULL */, uint64_t address);

/* The last mapping that starts at or before the address. */
const struct mapping *space_find_before(const struct space *space /* or NULL */, uint64_t address);

static inline uint64_t mapping_file_offset(const struct mapping *mapping, uint64_t address)
{
    return address - mapping->start + mapping->offset;
}

/* The address as the mapping's object was linked. False if it has none, or if `mapping` is NULL. */
bool mapping_linked_address(const struct mapping *mapping, uint64_t address, uint64_t *linked);

void spaces_free(struct spaces *spaces);
