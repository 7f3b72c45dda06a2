/* All of the system calls on perf events. Tests link a scripted kernel instead of kernel.c.
 * Failures are negative errno values. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

/* Of Linux 6.0. With it, the headers of 5.13 are enough to build against. */
#define PERF_FORMAT_LOST (1U << 4)

/* The descriptor is closed on exec, and claimed as descriptor.h says: the calls below give -EBADF
 * once it is no longer ours. A kernel that knows a smaller attribute takes ours as long as the
 * fields that it lacks are zero. */
int kernel_perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
                     unsigned long flags);
ssize_t kernel_perf_read(int fd, void *buffer, size_t size);
int kernel_perf_ioctl(int fd, unsigned long request, uintptr_t argument);
int kernel_perf_map(int fd, size_t size, int protection, struct perf_event_mmap_page **page);
void kernel_perf_unmap(struct perf_event_mmap_page *page, size_t size);
void kernel_perf_close(int fd);

/* open() for the files under /sys and /proc that describe the machine, read-only. */
int kernel_open(const char *path, int flags);
