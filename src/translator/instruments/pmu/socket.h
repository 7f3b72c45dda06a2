/* An event's descriptor is a listening socket with an abstract name. The kernel then sees to dup,
 * fork and exec, and any process can wake those who poll it, or learn that it has been closed. Like
 * an event, such a socket is never writable. */
#pragma once

#include "translator/instruments/pmu/events.h"

/* Returns the descriptor, or -errno. */
int socket_open(struct event *event, bool closes_on_exec);
/* 0 if the descriptor is no socket, and -EBADF if it is not open. This needs no lock. */
long socket_inode(int fd);
/* Whether no process has a descriptor for it any more. */
bool socket_is_closed(const struct event *event);
/* These make it readable, and no longer so. */
void socket_wake(struct event *event);
void socket_drain(struct event *event, int fd);
