#include "translator/linux/program_file.h"

#include "base/array.h"
#include "translator/core/switch.h"
#include "translator/linux/address_limit.h"
#include "translator/linux/memory_calls.h"
#include "translator/linux/seccomp.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
    /* Just beyond the usual soft limit. A higher one would make each fork copy a larger table. */
    KEPT_DESCRIPTOR = 1024,
    MAX_LINKS = 40,
    /* The kernel refuses to write to the translator, as it would to the program. */
    NOT_FOR_READING = O_NOFOLLOW | O_ACCMODE | O_TRUNC,
    /* Newer than the oldest headers that we build with. */
    CALL_OPENAT2 = 437,
    CALL_FACCESSAT2 = 439,
};

/* The calls that follow a link, unless they have a flag. A folder comes before a later path. */
static const struct path_call {
    short number;
    uint8_t path, flags;
    int no_follow;
} path_calls[] = {
    {SYS_openat, 1, 2, NOT_FOR_READING},
    {SYS_newfstatat, 1, 3, AT_SYMLINK_NOFOLLOW},
    {SYS_statx, 1, 2, AT_SYMLINK_NOFOLLOW},
    {CALL_FACCESSAT2, 1, 3, AT_SYMLINK_NOFOLLOW},
    {SYS_open, 0, 1, NOT_FOR_READING},
    {CALL_OPENAT2, 1},
    {SYS_faccessat, 1},
    {SYS_stat},
    {SYS_statfs},
    {SYS_access},
    {SYS_chmod},
    {SYS_getxattr},
    {SYS_listxattr},
};

static bool is_redirecting;
static int kept = -1;
static char translator_file[MAX_PATH_SIZE];
/* For when the program has taken the descriptor's place. */
static char first_path[MAX_PATH_SIZE];

void program_file_keep(int fd)
{
    is_redirecting = SYSTEM(readlink, "/proc/self/exe", translator_file, MAX_PATH_SIZE - 1) > 0 &&
                     path_of_descriptor(fd, first_path);
    struct rlimit limit;
    if (!is_redirecting || SYSTEM(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit))
        return;
    /* Nearly all calls refuse a descriptor with O_PATH, as they would a closed one. */
    char link[32];
    format_text(link, sizeof link, "/proc/self/fd/%d", fd);
    int opened = SYSTEM(open, link, O_PATH);
    SYSTEM(prlimit64, 0, RLIMIT_NOFILE, &((struct rlimit){limit.rlim_max, limit.rlim_max}));
    kept = SYSTEM(fcntl, opened, F_DUPFD_CLOEXEC, MIN(KEPT_DESCRIPTOR, limit.rlim_max - 1));
    SYSTEM(prlimit64, 0, RLIMIT_NOFILE, &limit);
    SYSTEM(close, opened);
}

/* The answer is not remembered, since the child of a vfork has descriptors of its own. */
static bool is_kept(int fd)
{
    return fd >= 0 && fd == kept && SYSTEM(fcntl, fd, F_GETFL) == O_PATH;
}

static bool is_own_link(int folder, const char *path)
{
    static const char *const own_links[] = {"/proc/self/exe", "/proc/thread-self/exe"};
    struct stat given, own;
    for (size_t i = 0; i < LENGTH_OF(own_links); i++)
        if (!SYSTEM(newfstatat, folder, path, &given, AT_SYMLINK_NOFOLLOW) &&
            !SYSTEM(lstat, own_links[i], &own) && given.st_ino == own.st_ino)
            return true;
    return false;
}

/* Replaces the last part of a path that has MAX_PATH_SIZE bytes. */
static void rename_last(char *path, const char *name)
{
    char *last = (char *)last_part(path);
    copy_text(last, path + MAX_PATH_SIZE - last, name);
}

/* Gives what the link would read as, in `target`. */
static bool redirect_link(int folder, char *path, char *target)
{
    struct stat link;
    if (!is_same_text(target, translator_file) || !is_same_text(last_part(path), "exe"))
        return false;
    bool is_own = is_own_link(folder, path);
    char name[32];
    format_text(name, sizeof name, "fd/%d", kept);
    rename_last(path, name);
    /* The link of a descriptor with O_PATH has no permissions. */
    if (!SYSTEM(newfstatat, folder, path, &link, AT_SYMLINK_NOFOLLOW) && link.st_mode == S_IFLNK)
        return read_link(folder, path, target);
    copy_text(path, MAX_PATH_SIZE, first_path);
    copy_text(target, MAX_PATH_SIZE, first_path);
    return is_own;
}

bool program_file_redirect(int folder, char *path)
{
    char link[MAX_PATH_SIZE], target[MAX_PATH_SIZE];
    if (!is_redirecting)
        return false;
    copy_text(link, sizeof link, path);
    for (int depth = 0; depth < MAX_LINKS && read_link(folder, link, target); depth++) {
        if (is_same_text(target, translator_file)) {
            if (!redirect_link(folder, link, target))
                return false;
            copy_text(path, MAX_PATH_SIZE, link);
            return true;
        }
        if (*target == '/')
            *link = '\0';
        rename_last(link, target);
    }
    return false;
}

static long call_with_path(const struct path_call *call, const long given[6])
{
    char path[MAX_PATH_SIZE];
    long arguments[6];
    memcpy(arguments, given, sizeof arguments);
    if (!(given[call->flags] & call->no_follow) && given[call->path] &&
        copy_string_checked(path, (char *)given[call->path], sizeof path) > 0 &&
        program_file_redirect(call->path ? given[0] : AT_FDCWD, path))
        arguments[call->path] = (long)path;
    return program_call(call->number, arguments);
}

/* `rest` is the three arguments that readlink and readlinkat share. */
static long call_readlink(long number, const long arguments[6], int folder, const long *rest)
{
    char path[MAX_PATH_SIZE], target[MAX_PATH_SIZE];
    if ((int)rest[2] <= 0 || copy_string_checked(path, (char *)rest[0], sizeof path) < 0 ||
        !is_same_text(last_part(path), "exe") || !read_link(folder, path, target) ||
        !redirect_link(folder, path, target))
        return program_call(number, arguments);
    size_t size = MIN(strlen(target), (size_t)(int)rest[2]);
    TRY(copy_checked((void *)rest[1], target, size));
    return size;
}

static long close_around_kept(const long arguments[6])
{
    unsigned first = arguments[0], last = arguments[1], spared = kept;
    if (first > spared || last < spared || !is_kept(kept))
        return program_call(CALL_CLOSE_RANGE, arguments);
    if (first < spared)
        TRY(system_call(CALL_CLOSE_RANGE, (const long[6]){first, spared - 1, arguments[2]}));
    return last > spared
               ? system_call(CALL_CLOSE_RANGE, (const long[6]){spared + 1, last, arguments[2]})
               : 0;
}

/* Leaves the kept descriptor out of /proc/PID/fd. */
static long list_folder(const long arguments[6])
{
    long size = program_call(SYS_getdents64, arguments);
    struct statfs system;
    if (size <= 0 || SYSTEM(fstatfs, arguments[0], &system) || system.f_type != PROC_SUPER_MAGIC)
        return size;
    char name[16], *start = (char *)arguments[1];
    format_text(name, sizeof name, "%d", kept);
    for (long place = 0, length; place < size; place += length) {
        const struct dirent64 *entry = (struct dirent64 *)(start + place);
        struct stat link;
        length = entry->d_reclen;
        if (is_same_text(entry->d_name, name) &&
            !SYSTEM(newfstatat, arguments[0], name, &link, AT_SYMLINK_NOFOLLOW) &&
            link.st_mode == S_IFLNK) {
            memmove(start + place, start + place + length, size - place - length);
            return size > length ? size - length : list_folder(arguments);
        }
    }
    return size;
}

static long call_with_file_hidden(long number, const long arguments[6])
{
    switch (number) {
    case SYS_readlink:
        return call_readlink(number, arguments, AT_FDCWD, arguments);
    case SYS_readlinkat:
        return call_readlink(number, arguments, arguments[0], arguments + 1);
    case CALL_CLOSE_RANGE:
        return close_around_kept(arguments);
    case SYS_getdents64:
        return list_folder(arguments);
    case SYS_close:
    case SYS_dup:
    case SYS_dup2:
    case SYS_dup3:
    case SYS_fcntl:
    case SYS_fstat:
        return is_kept(arguments[0]) ? -EBADF : program_call(number, arguments);
    default:
        for (size_t i = 0; i < LENGTH_OF(path_calls); i++)
            if (path_calls[i].number == number)
                return call_with_path(&path_calls[i], arguments);
        return program_call(number, arguments);
    }
}

long program_file_call(long number, const long arguments[6])
{
    if (!is_redirecting || seccomp_forbids_translator)
        return program_call(number, arguments);
    long result = call_with_file_hidden(number, arguments);
    if (result != -EMFILE || !is_kept(kept) || (uint64_t)kept >= soft_limit(RLIMIT_NOFILE))
        return result;
    SYSTEM(close, kept);
    return call_with_file_hidden(number, arguments);
}
