#include "os/file/output_file.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/file/trust.h"
#include "os/proc/sysfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

static int fail(const struct output_file *file, int code, tly_error *error)
{
    return FAIL_SYSTEM(error, code, "cannot write to %s", file->name);
}

/* Opening. These return a descriptor. */

static int share_stream(struct output_file *file, int stream, tly_error *error)
{
    if (file->kind == OUTPUT_RECORDING && isatty(stream))
        return FAIL(error, EINVAL, "a recording is binary, and %s is a terminal", file->name);
    file->is_stream = true;
    int fd = fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return fd < 0 ? fail(file, errno, error) : fd;
}

static void choose_temporary_name(struct output_file *file)
{
    snprintf(file->temporary_name, sizeof file->temporary_name, ".tallyho-%d-%" PRIx64, getpid(),
             clock_now_ns());
}

/* A temporary file with no name can't be left behind. NFS has none, nor has overlayfs before
 * Linux 6.10. */
static int create_temporary(struct output_file *file)
{
    int folder = file->resolved.folder, flags = O_WRONLY | O_CLOEXEC;
    mode_t mode = file->kind == OUTPUT_RECORDING ? 0600 : 0666;
    int fd = openat(folder, ".", flags | O_TMPFILE, mode);
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    choose_temporary_name(file);
    return openat(folder, file->temporary_name, flags | O_CREAT | O_EXCL, mode);
}

static int open_temporary(struct output_file *file, tly_error *error)
{
    AUTO_CLOSE int fd = create_temporary(file);
    if (fd < 0)
        return fail(file, errno, error);
    file->is_temporary = true;
    const struct stat *earlier = &file->resolved.status;
    if (earlier->st_mode && file->kind != OUTPUT_RECORDING) {
        /* Only root may give a file away, and some file systems have neither owners nor modes. */
        (void)!fchown(fd, geteuid() ? (uid_t)-1 : earlier->st_uid, earlier->st_gid);
        fchmod(fd, earlier->st_mode & DEFFILEMODE);
    }
    return TAKE_FD(fd);
}

static int open_in_place(struct output_file *file, tly_error *error)
{
    mode_t mode = file->resolved.status.st_mode;
    if (S_ISBLK(mode))
        return FAIL(error, EINVAL, "%s is a block device", file->name);
    file->is_stream = !S_ISREG(mode);
    file->has_old_content = S_ISREG(mode) && file->kind <= OUTPUT_FOLLOWED;
    int flags = file->kind == OUTPUT_RECORDING  ? O_TRUNC
                : file->kind == OUTPUT_APPENDED ? O_APPEND
                                                : 0;
    int fd = safe_path_open(&file->resolved, O_WRONLY | flags);
    return fd < 0 ? fail(file, fd, error) : fd;
}

/* statx tells it only since Linux 5.8. */
static long mount_of(int fd)
{
    char text[256];
    sysfs_read(text, sizeof text, "/proc/self/fdinfo/%d", fd);
    return strtol(sysfs_field(text, "mnt_id") ?: "0", NULL, 10);
}

/* It is mounted by itself, as in a container, or its folder is not ours to change. */
static bool is_fixed(const struct safe_path *resolved)
{
    return mount_of(resolved->file) != mount_of(resolved->folder) ||
           faccessat(resolved->folder, ".", W_OK, 0);
}

static bool is_kept_by_sticky_folder(const struct safe_path *resolved)
{
    struct stat folder;
    uid_t user = geteuid();
    return user && user != resolved->status.st_uid && !fstat(resolved->folder, &folder) &&
           folder.st_mode & S_ISVTX && user != folder.st_uid;
}

static bool leads_to(int fd, const struct safe_path *resolved)
{
    struct stat status;
    return !fstat(fd, &status) && is_same_file(&status, &resolved->status);
}

/* The standard stream that writes there, or the N of a /dev/fd/N that appends; or 0. */
static int stream_into(const struct safe_path *resolved)
{
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        if (leads_to(stream, resolved))
            return stream;
    uint64_t fd;
    bool appends = resolved->is_descriptor && text_to_u64(resolved->name, &fd) &&
                   leads_to((int)fd, resolved) && fcntl((int)fd, F_GETFL) & O_APPEND;
    return appends ? (int)fd : 0;
}

static int open_over_earlier(struct output_file *file, tly_error *error)
{
    const struct safe_path *resolved = &file->resolved;
    /* /dev/stdout, say: the command writes there too, so share its position and cut nothing. */
    int stream = file->kind <= OUTPUT_APPENDED ? stream_into(resolved) : 0;
    if (stream)
        return share_stream(file, stream, error);
    bool is_named_file = S_ISREG(resolved->status.st_mode) && !resolved->is_descriptor;
    if (!is_named_file || is_fixed(resolved))
        return file->kind == OUTPUT_WHOLE || (file->kind == OUTPUT_RECORDING && is_named_file)
                   ? FAIL(error, EINVAL, "%s is not an ordinary file that can be replaced",
                          file->name)
                   : open_in_place(file, error);
    if (is_kept_by_sticky_folder(resolved))
        return FAIL(error, EPERM, "%s belongs to another user", file->name);
    if (file->kind == OUTPUT_APPENDED)
        return resolved->status.st_nlink > 1 && !geteuid()
                   ? FAIL(error, EPERM, "%s has other names, so root does not add to it",
                          file->name)
                   : open_in_place(file, error);
    if (file->kind == OUTPUT_FOLLOWED && resolved->status.st_nlink == 1)
        return open_in_place(file, error);
    if (file->kind <= OUTPUT_FOLLOWED && faccessat(resolved->folder, resolved->name, W_OK, 0))
        return fail(file, errno, error);
    return open_temporary(file, error);
}

static int open_path(struct output_file *file, const char *path, tly_error *error)
{
    if (!*path)
        return FAIL(error, EINVAL, "the output's name is empty");
    int code = safe_path_resolve(&file->resolved, path, error);
    bool has_temporary = file->kind != OUTPUT_FOLLOWED && file->kind != OUTPUT_APPENDED;
    if (!code && file->resolved.file < 0 && !has_temporary) {
        bool is_new =
            !mknodat(file->resolved.folder, file->resolved.name, S_IFREG | DEFFILEMODE, 0);
        if (!is_new && errno != EEXIST)
            return fail(file, errno, error);
        file->is_placeholder = is_new && file->kind == OUTPUT_FOLLOWED;
        safe_path_close(&file->resolved);
        code = safe_path_resolve(&file->resolved, path, error);
    }
    if (code < 0) {
        error_prefix(error, "cannot write to %s", path);
        return code;
    }
    return file->resolved.file < 0 ? open_temporary(file, error) : open_over_earlier(file, error);
}

int output_file_open(struct output_file *file, const char *path, enum output_kind kind,
                     tly_error *error)
{
    bool is_dash = path && !strcmp(path, "-") && kind != OUTPUT_WHOLE;
    *file = (struct output_file){.name = is_dash ? "standard output" : path ?: "standard error",
                                 .kind = kind,
                                 .resolved = {.folder = -1, .file = -1}};
    AUTO_CLOSE int fd = path && !is_dash
                            ? open_path(file, path, error)
                            : share_stream(file, is_dash ? STDOUT_FILENO : STDERR_FILENO, error);
    guard_close(&file->resolved.file);
    TRY(fd);
    file->out = fdopen(fd, "w");
    if (!file->out)
        return fail(file, errno, error);
    fd = -1;
    setvbuf(file->out, NULL, _IOFBF, 0);
    return 0;
}

/* Publishing */

static int keep_earlier(const struct output_file *file, tly_error *error)
{
    const struct safe_path *resolved = &file->resolved;
    char old[sizeof resolved->name + sizeof ".old"];
    snprintf(old, sizeof old, "%s.old", resolved->name);
    if (resolved->status.st_size &&
        renameat(resolved->folder, resolved->name, resolved->folder, old) && errno != ENOENT)
        return FAIL_SYSTEM(error, errno, "cannot move the earlier %s aside", file->name);
    return 0;
}

static bool link_temporary(const struct output_file *file, const char *name)
{
    return !linkat(AT_FDCWD, descriptor_path(fileno(file->out)).text, file->resolved.folder, name,
                   AT_SYMLINK_FOLLOW);
}

static bool name_temporary(struct output_file *file)
{
    const struct safe_path *resolved = &file->resolved;
    if (!file->temporary_name[0]) {
        if (link_temporary(file, resolved->name))
            return true;
        choose_temporary_name(file); /* a link can't take another file's place */
        if (!link_temporary(file, file->temporary_name))
            return false;
    }
    return !renameat(resolved->folder, file->temporary_name, resolved->folder, resolved->name);
}

int output_file_publish(struct output_file *file, tly_error *error)
{
    file->is_placeholder = false;
    if (fflush(file->out) || ferror(file->out) ||
        (EXCHANGE(file->has_old_content, false) && ftruncate(fileno(file->out), ftello(file->out))))
        return fail(file, errno, error);
    if (!file->is_temporary)
        return 0;
    TRY(file->kind == OUTPUT_RECORDING ? keep_earlier(file, error) : 0);
    if (!name_temporary(file))
        return fail(file, errno, error);
    file->is_temporary = false;
    return 0;
}

int output_file_finish(struct output_file *file, tly_error *error)
{
    /* NFS reports a full disk only at a close, which must come before the earlier file goes. */
    int copy = fflush(file->out) ? -1 : fcntl(fileno(file->out), F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && close(copy))
        return fail(file, errno, error);
    return output_file_publish(file, error);
}

void output_file_close(struct output_file *file)
{
    if (!file->name)
        return;
    guard_fclose(&file->out);
    if (file->is_temporary && file->temporary_name[0])
        unlinkat(file->resolved.folder, file->temporary_name, 0);
    if (file->is_placeholder)
        unlinkat(file->resolved.folder, file->resolved.name, 0);
    safe_path_close(&file->resolved);
    *file = (struct output_file){0};
}
