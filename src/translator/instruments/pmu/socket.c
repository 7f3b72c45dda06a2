#include "translator/instruments/pmu/socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* A struct sockaddr_un. */
struct name {
    sa_family_t family;
    char abstract, prefix[13];
    uint64_t inode;
};

static struct name name_of(const struct event *event)
{
    return (struct name){AF_UNIX, 0, "tallyho-event", event->inode};
}

static uint64_t network_namespace(void)
{
    struct stat status = {0};
    SYSTEM(stat, "/proc/thread-self/ns/net", &status);
    return status.st_ino;
}

long socket_inode(int fd)
{
    struct stat status;
    TRY(SYSTEM(fstat, fd, &status));
    return S_ISSOCK(status.st_mode) ? (long)status.st_ino : 0;
}

int socket_open(struct event *event, bool closes_on_exec)
{
    int fd = SYSTEM(socket, AF_UNIX, SOCK_STREAM | (closes_on_exec ? SOCK_CLOEXEC : 0));
    TRY(fd);
    event->inode = socket_inode(fd);
    event->network = network_namespace();
    struct name name = name_of(event);
    int failure = SYSTEM(bind, fd, &name, sizeof name) ?: SYSTEM(listen, fd, 1);
    if (failure)
        SYSTEM(close, fd);
    return failure ?: fd;
}

/* Makes that call with the event's name, on a new socket. */
static long try_name(const struct event *event, long number)
{
    struct name name = name_of(event);
    long fd = SYSTEM(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK);
    TRY(fd);
    long result = own_call(number, (const long[6]){fd, (long)&name, sizeof name});
    SYSTEM(close, fd);
    return result;
}

bool socket_is_closed(const struct event *event)
{
    return !try_name(event, SYS_bind) && network_namespace() == event->network;
}

void socket_wake(struct event *event)
{
    event->is_awake = event->is_awake || event->is_kernels || !try_name(event, SYS_connect);
}

void socket_drain(struct event *event, int fd)
{
    struct pollfd news = {fd, POLLIN};
    while (SYSTEM(poll, &news, 1, 0) > 0 && !SYSTEM(close, SYSTEM(accept4, fd, 0, 0, SOCK_CLOEXEC)))
        continue;
    event->is_awake = false;
}
