#include "record/mapped_code.h"

#include "base/scope.h"
#include "base/text.h"
#include "object/elf_file.h"
#include "os/clock.h"
#include "os/file/trust.h"
#include "os/proc/memory.h"
#include "os/proc/sysfs.h"

#include <fcntl.h>
#include <limits.h>

struct file_search {
    const struct code_mapping *mapping;
    struct short_text root;
    struct object *object;
    bool met_other_file;
};

/* Takes the object if it is the mapped file. Without a build ID, only the inode and the time of
 * its last change can tell. A file server's clock may be ahead of ours. */
static bool accept_object(struct file_search *search, struct object *object, bool may_be_rewritten)
{
    const struct code_mapping *mapping = search->mapping;
    if (object && !mapping->build_id.size && *mapping->path == '/') {
        const struct stat *status = object_file_status(object);
        uint64_t changed = status->st_ctim.tv_sec * NS_PER_SECOND + status->st_ctim.tv_nsec;
        bool is_newer = may_be_rewritten && mapping->mapped_ns && changed > mapping->mapped_ns &&
                        changed <= clock_read_ns(CLOCK_REALTIME);
        /* Overlays number their layers in the upper half. */
        if (is_newer || (mapping->inode && (uint32_t)mapping->inode != (uint32_t)status->st_ino)) {
            search->met_other_file = true;
            object_close(TAKE(object));
        }
    }
    search->object = object;
    return object;
}

static bool try_link(struct file_search *search, const char *link)
{
    struct object *object;
    object_open(&object, link, &search->mapping->build_id, NULL, NULL);
    if (object && !object_rename(object, search->mapping->path))
        object_close(TAKE(object));
    /* Losing its name changes a file's time, and nothing can then overwrite it by that name. */
    return accept_object(search, object, object && object_file_status(object)->st_nlink);
}

static bool try_link_to_path(struct file_search *search, const char *link)
{
    const char *path = search->mapping->path;
    char target[PATH_MAX] = "";
    return readlink(link, target, sizeof target - 1) > 0 && text_starts_with(target, path) &&
           (!target[strlen(path)] || !strcmp(target + strlen(path), DELETED_MARK)) &&
           try_link(search, link);
}

static int try_descriptor(const char *name, void *context)
{
    struct file_search *search = context;
    return try_link_to_path(search, FORMATTED("/proc/%u/fd/%s", search->mapping->origin.pid, name));
}

/* A file that has lost its name, or never had one, can be reached through the process. */
static void search_in_process(struct file_search *search)
{
    const struct code_mapping *mapping = search->mapping;
    pid_t pid = (pid_t)mapping->origin.pid;
    struct long_text link = memory_mapped_file(pid, mapping->start, mapping->start + mapping->size);
    if (!try_link_to_path(search, FORMATTED("/proc/%d/exe", pid)) &&
        !try_link_to_path(search, link.text) && (mapping->build_id.size || mapping->inode) &&
        access(link.text, R_OK))
        sysfs_list(try_descriptor, search, "/proc/%d/fd", pid);
}

static void search_file(struct file_search *search)
{
    const struct code_mapping *mapping = search->mapping;
    const char *path = mapping->path;
    bool is_own_vdso = !strcmp(path, "[vdso]") && mapping->start > UINT32_MAX;
    bool is_file = path[0] == '/' && path[1] != '/';
    if (!is_own_vdso && !is_file)
        return;
    struct object *object = NULL;
    /* If the file is gone or half written, what is there later is not the one that was mapped. */
    if (!path_is_deleted(path)) {
        int status = object_open(&object, path, &mapping->build_id,
                                 &(struct object_search){search->root.text}, NULL);
        search->met_other_file = is_file && (status == -ENOENT || status == -ENOEXEC);
    }
    if (!accept_object(search, object, true) && is_file)
        search_in_process(search);
}

/* Takes the object, which may be NULL. */
static struct module *module_with(struct spaces *spaces, const char *path, struct build_id id,
                                  struct object *object)
{
    struct module *module = spaces_module(spaces, path, id);
    if (module && !module->object && object)
        object_snapshot(module->object = TAKE(object));
    object_close(object);
    return module;
}

static bool is_unchanged(const struct stat *then, const struct stat *now)
{
    return is_same_file(then, now) && now->st_ctim.tv_sec == then->st_ctim.tv_sec &&
           now->st_ctim.tv_nsec == then->st_ctim.tv_nsec;
}

/* A build runs its compiler hundreds of times, and a fingerprint takes milliseconds. */
static struct module *module_of_same_file(const struct spaces *spaces, const struct object *found)
{
    ARRAY_EACH (module, &spaces->modules)
        if ((*module)->object &&
            is_unchanged(object_file_status((*module)->object), object_file_status(found)) &&
            !strcmp((*module)->path, object_path(found)))
            return *module;
    return NULL;
}

static bool may_be_rebuilt(const struct object *known, const struct code_mapping *mapping)
{
    if (*mapping->path != '/' || path_is_packaged(mapping->path))
        return false;
    struct stat now;
    return (!stat(FORMATTED("/proc/%u/root%s", mapping->origin.pid, mapping->path), &now) ||
            !stat(mapping->path, &now)) &&
           !is_unchanged(object_file_status(known), &now);
}

static bool differ(const struct object *known, const struct object *found)
{
    struct build_id before = object_fingerprint(known), after = object_fingerprint(found);
    return !build_id_equal(&before, &after);
}

/* Before Linux 5.12, and for a file with no build ID, only the file tells which build it is. And
 * GNU ld gives one ID to builds that differ only in their symbols. */
struct module *mapped_module(struct spaces *spaces, const struct roots *roots,
                             const struct code_mapping *mapping)
{
    struct build_id id = mapping->build_id;
    struct module *known = id.size ? module_with(spaces, mapping->path, id, NULL) : NULL;
    if (known && known->object && !may_be_rebuilt(known->object, mapping))
        return known;
    pid_t pid = (pid_t)mapping->origin.pid;
    struct file_search search = {mapping, roots_prefix(roots, pid)};
    search_file(&search);
    if (!search.object) {
        if (!id.size && search.met_other_file)
            id = build_id_from_fingerprint(LOST_FILE_FINGERPRINT);
        return module_with(spaces, mapping->path, id, NULL);
    }
    if ((known = module_of_same_file(spaces, search.object))) {
        object_close(search.object);
        return known;
    }
    if (roots_is_foreign(roots, pid))
        object_hold_debug_file(search.object);
    id = *object_build_id(search.object);
    known = id.size ? module_with(spaces, mapping->path, id, NULL) : NULL;
    if (!id.size || (known && known->object && may_be_rebuilt(known->object, mapping) &&
                     differ(known->object, search.object)))
        object_take_fingerprint(search.object);
    return module_with(spaces, mapping->path, *object_build_id(search.object), search.object);
}

bool mapped_is_copy(pid_t pid, const struct mapping *original)
{
    struct object *object = original->module->object;
    uint64_t address;
    size_t size = 0;
    const uint8_t *code = object && object_offset_to_address(object, original->offset, &address)
                              ? object_bytes(object, address, &size)
                              : NULL;
    static const uint8_t zeros[256];
    uint8_t present[sizeof zeros];
    size = MIN(size, sizeof present);
    AUTO_CLOSE int fd = code ? open(FORMATTED("/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0 && pread(fd, present, size, (off_t)original->start) == (ssize_t)size &&
        memcmp(present, zeros, size) != 0)
        return !memcmp(present, code, size);
    /* The process has ended, or has yet to fill the memory. A program's code stays for good, but a
     * library may have been unloaded, of which no record tells. */
    return object && object_is_program(object);
}
