#include "translator/instruments/pmu/descriptors.h"

#include "translator/core/dispatch.h"
#include "translator/instruments/pmu/socket.h"

#include <linux/sched.h>

enum {
    MAX_NOTED = 1 << 20
};

/* Neither is an event's serial number. */
enum {
    UNKNOWN = 0,
    NO_EVENT = MAX_EVENTS
};

static _Atomic uint64_t *_Atomic serials;
static _Atomic unsigned noted_end;

/* The child of a vfork has its parent's memory, but descriptors of its own. */
static bool shares_descriptors(const struct thread *thread)
{
    return !thread->clone_flags || thread->clone_flags & CLONE_FILES;
}

static uint64_t noted(unsigned fd)
{
    return fd < noted_end ? serials[fd] : UNKNOWN;
}

void descriptor_note(int fd, uint64_t serial)
{
    if ((unsigned)fd >= MAX_NOTED || !shares_descriptors(thread_current()))
        return;
    if (!serials) {
        _Atomic uint64_t *none = NULL, *table = reserve(MAX_NOTED * sizeof *serials);
        if (!atomic_compare_exchange_strong(&serials, &none, table))
            release(table, MAX_NOTED * sizeof *serials);
    }
    serials[fd] = serial;
    for (unsigned end = noted_end;
         end <= (unsigned)fd && !atomic_compare_exchange_weak(&noted_end, &end, fd + 1);)
        continue;
}

static uint64_t recognise(int fd)
{
    long inode = socket_inode(fd);
    if (inode <= 0)
        return inode ? UNKNOWN : NO_EVENT;
    HOLD_PMU_LOCK;
    EVENTS_EACH (event)
        if (event->inode == (uint64_t)inode && !event->is_closed)
            return event->serial;
    return NO_EVENT;
}

uint64_t descriptor_serial(const struct thread *thread, int fd)
{
    uint64_t serial = shares_descriptors(thread) ? noted(fd) : UNKNOWN;
    if (serial == UNKNOWN && fd >= 0 && (serial = recognise(fd)) != UNKNOWN)
        descriptor_note(fd, serial);
    return serial == NO_EVENT ? 0 : serial;
}

int descriptor_of(const struct event *event)
{
    for (unsigned fd = 0; fd < noted_end; fd++)
        if (serials[fd] == event->serial)
            return (int)fd;
    return -1;
}

static void check_closed(const struct thread *thread, uint64_t serial)
{
    if (serial == UNKNOWN || serial == NO_EVENT)
        return;
    HOLD_PMU_LOCK;
    struct event *event = event_with_serial(serial);
    if (!event)
        return;
    bool is_last_here = descriptor_of(event) < 0;
    event->is_abandoned |= is_last_here && event->opener == process_of(thread->task);
    event->is_closed |= event->is_kernels ? event->is_abandoned : socket_is_closed(event);
    event_release(event);
}

/* Another thread may be given the number as soon as it is free, so it is forgotten first. */
static long replace(struct thread *thread, long number, const long arguments[6], int fd)
{
    uint64_t serial = shares_descriptors(thread) ? noted(fd) : UNKNOWN;
    if (serial != UNKNOWN)
        descriptor_note(fd, UNKNOWN);
    long result = dispatch_call(thread, number, arguments);
    if (result == CALL_NOT_BEGUN || (result < 0 && number != SYS_close))
        descriptor_note(fd, serial);
    else
        check_closed(thread, serial);
    return result;
}

static long copy(struct thread *thread, long number, const long arguments[6])
{
    uint64_t serial = noted(arguments[0]);
    bool replaces =
        (number == SYS_dup2 || number == SYS_dup3) && (int)arguments[0] != (int)arguments[1];
    long fd = replaces ? replace(thread, number, arguments, arguments[1])
                       : dispatch_call(thread, number, arguments);
    if (fd >= 0)
        descriptor_note(fd, serial);
    return fd;
}

static long close_several(struct thread *thread, const long arguments[6])
{
    long result = dispatch_call(thread, CALL_CLOSE_RANGE, arguments);
    for (unsigned fd = arguments[0];
         !result && shares_descriptors(thread) && fd <= (unsigned)arguments[1] && fd < noted_end;
         fd++)
        if (serials[fd] != UNKNOWN && socket_inode(fd) < 0)
            check_closed(thread, atomic_exchange(&serials[fd], UNKNOWN));
    return result;
}

bool descriptors_call(struct thread *thread, long number, const long arguments[6], long *result)
{
    int command = arguments[1];
    if (number == SYS_close)
        *result = replace(thread, number, arguments, arguments[0]);
    else if (number == CALL_CLOSE_RANGE)
        *result = close_several(thread, arguments);
    else if (number == SYS_dup || number == SYS_dup2 || number == SYS_dup3 ||
             (number == SYS_fcntl && (command == F_DUPFD || command == F_DUPFD_CLOEXEC)))
        *result = copy(thread, number, arguments);
    else
        return false;
    return true;
}
