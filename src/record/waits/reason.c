#include "record/waits/reason.h"

#include "base/random.h"
#include "base/scope.h"
#include "base/text.h"
#include "object/object.h"
#include "os/clock.h"
#include "os/proc/memory.h"
#include "os/proc/sysfs.h"
#include "os/proc/tasks.h"

#include <inttypes.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>

enum {
    LARGE_SET = 100,
    FRESH_NS_PER_DESCRIPTOR = NS_PER_MS, /* about a thousand times what listing it takes */
    MOST_POLLED = 1024,
    CHILDREN_SEARCHED = 16,
    LIBRARY_FRAMES = 4 /* how far from the system call the kind of a futex shows */
};

struct description {
    struct reasons *reasons;
    const struct reason_request *request;
    const uint64_t *arguments;
    pid_t tid;
    FILE *out;
    size_t descriptor_count;
};

typedef void subject_writer(struct description *description);

/* Descriptors */

static void add_descriptor(struct description *description, int fd)
{
    if (description->descriptor_count++ >= DESCRIPTORS_NAMED)
        return;
    fputs(description->descriptor_count > 1 ? ", " : " ", description->out);
    descriptor_describe(&description->reasons->descriptors, description->tid, fd, description->out);
}

static void of_descriptor(struct description *description)
{
    add_descriptor(description, (int)description->arguments[0]);
}

/* In /proc/locks, the requests that a lock blocks follow its own line, marked with an arrow. They
 * name no thread, so a process that waits for several holders gets none. */
static void read_file_holders(struct map *holders)
{
    AUTO_FCLOSE FILE *locks = sysfs_open("/proc/locks");
    long holder = 0;
    for (char line[256], field[16]; locks && fgets(line, sizeof line, locks);) {
        const char *arrow = strstr(line, "->");
        long pid =
            sscanf(arrow ?: line, "%*s %*s %*s %*s %15s", field) == 1 ? strtol(field, NULL, 10) : 0;
        const uint64_t *known = map_find(holders, (uint32_t)pid);
        if (!arrow)
            holder = MAX(pid, 0);
        else
            map_put(holders, (uint32_t)pid, known && *known != (uint64_t)holder ? 0 : holder);
    }
}

/* Reading the list holds up all file locking, so it is done once. */
static void of_locked_file(struct description *description)
{
    struct reasons *reasons = description->reasons;
    of_descriptor(description);
    if (reasons->names_owners && !EXCHANGE(reasons->has_file_holders, true))
        read_file_holders(&reasons->file_holders);
    const uint64_t *holder = map_find(&reasons->file_holders, description->request->pid);
    if (holder && *holder)
        fprintf(description->out, ", held by process %" PRIu64, *holder);
}

static void of_poll(struct description *description)
{
    struct pollfd polled[MOST_POLLED];
    size_t size = MIN(description->arguments[1], MOST_POLLED) * sizeof *polled;
    ssize_t got = memory_read(description->tid, description->arguments[0], polled, size);
    for (ssize_t i = 0; i < got / (ssize_t)sizeof *polled; i++)
        if (polled[i].fd >= 0)
            add_descriptor(description, polled[i].fd);
}

static void of_select(struct description *description)
{
    uint8_t sets[2][MOST_POLLED / 8] = {0}; /* to read, and to write */
    unsigned count = MIN((uint32_t)description->arguments[0], MOST_POLLED);
    for (size_t i = 0; i < LENGTH_OF(sets); i++)
        if (description->arguments[1 + i])
            memory_read(description->tid, description->arguments[1 + i], sets[i], (count + 7) / 8);
    for (unsigned fd = 0; fd < count; fd++)
        if ((sets[0][fd / 8] | sets[1][fd / 8]) >> fd % 8 & 1)
            add_descriptor(description, (int)fd);
}

static int compare_descriptors(const void *a, const void *b)
{
    return ORDER_OF(*(const int *)a, *(const int *)b);
}

/* The lowest descriptors are the oldest, such as listening sockets, so they change least. */
static struct watched_set read_watched_set(pid_t tid, int epoll)
{
    AUTO_FCLOSE FILE *info = sysfs_open("/proc/%d/fdinfo/%d", tid, epoll);
    AUTO(array_free) ARRAY(int) watched = {0};
    for (char line[256]; info && fgets(line, sizeof line, info);)
        if (text_starts_with(line, "tfd:") &&
            !ARRAY_PUSH(&watched, (int)strtol(line + strlen("tfd:"), NULL, 10)))
            break;
    ARRAY_SORT(&watched, compare_descriptors);
    struct watched_set set = {.count = watched.count};
    for (size_t i = 0; i < MIN(watched.count, DESCRIPTORS_NAMED); i++)
        set.lowest[i] = watched.items[i];
    return set;
}

/* While the kernel lists a set, the program can't use it. So a large one is seldom read again. */
static void of_epoll(struct description *description)
{
    struct reasons *reasons = description->reasons;
    const int key[] = {description->request->pid, (int)description->arguments[0]};
    ssize_t number = intern_find(&reasons->large_set_keys, key, sizeof key);
    struct watched_set set =
        number < 0 ? (struct watched_set){0} : reasons->large_sets.items[number];
    if (set.stale_ns <= clock_now_ns()) {
        set = read_watched_set(description->tid, key[1]);
        set.stale_ns = clock_now_ns() + set.count * FRESH_NS_PER_DESCRIPTOR;
        number = set.count < LARGE_SET ? -1
                                       : INTERN_ITEM(&reasons->large_set_keys, key, sizeof key,
                                                     &reasons->large_sets, set);
        if (number >= 0)
            reasons->large_sets.items[number] = set;
    }
    for (size_t i = 0; i < MIN(set.count, DESCRIPTORS_NAMED); i++)
        add_descriptor(description, set.lowest[i]);
    description->descriptor_count = set.count;
}

/* Futexes */

/* The C library's function tells what the futex is for. NULL if none does. */
static const char *futex_kind(const struct reason_request *request)
{
    static const char *const kinds[][2] = {{"_cond_", "condition"},  {"sem_", "semaphore"},
                                           {"_mutex_", "lock"},      {"_rwlock_", "lock"},
                                           {"_lll_lock", "lock"},    {"_barrier_", "barrier"},
                                           {"Condvar", "condition"}, {"_contended", "lock"}};
    for (size_t i = 0; i < MIN(request->frame_count, LIBRARY_FRAMES); i++) {
        uint64_t pc = request->frames[i] - 1, address;
        const struct mapping *mapping = space_find(request->space, pc);
        struct object *object = mapping ? mapping->module->object : NULL;
        ssize_t function = mapping_linked_address(mapping, pc, &address)
                               ? object_find_function(object, address)
                               : -1;
        const char *symbol = function < 0 ? NULL : object_function(object, function).symbol;
        for (size_t j = 0; symbol && j < LENGTH_OF(kinds); j++)
            if (strstr(symbol, kinds[j][0]))
                return kinds[j][1];
    }
    return NULL;
}

/* A file's variables lie after its code, at the same distance as when it was linked. `slack` is
 * how far into a variable an address may be, and still go by its bare name. NULL if it is in none.
 */
static const char *variable_at(const struct description *description, uint64_t address,
                               uint64_t slack)
{
    const struct mapping *code = space_find_before(description->request->space, address);
    struct object *object = code ? code->module->object : NULL;
    uint64_t linked, into;
    if (!object || !object_data_address(object, code->offset, address - code->start, &linked))
        return NULL;
    struct reasons *reasons = description->reasons;
    uint64_t key = mix_bits((uintptr_t)object) + linked;
    const uint64_t *known = map_find(&reasons->variables, key);
    if (known)
        return (const char *)(uintptr_t)*known;
    const char *name = object_find_variable(object, linked, &into);
    if (name && into > slack)
        name = intern_format(&reasons->variable_names, "%s+0x%" PRIx64, name, into);
    map_put(&reasons->variables, key, (uintptr_t)name);
    return name;
}

static pid_t inner_id_of(pid_t tid)
{
    struct task_identity identity = {tid};
    task_read_identity(tid, &identity);
    return identity.inner_pid;
}

/* Our ID for the thread that the program knows as `inner`, or 0. In a container the two differ, and
 * it takes a list of all threads, which holds only for one moment. */
static pid_t sibling_known_as(const struct description *description, uint32_t inner)
{
    pid_t pid = description->request->pid;
    struct map *siblings = &description->reasons->siblings;
    uint64_t process = (uint64_t)pid << 32;
    if (!description->reasons->names_owners || inner_id_of(pid) == pid)
        return sysfs_exists("/proc/%d/task/%u", pid, inner) ? (pid_t)inner : 0;
    AUTO(array_free) id_list threads = {0};
    if (!map_find(siblings, process) && map_put(siblings, process, 0))
        task_list_threads(pid, &threads);
    ARRAY_EACH (tid, &threads)
        map_put(siblings, process | inner_id_of(*tid), *tid);
    const uint64_t *known = map_find(siblings, process | inner);
    return known ? (pid_t)*known : 0;
}

/* glibc's mutex starts with its futex, and holds its owner's ID. */
static void write_owner(const struct description *description)
{
    pthread_mutex_t mutex;
    ssize_t size = memory_read(description->tid, description->arguments[0], &mutex, sizeof mutex);
    pid_t owner = size == sizeof mutex ? sibling_known_as(description, mutex.__data.__owner) : 0;
    if (owner)
        fprintf(description->out, ", held by thread %d", owner);
}

static void of_futex(struct description *description)
{
    uint64_t address = description->arguments[0];
    uint32_t operation = description->arguments[1], expected = description->arguments[2];
    const char *kind = futex_kind(description->request);
    /* The kernel clears a thread's ID as it exits, and wakes those who wait for that. */
    pid_t joined =
        kind || operation & FUTEX_PRIVATE_FLAG ? 0 : sibling_known_as(description, expected);
    if (joined) {
        fprintf(description->out, "join thread %d", joined);
        return;
    }
    bool is_lock = kind && !strcmp(kind, "lock"), is_condition = kind && !strcmp(kind, "condition");
    address &= is_condition ? ~7ULL : ~0ULL; /* it alternates between two futexes */
    const char *variable =
        variable_at(description, address, is_condition ? sizeof(pthread_cond_t) : 0);
    /* The only mutexes and conditions in CPython's state are the parts of its global lock. */
    if ((is_lock || is_condition) && variable && text_starts_with(variable, "_PyRuntime+")) {
        fputs("lock GIL", description->out);
        return;
    }
    if (variable)
        fprintf(description->out, "%s %s", kind ?: "futex", variable);
    else
        fprintf(description->out, "%s 0x%" PRIx64, kind ?: "futex", address);
    if (is_lock && description->reasons->names_owners)
        write_owner(description);
}

/* The rest */

static void write_path(const struct description *description, uint64_t address)
{
    char path[REASON_SIZE] = "";
    memory_read(description->tid, address, path, sizeof path - 1);
    fprintf(description->out, " %s", path);
}

static void of_path_at(struct description *description)
{
    write_path(description, description->arguments[1]);
}

static void of_child(struct description *description)
{
    pid_t pid = description->request->pid, child = (pid_t)description->arguments[0];
    AUTO(array_free) id_list children = {0};
    if (child > 0 && inner_id_of(pid) != pid) {
        pid_t inner = EXCHANGE(child, 0);
        task_list_children(pid, description->tid, &children);
        for (size_t i = 0; !child && i < MIN(children.count, CHILDREN_SEARCHED); i++)
            child = inner_id_of(children.items[i]) == inner ? children.items[i] : 0;
    }
    if (child > 0)
        fprintf(description->out, " %d", child);
}

static void of_number(struct description *description)
{
    fprintf(description->out, " %d", (int)description->arguments[0]);
}

static const struct known_call {
    long number;
    const char *verb;
    subject_writer *write_subject; /* or NULL */
} known_calls[] = {
    {SYS_futex, "", of_futex},
    {SYS_read, "read", of_descriptor},
    {SYS_readv, "read", of_descriptor},
    {SYS_pread64, "read", of_descriptor},
    {SYS_preadv, "read", of_descriptor},
    {SYS_preadv2, "read", of_descriptor},
    {SYS_getdents64, "read", of_descriptor},
    {SYS_recvfrom, "read", of_descriptor},
    {SYS_recvmsg, "read", of_descriptor},
    {SYS_recvmmsg, "read", of_descriptor},
    {SYS_write, "write", of_descriptor},
    {SYS_writev, "write", of_descriptor},
    {SYS_pwrite64, "write", of_descriptor},
    {SYS_pwritev, "write", of_descriptor},
    {SYS_pwritev2, "write", of_descriptor},
    {SYS_sendto, "write", of_descriptor},
    {SYS_sendmsg, "write", of_descriptor},
    {SYS_sendmmsg, "write", of_descriptor},
    {SYS_sendfile, "write", of_descriptor},
    {SYS_splice, "splice", of_descriptor},
    {SYS_copy_file_range, "copy", of_descriptor},
    {SYS_accept, "accept", of_descriptor},
    {SYS_accept4, "accept", of_descriptor},
    {SYS_connect, "connect", of_descriptor},
    {SYS_fsync, "sync", of_descriptor},
    {SYS_fdatasync, "sync", of_descriptor},
    {SYS_syncfs, "sync", of_descriptor},
    {SYS_sync, "sync"},
    {SYS_msync, "sync"},
    {SYS_fallocate, "allocate", of_descriptor},
    {SYS_ftruncate, "truncate", of_descriptor},
    {SYS_flock, "lock", of_locked_file},
    {SYS_fcntl, "lock", of_locked_file}, /* only its locks block */
    {SYS_ioctl, "ioctl", of_descriptor},
    {SYS_openat, "open", of_path_at},
    {SYS_newfstatat, "stat", of_path_at},
    {SYS_statx, "stat", of_path_at},
    {SYS_ppoll, "poll", of_poll},
    {SYS_pselect6, "poll", of_select},
    {SYS_epoll_pwait, "poll", of_epoll},
#ifdef SYS_epoll_pwait2
    {SYS_epoll_pwait2, "poll", of_epoll},
#endif
#ifdef SYS_poll /* arm64 has only the newer calls */
    {SYS_poll, "poll", of_poll},
    {SYS_select, "poll", of_select},
    {SYS_epoll_wait, "poll", of_epoll},
    {SYS_pause, "signal"},
    {SYS_vfork, "child's exec"},
#endif
#ifdef SYS_recv /* POWER's own */
    {SYS_recv, "read", of_descriptor},
    {SYS_send, "write", of_descriptor},
    {SYS__newselect, "poll", of_select},
    {SYS_waitpid, "child", of_child},
#endif
    {SYS_nanosleep, "sleep"},
    {SYS_clock_nanosleep, "sleep"},
    {SYS_restart_syscall, "timed wait, resumed after a stop"},
    {SYS_wait4, "child", of_child},
    {SYS_waitid, "child"},
    {SYS_clone, "child's exec"},
    {SYS_clone3, "child's exec"},
    {SYS_execve, "exec"},
    {SYS_rt_sigsuspend, "signal"},
    {SYS_rt_sigtimedwait, "signal"},
#ifdef SYS_semop
    {SYS_semop, "semaphore set", of_number},
#endif
    {SYS_semtimedop, "semaphore set", of_number},
    {SYS_msgrcv, "message queue", of_number},
    {SYS_msgsnd, "message queue", of_number},
    {SYS_mq_timedreceive, "read", of_descriptor},
    {SYS_mq_timedsend, "write", of_descriptor},
    {SYS_io_getevents, "asynchronous I/O"},
    {SYS_io_uring_enter, "io_uring"},
    {SYS_mmap, "memory map"},
    {SYS_munmap, "memory map"},
    {SYS_mprotect, "memory map"},
    {SYS_madvise, "memory map"},
};

static const struct known_call *find_call(const struct blocked_thread *thread)
{
    bool is_32_bit = blocked_thread_is_32_bit(thread); /* so its calls have other numbers */
    for (size_t i = 0; !is_32_bit && i < LENGTH_OF(known_calls); i++)
        if (known_calls[i].number == thread->call)
            return &known_calls[i];
    return NULL;
}

static void write_reason(struct description *description)
{
    const struct blocked_thread *thread = description->request->thread;
    const struct known_call *call = find_call(thread);
    if (call)
        fputs(call->verb, description->out);
    else if (!thread->program_counter) /* a kernel thread, or one that is exiting */
        fputs("in the kernel", description->out);
    else if (thread->call < 0)
        fputs("page fault", description->out);
    else
        fprintf(description->out, "system call %" PRId64, thread->call);
    if (call && call->write_subject)
        call->write_subject(description);
    if (description->descriptor_count > DESCRIPTORS_NAMED)
        fputs(", and more", description->out);
}

void reason_describe(struct reasons *reasons, const struct reason_request *request,
                     char text[static REASON_SIZE])
{
    memset(text, 0, REASON_SIZE);
    FILE *out = fmemopen(text, REASON_SIZE - 1, "w");
    if (!out)
        return;
    write_reason(
        &(struct description){reasons, request, request->thread->arguments, request->tid, out});
    fclose(out);
    if (!strcmp(text, "poll")) /* on nothing */
        snprintf(text, REASON_SIZE, "sleep");
}

void reasons_free(struct reasons *reasons)
{
    descriptor_names_free(&reasons->descriptors);
    intern_free(&reasons->large_set_keys);
    array_free(&reasons->large_sets);
    map_free(&reasons->siblings);
    map_free(&reasons->variables);
    map_free(&reasons->file_holders);
    intern_free(&reasons->variable_names);
}
