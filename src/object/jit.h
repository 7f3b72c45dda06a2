/* The code that one process generated, as it changed over time.
 *
 * A JIT puts new code where old code was, so an address at run time names nothing by itself. Each
 * piece of code that is loaded gets addresses of its own in the object, and jit_locate gives those.
 * They then serve the calls of object.h. Times are in ns on CLOCK_MONOTONIC. */
#pragma once

#include "object/object.h"

#define JIT_MAP_PATH "/tmp/perf-%d.map" /* of the process with that number */
#define JIT_NO_TIME UINT64_MAX
#define JIT_LINEAGE_LIMIT 16 /* a process, and the ancestors whose names it inherits */

/* Whether a mapping with this path is memory that has no file. */
bool jit_may_fill(const char *path);

/* An object with no code yet, whose path is that process's map. NULL if memory ran out. */
struct object *jit_create(pid_t pid);
bool jit_is_empty(const struct object *object);

struct jit_location {
    bool is_found;
    bool is_only;     /* no other code is known at the address, so the time makes no difference */
    bool is_doubtful; /* the times cannot tell it from other code that was there */
    uint64_t address; /* in the object */
};

/* The code that was at an address at that time, or else the first that came there later. */
struct jit_location jit_locate(struct object *object, uint64_t address, uint64_t time);
/* Marks all the code that was ever at the address, for object_export. */
void jit_keep(struct object *object, uint64_t address);

/* A perf map or a jitdump file, which is read as it grows. A zeroed one is closed. */
struct jit_file {
    bool is_open, is_dump;
    int fd;
    uint64_t offset;    /* of what is not read yet */
    uint64_t looked_ns; /* when it was last read, or found to be missing */
    struct timespec modified;
    uint64_t checksum; /* of the bytes before `offset`, which tells if they were written anew */
    bool is_in_long_line, is_swapped, has_times;
    uint64_t line_shift;   /* by which the addresses in a dump's line tables are too high */
    uint64_t lines_offset; /* of the line table for the code that comes next, or 0 */
};

bool jit_path_is_dump(const char *path);
/* The file must belong to this user or to root, or to `owner` unless that is -1. */
int jit_file_open(struct jit_file *file, const char *root, const char *path, uid_t owner,
                  tly_error *error);
/* Adds the code that is new in the file. A map has no times, so its new lines are dated between the
 * last call and `now`. At the last call, a line need not have its end. Returns 0 or -ENOMEM. */
int jit_file_read(struct jit_file *file, struct object *object, uint64_t now, bool is_last);
void jit_file_close(struct jit_file *file);
