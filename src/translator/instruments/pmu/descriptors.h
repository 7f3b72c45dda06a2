/* Which of this process's descriptors are events. One of ours is recognised by its inode the first
 * time that it is used, however it got here. One of the kernel's is followed from its opening. */
#pragma once

#include "translator/instruments/pmu/events.h"

/* The event's serial number, or 0. */
uint64_t descriptor_serial(const struct thread *thread, int fd);
/* These two need no lock. */
void descriptor_note(int fd, uint64_t serial);
/* A descriptor that this process is known to have for the event, or -1. */
int descriptor_of(const struct event *event);

/* Makes the program's call if it closes or copies descriptors. */
bool descriptors_call(struct thread *thread, long number, const long arguments[6], long *result);
