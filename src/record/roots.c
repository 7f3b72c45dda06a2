#include "record/roots.h"

#include "base/scope.h"
#include "os/file/trust.h"

#include <fcntl.h>

struct root {
    int folder, mounts; /* without its namespace, the folder would lose what is mounted in it */
    struct stat folder_status, mounts_status;
    size_t users;
};

static struct root *root_of(const struct roots *roots, pid_t pid)
{
    const uint64_t *entry = map_find(&roots->by_process, pid);
    return entry ? (struct root *)(uintptr_t)*entry : NULL;
}

static void release(struct root *root)
{
    if (!root || --root->users)
        return;
    guard_close(&root->folder);
    guard_close(&root->mounts);
    free(root);
}

void roots_forget(struct roots *roots, pid_t pid)
{
    release(root_of(roots, pid));
    map_remove(&roots->by_process, pid);
}

static bool assign(struct roots *roots, pid_t pid, struct root *root)
{
    root->users++;
    roots_forget(roots, pid);
    bool is_added = map_put(&roots->by_process, pid, (uintptr_t)root);
    if (!is_added)
        release(root);
    return is_added;
}

static struct short_text link_of(pid_t pid, const char *name)
{
    struct short_text path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
    return path;
}

static bool identify(struct root *root, pid_t pid)
{
    return !stat(link_of(pid, "root").text, &root->folder_status) &&
           !stat(link_of(pid, "ns/mnt").text, &root->mounts_status);
}

static bool is_same_root(const struct root *a, const struct root *b)
{
    return is_same_file(&a->folder_status, &b->folder_status) &&
           is_same_file(&a->mounts_status, &b->mounts_status);
}

bool roots_look(struct roots *roots, pid_t pid)
{
    struct root ours = {0}, found = {0};
    if (!identify(&found, pid) || !identify(&ours, getpid()))
        return true; /* a process that has ended keeps its parent's */
    if (is_same_root(&found, &ours)) {
        roots_forget(roots, pid);
        return true;
    }
    MAP_EACH (entry, &roots->by_process)
        if (is_same_root(&found, (struct root *)(uintptr_t)entry->value))
            return assign(roots, pid, (struct root *)(uintptr_t)entry->value);
    AUTO_CLOSE int folder = open(link_of(pid, "root").text, O_PATH | O_CLOEXEC);
    if (folder < 0)
        return true;
    struct root *root = malloc(sizeof *root);
    if (!root)
        return false;
    *root = found;
    root->folder = TAKE_FD(folder);
    root->mounts = open(link_of(pid, "ns/mnt").text, O_RDONLY | O_CLOEXEC);
    return assign(roots, pid, root);
}

bool roots_fork(struct roots *roots, pid_t parent, pid_t child)
{
    struct root *root = root_of(roots, parent);
    return !root || assign(roots, child, root);
}

bool roots_is_foreign(const struct roots *roots, pid_t pid)
{
    return root_of(roots, pid);
}

struct short_text roots_prefix(const struct roots *roots, pid_t pid)
{
    /* A process may change its root without starting a program. */
    struct short_text present = link_of(pid, "root");
    const struct root *root = root_of(roots, pid);
    struct root now;
    return root && (!identify(&now, pid) || is_same_root(&now, root))
               ? descriptor_path(root->folder)
               : present;
}

void roots_free(struct roots *roots)
{
    MAP_EACH (entry, &roots->by_process)
        release((struct root *)(uintptr_t)entry->value);
    map_free(&roots->by_process);
}
