/* The file system that names the kernel's tracepoints. */
#pragma once

struct tracefs {
    char events[48]; /* the path of its events folder */
    int mount;
};

/* Where it is not mounted, a process that may mount it gets a mount that no other can see. Fails
 * with -EACCES or -ENOENT. Close it in either case. */
int tracefs_open(struct tracefs *tracefs);
void tracefs_close(struct tracefs *tracefs);
