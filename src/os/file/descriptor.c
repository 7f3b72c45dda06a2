/* The mark is the open file's signal for I/O, which fcntl gives without touching the file. No
 * program asks for SIGSTOP there, and the kernel sends nothing without O_ASYNC. */
#include "os/file/descriptor.h"

#include "base/scope.h"

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/param.h>

enum {
    MARK = SIGSTOP,
    NUMBERS = 1 << 20 /* higher ones share bits with these */
};

/* A number stays reserved after the program has closed it, until its holder gives it up. Otherwise
 * that holder could find another of our files there, with the same mark. */
static uint64_t reserved[NUMBERS / 64];
static bool is_trusted;

static bool reserve(int fd)
{
    uint64_t bit = 1ULL << fd % 64;
    return !(__atomic_fetch_or(&reserved[fd % NUMBERS / 64], bit, __ATOMIC_SEQ_CST) & bit);
}

static void unreserve(int fd)
{
    __atomic_fetch_and(&reserved[fd % NUMBERS / 64], ~(1ULL << fd % 64), __ATOMIC_SEQ_CST);
}

int descriptor_claim(int fd)
{
    if (fd < 0 || is_trusted)
        return fd < 0 ? -errno : fd;
    /* A daemon expects the standard streams' numbers for the next files that it opens. */
    while (fd <= STDERR_FILENO || !reserve(fd)) {
        AUTO_CLOSE int former = fd;
        fd = fcntl(former, F_DUPFD_CLOEXEC, MAX(former, STDERR_FILENO) + 1);
        if (fd < 0)
            return -EMFILE;
    }
    if (!fcntl(fd, F_SETSIG, MARK))
        return fd;
    int code = -errno;
    close(fd);
    unreserve(fd);
    return code;
}

bool descriptor_is_ours(int fd)
{
    if (fd < 0 || is_trusted)
        return fd >= 0;
    int number = fcntl(fd, F_GETSIG);
    return number == MARK ||
           (number == SIGURG && (fcntl(fd, F_GETFL) & DESCRIPTOR_ASYNC) == DESCRIPTOR_ASYNC);
}

int descriptor_checked(int fd)
{
    return descriptor_is_ours(fd) ? fd : -1;
}

void descriptor_close(int *fd)
{
    if (descriptor_is_ours(*fd))
        close(*fd);
    if (*fd >= 0 && !is_trusted)
        unreserve(*fd);
    *fd = -1;
}

int descriptor_explain(int code, tly_error *error)
{
    return code == -EBADF ? FAIL(error, EBADF, DESCRIPTOR_CLOSED_REASON) : code;
}

void descriptors_trust(void)
{
    is_trusted = true;
}
