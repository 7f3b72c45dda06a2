/* Opens exactly the build of a module that was recorded: the file itself if it is still there, or
 * else the names that are embedded in the recording. */
#include "base/scope.h"
#include "base/text.h"
#include "object/object.h"
#include "object/python_code.h"
#include "os/clock.h"
#include "profile/names.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

static int keep(struct profile *profile, struct object *object, tly_error *error)
{
    if (ARRAY_PUSH(&profile->opened, object))
        return 0;
    object_close(object);
    return FAIL_MEMORY(error);
}

/* An object is filed under its path and build ID, and the first of a path under the path alone. */
static ssize_t embedded_number(struct names *names, const char *path, const struct build_id *id)
{
    struct {
        const char *path;
        uint8_t id[roundup(BUILD_ID_LIMIT, sizeof(char *))];
    } key = {intern_string(&names->recording->strings, path)};
    memcpy(key.id, id->bytes, BUILD_ID_LIMIT);
    return key.path ? INTERN_ITEM(&names->embedded_keys, &key, sizeof key, &names->embedded, NULL)
                    : -ENOMEM;
}

/* Takes the object. */
static int add_embedded(struct names *names, struct object *object, tly_error *error)
{
    ssize_t own = embedded_number(names, object_path(object), object_build_id(object));
    ssize_t any = embedded_number(names, object_path(object), &(struct build_id){0});
    if (own < 0 || any < 0 || names->embedded.items[own]) {
        int status = own < 0 || any < 0 ? FAIL_MEMORY(error)
                                        : object_merge(names->embedded.items[own], object, error);
        object_close(object);
        return status;
    }
    TRY(keep(names->profile, object, error));
    names->embedded.items[own] = object;
    names->embedded.items[any] = names->embedded.items[any] ?: object;
    return 0;
}

/* An export that is damaged costs its names and nothing else. */
static int import_embedded(struct names *names, tly_error *error)
{
    while (names->imported < names->recording->names.count) {
        struct interned export = names->recording->names.items[names->imported++];
        struct object *object;
        if (object_import(&object, export.bytes, export.size, NULL) >= 0)
            TRY(add_embedded(names, object, error));
    }
    return 0;
}

static bool is_from_elsewhere(const struct recording *recording)
{
    struct utsname here;
    uname(&here);
    /* Old streams name no machine, but no kernel that we run on has so small an attribute. */
    uint32_t attr_size = recording->events.items[0].attr.size;
    return (recording->host && strcmp(recording->host, here.nodename) != 0) ||
           (recording->release && strcmp(recording->release, here.release) != 0) ||
           (attr_size && attr_size < PERF_ATTR_SIZE_VER5);
}

static bool is_from_this_boot(const struct recording *recording)
{
    uint64_t boot = (clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME)) / NS_PER_SECOND;
    uint64_t written = recording->modified.tv_sec;
    return !is_from_elsewhere(recording) && (!written || written >= boot);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return (ORDER_OF(a.tv_sec, b.tv_sec) ?: ORDER_OF(a.tv_nsec, b.tv_nsec)) > 0;
}

/* A linker's new file often gets the old one's inode number, but not its generation. */
static bool has_generation(const char *path, uint32_t generation)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    unsigned present[2];
    return !generation || ioctl(fd, FS_IOC_GETVERSION, present) || present[0] == generation;
}

static bool has_identity(const char *path, const struct stat *status, struct file_identity identity)
{
    /* Overlays number their layers in the upper half. */
    return (!identity.inode || (uint32_t)identity.inode == (uint32_t)status->st_ino) &&
           has_generation(path, identity.generation);
}

static bool was_written_while_recording(const struct recording *recording,
                                        const struct module *module, struct stat *status)
{
    return !recording->is_ours && module->identity.inode && recording->created.tv_sec &&
           !stat(module->path, status) && S_ISREG(status->st_mode) &&
           !is_later(recording->created, status->st_ctim) &&
           !is_later(status->st_ctim, recording->modified) && !is_from_elsewhere(recording);
}

/* perf reads each path's build ID when it has finished, so that is not the ID of a file which gave
 * way to another while it recorded. */
static bool was_replaced(const struct recording *recording, const struct module *module)
{
    struct stat status;
    return was_written_while_recording(recording, module, &status) &&
           !has_identity(module->path, &status, module->identity);
}

/* A file that is overwritten keeps its inode, and perf's clock can't be compared with the file's.
 * Nor can we tell which of several inodes had the listed ID, once they are all gone. */
static int note_doubtful_build(struct names *names, const struct module *module, uint32_t object)
{
    uint64_t *opened = map_upsert(&names->inode_counts, object);
    if (!opened)
        return -ENOMEM;
    *opened += module->identity.inode && module->object;
    struct stat status;
    if (!module->object ||
        (*opened < 2 && !was_written_while_recording(names->recording, module, &status)))
        return 0;
    return profile_add_note(names->profile,
                            "%s changed while perf recorded, so an earlier build's samples may "
                            "have the last one's names. 'perf record --buildid-mmap' tells builds "
                            "apart.",
                            module->path);
}

/* Without a build ID, the file must at least look untouched. */
static int check_unchanged(const struct recording *recording, const char *path,
                           struct file_identity identity, tly_error *error)
{
    struct stat status;
    bool exists = path[0] == '/' && !stat(path, &status) && S_ISREG(status.st_mode);
    if (path[0] == '/' && !exists)
        return 0; /* opening it gives the cause */
    if (!(exists && identity.inode) && is_from_elsewhere(recording))
        return FAIL(error, ESTALE, "it was recorded on another system, with no build ID to check");
    if (exists && (!has_identity(path, &status, identity) ||
                   (recording->modified.tv_sec && is_later(status.st_mtim, recording->modified))))
        return FAIL(error, ESTALE, "%s has changed since it was recorded", path);
    return 0;
}

static int open_file(struct names *names, struct module *module, const struct build_id *id,
                     tly_error *error)
{
    const struct module_names *known = &names->modules.items[module->number];
    struct object_search search = {names->options->root, names->options->debuginfod,
                                   names->options->uses_cache};
    if (names->options->find_opened)
        module->object =
            names->options->find_opened(names->options->find_opened_context, module->path, id);
    if (module->object)
        return 0;
    if (known->jit_pid && !search.root && !is_from_this_boot(names->recording))
        return FAIL(error, ESTALE, "the code was generated on another system or boot");
    if (!known->jit_pid && !id->size && !search.root)
        TRY(check_unchanged(names->recording, module->path, module->identity, error));
    struct object *object;
    TRY(known->jit_pid ? generated_open(names, known->jit_pid, &object, error)
                       : object_open(&object, module->path, id, &search, error));
    TRY(keep(names->profile, object, error));
    module->object = object;
    return 0;
}

/* Each boot places the kernel elsewhere, so the recording tells where one symbol was. */
static int find_slide(struct names *names, uint64_t *slide, tly_error *error)
{
    AUTO(array_free) symbol_list found = {0};
    if (names->reference_symbol && names->reference_address)
        TRY(object_find_symbol(names->profile->running_kernel, names->reference_symbol, &found,
                               error));
    *slide = found.count ? found.items[0].address - names->reference_address : 0;
    return found.count > 0;
}

static int open_kernel(struct names *names, struct module *module, const struct build_id *id,
                       tly_error *error)
{
    struct profile *profile = names->profile;
    struct build_id running = build_id_of_kernel();
    if (!profile->running_kernel || (id->size && !build_id_equal(id, &running))) {
        struct object *kernel;
        TRY(object_open_kernel(&kernel, id, error));
        TRY(keep(profile, kernel, error));
        if (names->options->uses_cache)
            object_cache_kernel(kernel);
        profile->running_kernel = kernel;
    }
    uint64_t slide = 0;
    bool may_be_this_boot = is_from_this_boot(names->recording);
    int knows_slide = id->size || may_be_this_boot ? find_slide(names, &slide, error) : false;
    TRY(knows_slide);
    /* Modules move on their own, so only the kernel proper can be followed to another boot. */
    if (!(may_be_this_boot && !slide) && !(knows_slide && id->size && module == names->kernel))
        return FAIL(error, ESTALE, "it was recorded on another system or boot");
    names->modules.items[module->number].slide = slide;
    module->object = profile->running_kernel;
    return 0;
}

static struct build_id recorded_id(const struct names *names, const struct module *module)
{
    const struct build_id *listed = recording_build_id(names->recording, module->path);
    return module->build_id.size || !listed ? module->build_id : *listed;
}

static int find_object(struct names *names, struct module *module, struct object *earlier,
                       tly_error *error)
{
    TRY(import_embedded(names, error));
    const struct module *whole = module->in_kernel ? names_kernel(names) : module;
    if (!whole)
        return FAIL_MEMORY(error);
    struct build_id id = recorded_id(names, whole);
    ssize_t number = embedded_number(names, whole->path, &id);
    if (number < 0)
        return FAIL_MEMORY(error);
    struct object *embedded = names->embedded.items[number];
    int status = 0;
    /* A file has lines and code too. The others have only names, which may be stale. */
    if (embedded && (module->in_kernel || names->modules.items[module->number].jit_pid ||
                     !strcmp(module->path, PYTHON_PATH)))
        module->object = embedded;
    else if (module->in_kernel)
        status = open_kernel(names, module, &id, error);
    else if (id.size && earlier && object_elf(earlier))
        module->object = earlier;
    else
        status = open_file(names, module, &id, error);
    if (status == -ENOMEM || !embedded || module->object == embedded)
        return status;
    /* Other debug files may be installed here, so only a file that was touched is doubted. */
    if (module->object &&
        (!is_later(object_file_status(module->object)->st_ctim, names->recording->created) ||
         object_agrees(module->object, embedded)))
        return 0;
    if (names->reads_source)
        object_note_missing_file(embedded, module->object ? "its symbols have changed since"
                                                          : error->message);
    module->object = embedded;
    return 0;
}

static bool is_memory(const char *path)
{
    return text_starts_with(path, "//") ||
           (path[0] == '[' && strcmp(path, "[vdso]") != 0 && strcmp(path, PYTHON_PATH) != 0);
}

static int open_replaced(struct profile *profile, struct module *module, struct module_names *known)
{
    const char *path = intern_format(&profile->strings, "%s (replaced)", module->path);
    ssize_t number = path ? profile_add_object(profile, path, "") : -ENOMEM;
    TRY(number);
    profile->objects.items[number].problem =
        "it was replaced during the recording; 'perf record --buildid-mmap' tells builds apart";
    known->object = number;
    module->opened = true;
    return 0;
}

int names_open_module(struct names *names, struct module *module)
{
    if (module->opened)
        return 0;
    struct profile *profile = names->profile;
    struct module_names *known = names_of_module(names, module);
    if (!known)
        return -ENOMEM;
    if (was_replaced(names->recording, module))
        return open_replaced(profile, module, known);
    struct build_id id = recorded_id(names, module);
    ssize_t number = profile_add_object(profile, known->is_one_function ? "[bpf]" : module->path,
                                        build_id_text(&id).text);
    TRY(number);
    struct profile_object *object = &profile->objects.items[number];
    object->in_kernel = module->in_kernel;
    if (module == names->kernel)
        object->name = "[kernel]";
    known->object = number;
    module->opened = true;
    if (known->is_one_function || (!module->in_kernel && is_memory(module->path)))
        return 0;

    tly_error cause;
    int status = find_object(names, module, object->object, &cause);
    if (status < 0)
        object->problem = intern_format(&profile->strings, "%s%s%s", cause.message,
                                        cause.hint[0] ? "; " : "", cause.hint);
    object->object = object->object ?: module->object;
    return status == -ENOMEM ? status : note_doubtful_build(names, module, number);
}
