#include "translator/linux/substitute.h"

#include "base/array.h"
#include "translator/linux/address_limit.h"
#include "translator/linux/memory_calls.h"
#include "translator/linux/pinned_files.h"
#include "translator/linux/program_file.h"
#include "translator/linux/seccomp.h"
#include "translator/linux/virtual_cpu.h"
#include "translator/runtime/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* Each function is asked about its path and all beneath it, in this order. */
static const struct {
    const char *path;
    void (*answer)(struct substitute *file);
} substitutions[] = {
    {"/proc/cpuinfo", pinned_cpuinfo},
    {"/proc/loadavg", pinned_load},
    {"/proc/self/maps", pinned_mappings},
    {"/proc/stat", pinned_cpu_times},
    {"/sys/devices/system/cpu", pinned_cpu_folder},
    {"/sys/devices/system/node", pinned_node_folder},
    {"/sys/fs/cgroup", pinned_cgroups},
    {"/proc/cpuinfo", virtual_cpu_cpuinfo},
    {"/proc/sys/kernel/perf_event_paranoid", virtual_cpu_paranoia},
    {"/sys/bus/event_source/devices", virtual_cpu_event_sources},
    {"/sys/devices/cpu", virtual_cpu_pmu},
    {"/sys/devices/cpu_atom", virtual_cpu_hide},
    {"/sys/devices/cpu_core", virtual_cpu_hide},
};

enum {
    MAX_SUBSTITUTED_PATH = 224, /* a memfd's name holds it */
    MAX_SUBSTITUTE_BYTES = 16 << 20,
    /* A folder is a memfd with this mode, whose bytes are what getdents64 gives. Its descriptor
     * therefore needs no record, and survives dup and exec. */
    FOLDER_MODE = S_IFREG | S_ISVTX | 0555,
    /* Newer than the oldest headers that we build with. */
    CALL_OPENAT2 = 437,
    CALL_FACCESSAT2 = 439,
};

#define MEMFD_PREFIX "/memfd:"

/* Making the contents */

static int begin(struct substitute *file, bool is_folder)
{
    if (file->fd < 0) {
        /* Passing the limit on file sizes would raise a signal. */
        if (soft_limit(RLIMIT_FSIZE) < MAX_SUBSTITUTE_BYTES)
            return -EFBIG;
        file->fd = SYSTEM(memfd_create, file->path, MFD_CLOEXEC | MFD_ALLOW_SEALING);
        SYSTEM(fchmod, file->fd, is_folder ? FOLDER_MODE : 0444);
        file->is_folder = is_folder;
    }
    return file->fd;
}

void substitute_print(struct substitute *file, const char *format, ...)
{
    char text[PAGE_BYTES + 1];
    {
        BORROW_LIBC;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);
    }
    SYSTEM(write, begin(file, false), text, strlen(text));
}

static void add_entry(int fd, const char *name, unsigned char type)
{
    struct dirent64 entry = {.d_type = type};
    copy_text(entry.d_name, sizeof entry.d_name, name);
    entry.d_reclen = round_up(offsetof(struct dirent64, d_name) + strlen(entry.d_name) + 1, 8);
    entry.d_ino = entry.d_off = SYSTEM(lseek, fd, 0, SEEK_CUR) + entry.d_reclen;
    SYSTEM(write, fd, &entry, entry.d_reclen);
}

static void begin_folder(struct substitute *folder)
{
    if (folder->fd >= 0)
        return;
    add_entry(begin(folder, true), ".", DT_DIR);
    add_entry(folder->fd, "..", DT_DIR);
}

void substitute_add_name(struct substitute *folder, const char *name, unsigned char type)
{
    begin_folder(folder);
    add_entry(folder->fd, name, type);
}

void substitute_add_real_names(struct substitute *folder, bool (*is_hidden)(const char *name))
{
    begin_folder(folder);
    _Alignas(struct dirent64) char entries[1024];
    int real = SYSTEM(open, folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (long size; (size = SYSTEM(getdents64, real, entries, sizeof entries)) > 0;)
        for (long place = 0; place < size;) {
            const struct dirent64 *entry = (struct dirent64 *)(entries + place);
            if (entry->d_name[0] != '.' && !is_hidden(entry->d_name))
                add_entry(folder->fd, entry->d_name, entry->d_type);
            place += entry->d_reclen;
        }
    SYSTEM(close, real);
}

void substitute_edit(struct substitute *file,
                     void (*edit)(struct substitute *file, const char *line, void *context),
                     void *context)
{
    int source = EXCHANGE(file->fd, -1);
    if (source < 0)
        source = SYSTEM(open, file->path, O_RDONLY | O_CLOEXEC);
    SYSTEM(lseek, source, 0, SEEK_SET);
    char chunk[PAGE_BYTES], line[PAGE_BYTES];
    size_t length = 0;
    for (long size; (size = SYSTEM(read, source, chunk, sizeof chunk)) > 0;)
        for (long i = 0; i < size; i++)
            if (chunk[i] == '\n') {
                line[EXCHANGE(length, 0)] = '\0';
                edit(file, line, context);
            } else if (length < sizeof line - 1) {
                line[length++] = chunk[i];
            }
    SYSTEM(close, source);
}

/* Paths */

static size_t part_length(const char *path)
{
    size_t length = 0;
    while (path[length] && path[length] != '/')
        length++;
    return length;
}

/* Whether a path that starts so can lead to a substitute. This spares others any system call. */
static bool may_lead_to_substitute(const char *path)
{
    while (*path == '/' || has_prefix(path, "./"))
        path++;
    size_t length = part_length(path);
    for (size_t i = 0; i < LENGTH_OF(substitutions); i++)
        for (const char *part = substitutions[i].path; *part++; part += part_length(part))
            if (part_length(part) == length && !memcmp(part, path, length))
                return true;
    return false;
}

/* Appends the parts to an absolute path, of which the root is "". False if they don't fit. */
static bool append_parts(char *whole, const char *parts)
{
    for (size_t length; *parts; parts += length + (parts[length] == '/')) {
        length = part_length(parts);
        size_t end = strlen(whole);
        if (length == 2 && has_prefix(parts, "..")) {
            whole[end ? last_part(whole) - 1 - whole : 0] = '\0';
        } else if (length > 1 || (length && *parts != '.')) {
            if (end + length + 1 >= MAX_SUBSTITUTED_PATH)
                return false;
            whole[end] = '/';
            copy_text(whole + end + 1, length + 1, parts);
        }
    }
    return true;
}

/* Gives the path that a substituted folder stands for, in MAX_PATH_SIZE bytes, or returns false. */
static bool path_of_folder(int fd, char *path)
{
    struct stat status;
    if (SYSTEM(fstat, fd, &status) || status.st_mode != FOLDER_MODE ||
        !path_of_descriptor(fd, path) || !has_prefix(path, MEMFD_PREFIX))
        return false;
    path[strlen(path) - strlen(" (deleted)")] = '\0';
    memmove(path, path + strlen(MEMFD_PREFIX), strlen(path) + 1 - strlen(MEMFD_PREFIX));
    return true;
}

static struct substitute look_up(const char *path)
{
    struct substitute file = {path, .fd = -1};
    for (size_t i = 0; i < LENGTH_OF(substitutions) && !file.is_absent; i++) {
        if (!has_prefix(path, substitutions[i].path))
            continue;
        const char *end = path + strlen(substitutions[i].path);
        file.rest = end + (*end == '/');
        if (!*end || *end == '/')
            substitutions[i].answer(&file);
    }
    return file;
}

/* The program's calls */

/* `detail` is the argument with open's flags, access's mode or stat's buffer. A folder comes before
 * a later path. */
static const struct path_call {
    short number;
    enum {
        OPENS,
        OPENS_AS_TOLD,
        STATS,
        STATS_EXTENDED,
        CHECKS_ACCESS,
        READS_LINK,
        READS_ATTRIBUTE
    } kind;
    uint8_t path, detail;
} path_calls[] = {
    {SYS_openat, OPENS, 1, 2},
    {SYS_newfstatat, STATS, 1, 2},
    {SYS_statx, STATS_EXTENDED, 1, 4},
    {SYS_open, OPENS, 0, 1},
    {CALL_OPENAT2, OPENS_AS_TOLD, 1, 2},
    {SYS_stat, STATS, 0, 1},
    {SYS_lstat, STATS, 0, 1},
    {SYS_access, CHECKS_ACCESS, 0, 1},
    {SYS_faccessat, CHECKS_ACCESS, 1, 2},
    {CALL_FACCESSAT2, CHECKS_ACCESS, 1, 2},
    {SYS_readlink, READS_LINK},
    {SYS_readlinkat, READS_LINK, 1},
    {SYS_getxattr, READS_ATTRIBUTE},
    {SYS_lgetxattr, READS_ATTRIBUTE},
};

/* Corrects what a successful stat or statx has said of the descriptor. */
static void show_as_folder(int fd, bool is_extended, long buffer)
{
    char path[MAX_PATH_SIZE];
    void *place = (char *)buffer +
                  (is_extended ? offsetof(struct statx, stx_mode) : offsetof(struct stat, st_mode));
    uint16_t mode;
    if (!copy_checked(&mode, place, sizeof mode) && mode == FOLDER_MODE && path_of_folder(fd, path))
        copy_checked(place, &(uint16_t){S_IFDIR | 0555}, sizeof mode);
}

/* Takes the file's descriptor, unless it fails. */
static long open_substitute(struct substitute *file, long flags)
{
    if (flags & O_DIRECTORY && !file->is_folder)
        return -ENOTDIR;
    SYSTEM(lseek, file->fd, 0, SEEK_SET);
    SYSTEM(fcntl, file->fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK);
    /* The real file may have held the lowest number. */
    int other = SYSTEM(fcntl, file->fd, F_DUPFD_CLOEXEC, 0);
    int lowest = other >= 0 && other < file->fd ? other : EXCHANGE(file->fd, other);
    SYSTEM(fcntl, lowest, F_SETFD, flags & O_CLOEXEC ? FD_CLOEXEC : 0);
    return lowest;
}

static long answer(const struct path_call *call, const long arguments[6], long detail,
                   struct substitute *file)
{
    switch (call->kind) {
    case OPENS:
    case OPENS_AS_TOLD:
        return open_substitute(file, detail);
    case STATS:
    case STATS_EXTENDED:
        TRY(call->kind == STATS ? SYSTEM(fstat, file->fd, detail)
                                : SYSTEM(statx, file->fd, "", AT_EMPTY_PATH, arguments[3], detail));
        show_as_folder(file->fd, call->kind == STATS_EXTENDED, detail);
        return 0;
    case CHECKS_ACCESS:
        return detail & (file->is_folder ? W_OK : W_OK | X_OK) ? -EACCES : 0;
    case READS_LINK:
        return -EINVAL;
    default:
        return -ENODATA;
    }
}

/* Makes the call on an absolute path. If there is no substitute, it is made with `real`. */
static long call_on(const struct path_call *call, const char *path, const long real[6])
{
    long detail = real[call->detail];
    if (call->kind == OPENS_AS_TOLD)
        TRY(copy_checked(&detail, (void *)detail, sizeof detail));
    if (call->kind <= OPENS_AS_TOLD && detail & O_ACCMODE)
        return program_file_call(call->number, real);
    struct substitute file = look_up(path);
    long result = file.is_absent ? -ENOENT
                  : file.fd >= 0 ? answer(call, real, detail, &file)
                                 : program_file_call(call->number, real);
    if (file.fd >= 0)
        SYSTEM(close, file.fd);
    return result;
}

/* Links are not followed, so a path with ".." may be taken for another that it only resembles. */
static long call_with_path(const struct path_call *call, const long given[6])
{
    char path[MAX_SUBSTITUTED_PATH], start[MAX_PATH_SIZE], whole[MAX_SUBSTITUTED_PATH];
    *start = *whole = '\0';
    int folder = call->path ? given[0] : AT_FDCWD;
    long length =
        given[call->path] ? copy_string_checked(path, (char *)given[call->path], sizeof path) : 0;
    bool is_candidate =
        length > 0 && may_lead_to_substitute(path) &&
        (*path == '/' || (folder == AT_FDCWD ? SYSTEM(getcwd, start, sizeof start) > 0
                                             : path_of_descriptor(folder, start))) &&
        append_parts(whole, start) && append_parts(whole, path);
    long result =
        is_candidate ? call_on(call, whole, given) : program_file_call(call->number, given);
    if (!length && !result && call->path && (call->kind == STATS || call->kind == STATS_EXTENDED))
        show_as_folder(folder, call->kind == STATS_EXTENDED, given[call->detail]);
    if (result != -ENOTDIR || length <= 0 || *path == '/' || !path_of_folder(folder, start))
        return result;
    *whole = '\0';
    if (!append_parts(whole, start) || !append_parts(whole, path))
        return -ENOENT;
    long arguments[6];
    memcpy(arguments, given, sizeof arguments);
    arguments[call->path] = (long)whole;
    return call_on(call, whole, arguments);
}

static long list_folder(int fd, char *buffer, unsigned size)
{
    struct dirent64 entry;
    long start = SYSTEM(lseek, fd, 0, SEEK_CUR), done = 0;
    for (; SYSTEM(pread64, fd, &entry, sizeof entry, start + done) > 0; done += entry.d_reclen) {
        if (done + entry.d_reclen > size) {
            if (!done)
                return -EINVAL;
            break;
        }
        TRY(copy_checked(buffer + done, &entry, MIN(entry.d_reclen, sizeof entry)));
    }
    SYSTEM(lseek, fd, done, SEEK_CUR);
    return done;
}

long substitute_call(long number, const long arguments[6])
{
    if (seccomp_forbids_substitutes)
        return program_file_call(number, arguments);
    for (size_t i = 0; i < LENGTH_OF(path_calls); i++)
        if (path_calls[i].number == number)
            return call_with_path(&path_calls[i], arguments);
    char path[MAX_PATH_SIZE];
    long result = program_file_call(number, arguments);
    if (number == SYS_fstat && !result)
        show_as_folder(arguments[0], false, arguments[1]);
    if (number == SYS_getdents64 && result == -ENOTDIR && path_of_folder(arguments[0], path))
        return list_folder(arguments[0], (char *)arguments[1], arguments[2]);
    return result;
}
