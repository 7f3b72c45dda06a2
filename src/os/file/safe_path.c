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
static bool is_planted(const struct place *place)
{
    struct stat folder;
    if (trust_user(place->status.st_uid))
        return false;
    if (fstat(place->folder, &folder) || folder.st_mode & S_IWOTH)
        return true;
    return !geteuid() && !is_at(&folder, "/dev") && !is_at(&folder, "/proc");
}

static int look_at(struct place *place, int flags, tly_error *error)
{
    guard_close(&place->file);
    place->status = (struct stat){0};
    place->file = openat(place->folder, place->name, flags | O_PATH | O_CLOEXEC);
    if (place->file < 0)
        return errno == ENOENT ? 0 : fail(errno, error);
    return fstat(place->file, &place->status) ? fail(errno, error) : 0;
}

static int enter(struct place *place, tly_error *error)
{
    if (!S_ISDIR(place->status.st_mode))
        return fail(place->file < 0 ? ENOENT : ENOTDIR, error);
    guard_close(&place->folder);
    place->folder = TAKE_FD(place->file);
    return 0;
}

static int walk(struct place *place, const char *path, int *links_left, tly_error *error);

static int follow_text(struct place *place, int *links_left, tly_error *error)
{
    AUTO_FREE char *text = calloc(1, PATH_MAX);
    if (!text)
        return FAIL_MEMORY(error);
    if (readlinkat(place->file, "", text, PATH_MAX - 1) < 0)
        return fail(errno, error);
    return --*links_left < 0 ? fail(ELOOP, error) : walk(place, text, links_left, error);
}

static int follow(struct place *place, int *links_left, tly_error *error)
{
    bool is_suspect = is_planted(place);
    uid_t owner = place->status.st_uid;
    struct statfs system;
    /* Only the kernel can follow those in /proc, whose text may name nothing. */
    place->is_descriptor = !fstatfs(place->folder, &system) && system.f_type == PROC_SUPER_MAGIC;
    TRY(place->is_descriptor ? look_at(place, 0, error) : follow_text(place, links_left, error));
    struct stat folder = place->status;
    if (!is_suspect ||
        ((S_ISDIR(folder.st_mode) || !fstat(place->folder, &folder)) && folder.st_uid == owner))
        return 0;
    int code = FAIL(error, EPERM, "a link of user %u leads out of that user's folders", owner);
    error_hint(error, "if you mean to go where it leads, name that place");
    return code;
}

static int step(struct place *place, const char *name, size_t length, int *links_left,
                tly_error *error)
{
    if (length > NAME_MAX)
        return fail(ENAMETOOLONG, error);
    *(char *)mempcpy(place->name, name, length) = '\0';
    place->is_descriptor = false;
    TRY(look_at(place, O_NOFOLLOW, error));
    return S_ISLNK(place->status.st_mode) ? follow(place, links_left, error) : 0;
}

static int walk(struct place *place, const char *path, int *links_left, tly_error *error)
{
    for (;;) {
        /* Only the first name, the root's, and the last, after a closing slash, can be empty. */
        size_t length = strcspn(path, "/");
        TRY(step(place, *path ? path : ".", MAX(length, 1), links_left, error));
        if (!path[length])
            return 0;
        TRY(enter(place, error));
        path += length + strspn(path + length, "/");
    }
}

static bool is_caller_of_sudo(uid_t user)
{
    uint64_t caller;
    return text_to_u64(secure_getenv("SUDO_UID") ?: "", &caller) && caller == user;
}

int place_find(struct place *place, const char *path, tly_error *error)
{
    *place = (struct place){.file = -1};
    place->folder = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    if (place->folder < 0 || !*path)
        return fail(*path ? errno : ENOENT, error);
    TRY(walk(place, path, &(int){MOST_LINKS}, error));
    uid_t owner = place->status.st_uid;
    if (S_ISFIFO(place->status.st_mode) && !place->is_descriptor && is_planted(place) &&
        !is_caller_of_sudo(owner))
        return FAIL(error, EPERM, "it is a named pipe of user %u", owner);
    return 0;
}

int place_open(const struct place *place, int flags)
{
    return descriptor_reopen(place->file, flags);
}

void place_close(struct place *place)
{
    guard_close(&place->file);
    guard_close(&place->folder);
}
