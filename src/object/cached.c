/* The two things that would take most of a small report's time: the kernel's list of names, and
 * inflating the debug files of a distribution's libraries. */
#include "object/cache.h"
#include "object/internal.h"
#include "os/kernel.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
    NAME_SIZE = 96,
    /* Smaller files inflate at once, and larger ones would take too much of the disk. */
    SMALLEST_CACHED_FILE = 256 << 10,
    LARGEST_CACHED_FILE = 32 << 20
};

/* A table is a u64 count, this for each function in order, and their names. */
struct cached_function {
    struct span span;
    uint64_t name; /* its offset in the table */
};

static FILE *open_description(const char *path)
{
    int fd = kernel_open(path, 0);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

/* The names hold for one boot, while the same modules are at the same addresses. */
static bool name_kernel_table(char name[NAME_SIZE])
{
    AUTO_FCLOSE FILE *boot = open_description("/proc/sys/kernel/random/boot_id");
    AUTO_FCLOSE FILE *modules = open_description("/proc/modules");
    char boot_id[40];
    if (!boot || fscanf(boot, "%39s", boot_id) != 1)
        return false;
    AUTO_FREE char *line = NULL;
    unsigned long checksum = 0;
    for (size_t size = 0; modules && getline(&line, &size, modules) > 0;) {
        const char *address = strstr(line, " 0x") ?: "";
        checksum = crc32_z(checksum, (const Bytef *)line, strcspn(line, " "));
        checksum = crc32_z(checksum, (const Bytef *)address, strlen(address));
    }
    snprintf(name, NAME_SIZE, "kernel-%s-%lx.names", boot_id, checksum);
    return true;
}

static bool write_table(int fd, void *context)
{
    const struct object *object = context;
    AUTO_FCLOSE FILE *out = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
    if (!out)
        return false;
    fwrite(&(uint64_t){object->functions.count}, sizeof(uint64_t), 1, out);
    uint64_t name = sizeof(uint64_t) + object->functions.count * sizeof(struct cached_function);
    ARRAY_EACH (function, &object->functions) {
        fwrite(&(struct cached_function){function->span, name}, sizeof(struct cached_function), 1,
               out);
        name += strlen(function->symbol) + 1;
    }
    ARRAY_EACH (function, &object->functions)
        fwrite(function->symbol, strlen(function->symbol) + 1, 1, out);
    return !fflush(out) && !ferror(out);
}

static bool read_table(struct object *object, const char *name)
{
    AUTO_CLOSE int fd = cache_open(name);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return false;
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    object->cached_names = (struct iovec){bytes, status.st_size};
    struct cursor table = cursor_over(bytes, status.st_size);
    uint64_t count = cursor_u64(&table);
    const struct cached_function *entries = cursor_items(&table, count, sizeof *entries);
    if (!entries || !count || entries[count - 1].name >= (uint64_t)status.st_size || table.end[-1])
        return false;
    object->cached_count = count;
    object->list_functions = NULL;
    return true;
}

static struct cached_function *entries_of(const struct object *object)
{
    return (struct cached_function *)((uint64_t *)object->cached_names.iov_base + 1);
}

static const char *name_of(const struct object *object, const struct cached_function *entry)
{
    return (char *)object->cached_names.iov_base +
           MIN(entry->name, object->cached_names.iov_len - 1);
}

ssize_t cached_find_function(struct object *object, uint64_t address)
{
    const struct cached_function *entry =
        spans_search(entries_of(object), object->cached_count, sizeof *entry, address);
    ssize_t number = entry ? functions_other(object, &entry->span) : -1;
    if (number >= 0)
        object->functions.items[number].symbol = name_of(object, entry);
    return number;
}

void cached_list_function(struct object *object, const char *name)
{
    for (size_t i = 0; i < object->cached_count; i++) {
        const struct cached_function *entry = &entries_of(object)[i];
        if (!strcmp(name_of(object, entry), name)) {
            (void)ARRAY_PUSH(&object->functions,
                             (struct function){entry->span, name_of(object, entry)});
            return;
        }
    }
}

void object_cache_kernel(struct object *object)
{
    char name[NAME_SIZE];
    object->search.uses_cache = true;
    if (!name_kernel_table(name) || read_table(object, name))
        return;
    functions_load(object);
    cache_add(name, write_table, object);
}

static bool write_inflated(int fd, void *compressed)
{
    size_t size;
    const char *bytes = elf_rawfile(compressed, &size);
    if (write(fd, bytes, size) != (ssize_t)size)
        return false;
    AUTO(elf_file_close) struct elf_file copy = {elf_begin(fd, ELF_C_RDWR, NULL)};
    for (struct elf_section section = {0}; elf_section_next(copy.elf, &section);) {
        if (section.header.sh_flags & SHF_COMPRESSED && elf_compress(section.handle, 0, 0) < 0)
            return false;
        /* Every section moves, so each must be read before any is written. */
        elf_getdata(section.handle, NULL);
    }
    elf_flagelf(copy.elf, ELF_C_SET, ELF_F_DIRTY);
    return elf_update(copy.elf, ELF_C_WRITE) >= 0;
}

static bool open_inflated(struct object *object, const char *name)
{
    AUTO_CLOSE int fd = cache_open(name);
    if (fd < 0 || elf_file_map(&object->inflated_file, fd) < 0)
        return false;
    if (!build_id_equal(&object->inflated_file.build_id, &object->build_id) ||
        !elf_section_named(object->inflated_file.elf, ".debug_info").handle)
        elf_file_close(&object->inflated_file);
    return object->inflated_file.elf;
}

Elf *cached_inflated(struct object *object, Elf *file)
{
    size_t size = 0;
    elf_rawfile(file, &size);
    if (!object->search.uses_cache || !object->build_id.size || size < SMALLEST_CACHED_FILE ||
        size > LARGEST_CACHED_FILE ||
        !(elf_section_named(file, ".debug_info").header.sh_flags & SHF_COMPRESSED))
        return file;
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s-%zx.debug", build_id_text(&object->build_id).text, size);
    if (!open_inflated(object, name)) {
        cache_add(name, write_inflated, file);
        open_inflated(object, name);
    }
    return object->inflated_file.elf ?: file;
}
