#include "os/file/safe_path.h"

#include "base/scope.h"
#include "os/file/trust.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/vfs.h>

enum {
    MOST_LINKS = 40 /* as in the kernel */
};

static int fail(int code, tly_error *error)
{
    return FAIL(error, code, "%s", strerror(code));
}

static bool is_at(const struct stat *file, const char *path)
{
    struct stat status;
    return !stat(path, &status) && is_same_file(file, &status);
}

/* Root suspects all others. A plain user has colleagues, and suspects only what anyone could have
 * put there. In a user namespace, the system's /dev/stdout and /proc/self seem to be nobody's. */
static bool is_planted(const struct safe_path *resolved)
{
    struct stat folder;
    if (trust_user(resolved->status.st_uid))
        return false;
    if (fstat(resolved->folder, &folder) || folder.st_mode & S_IWOTH)
        return true;
    return !geteuid() && !is_at(&folder, "/dev") && !is_at(&folder, "/proc");
}

static int look_at(struct safe_path *resolved, int flags, tly_error *error)
{
    guard_close(&resolved->file);
    resolved->status = (struct stat){0};
    resolved->file = openat(resolved->folder, resolved->name, flags | O_PATH | O_CLOEXEC);
    if (resolved->file < 0)
        return errno == ENOENT ? 0 : fail(errno, error);
    return fstat(resolved->file, &resolved->status) ? fail(errno, error) : 0;
}

static int enter(struct safe_path *resolved, tly_error *error)
{
    if (!S_ISDIR(resolved->status.st_mode))
        return fail(resolved->file < 0 ? ENOENT : ENOTDIR, error);
    guard_close(&resolved->folder);
    resolved->folder = TAKE_FD(resolved->file);
    return 0;
}

static int walk(struct safe_path *resolved, const char *path, int *links_left, tly_error *error);

static int follow_text(struct safe_path *resolved, int *links_left, tly_error *error)
{
    AUTO_FREE char *text = calloc(1, PATH_MAX);
    if (!text)
        return FAIL_MEMORY(error);
    if (readlinkat(resolved->file, "", text, PATH_MAX - 1) < 0)
        return fail(errno, error);
    return --*links_left < 0 ? fail(ELOOP, error) : walk(resolved, text, links_left, error);
}

static int follow(struct safe_path *resolved, int *links_left, tly_error *error)
{
    bool is_suspect = is_planted(resolved);
    uid_t owner = resolved->status.st_uid;
    struct statfs system;
    /* Only the kernel can follow those in /proc, whose text may name nothing. */
    resolved->is_descriptor =
        !fstatfs(resolved->folder, &system) && system.f_type == PROC_SUPER_MAGIC;
    TRY(resolved->is_descriptor ? look_at(resolved, 0, error)
                                : follow_text(resolved, links_left, error));
    struct stat folder = resolved->status;
    if (!is_suspect ||
        ((S_ISDIR(folder.st_mode) || !fstat(resolved->folder, &folder)) && folder.st_uid == owner))
        return 0;
    int code = FAIL(error, EPERM, "a link of user %u leads out of that user's folders", owner);
    error_hint(error, "if you trust the link, give its target's path instead");
    return code;
}

static int step(struct safe_path *resolved, const char *name, size_t length, int *links_left,
                tly_error *error)
{
    if (length > NAME_MAX)
        return fail(ENAMETOOLONG, error);
    *(char *)mempcpy(resolved->name, name, length) = '\0';
    resolved->is_descriptor = false;
    TRY(look_at(resolved, O_NOFOLLOW, error));
    return S_ISLNK(resolved->status.st_mode) ? follow(resolved, links_left, error) : 0;
}

static int walk(struct safe_path *resolved, const char *path, int *links_left, tly_error *error)
{
    for (;;) {
        /* Only the first name, the root's, and the last, after a closing slash, can be empty. */
        size_t length = strcspn(path, "/");
        TRY(step(resolved, *path ? path : ".", MAX(length, 1), links_left, error));
        if (!path[length])
            return 0;
        TRY(enter(resolved, error));
        path += length + strspn(path + length, "/");
    }
}

static bool is_caller_of_sudo(uid_t user)
{
    uint64_t caller;
    return text_to_u64(secure_getenv("SUDO_UID") ?: "", &caller) && caller == user;
}

int safe_path_resolve(struct safe_path *resolved, const char *path, tly_error *error)
{
    *resolved = (struct safe_path){.file = -1};
    resolved->folder = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    if (resolved->folder < 0 || !*path)
        return fail(*path ? errno : ENOENT, error);
    TRY(walk(resolved, path, &(int){MOST_LINKS}, error));
    uid_t owner = resolved->status.st_uid;
    if (S_ISFIFO(resolved->status.st_mode) && !resolved->is_descriptor && is_planted(resolved) &&
        !is_caller_of_sudo(owner))
        return FAIL(error, EPERM, "it is a named pipe of user %u", owner);
    return 0;
}

int safe_path_open(const struct safe_path *resolved, int flags)
{
    return descriptor_reopen(resolved->file, flags);
}

void safe_path_close(struct safe_path *resolved)
{
    guard_close(&resolved->file);
    guard_close(&resolved->folder);
}
