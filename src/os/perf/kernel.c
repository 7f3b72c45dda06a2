#include "os/perf/kernel.h"

#include "os/file/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static long or_errno(long result)
{
    return result < 0 ? -errno : result;
}

int kernel_perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
                     unsigned long flags)
{
    struct perf_event_attr sized = *attr; /* the kernel writes to it on E2BIG */
    sized.size = sizeof sized;
    if ((group_fd >= 0 && !descriptor_is_ours(group_fd)) ||
        (flags & PERF_FLAG_PID_CGROUP && !descriptor_is_ours(tid)))
        return -EBADF;
    return descriptor_claim((int)syscall(SYS_perf_event_open, &sized, tid, cpu, group_fd,
                                         flags | PERF_FLAG_FD_CLOEXEC));
}

ssize_t kernel_perf_read(int fd, void *buffer, size_t size)
{
    return or_errno(read(descriptor_checked(fd), buffer, size));
}

int kernel_perf_ioctl(int fd, unsigned long request, uintptr_t argument)
{
    return (int)or_errno(ioctl(descriptor_checked(fd), request, argument));
}

int kernel_perf_map(int fd, size_t size, int protection, struct perf_event_mmap_page **page)
{
    void *memory = mmap(NULL, size, protection, MAP_SHARED, descriptor_checked(fd), 0);
    *page = memory == MAP_FAILED ? NULL : memory;
    return *page ? 0 : -errno;
}

void kernel_perf_unmap(struct perf_event_mmap_page *page, size_t size)
{
    munmap(page, size);
}

void kernel_perf_close(int fd)
{
    descriptor_close(&fd);
}

int kernel_open(const char *path, int flags)
{
    return (int)or_errno(open(path, flags | O_RDONLY | O_CLOEXEC));
}
