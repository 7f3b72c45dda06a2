/* Says what another process's file descriptors refer to. */
#pragma once

#include "base/intern.h"

/* Remembers sockets, whose tables are slow to read. A zeroed one is ready. */
struct descriptor_names {
    struct map sockets; /* numbers in `texts`, by inode */
    struct intern texts;
    uint64_t next_listing_ns;
};

/* Writes a path, "pipe:[1234]", "TCP 127.0.0.1:80 to 127.0.0.1:41000" or the like. */
void descriptor_describe(struct descriptor_names *names, pid_t tid, int fd, FILE *out);
void descriptor_names_free(struct descriptor_names *names);
