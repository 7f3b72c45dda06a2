/* Which tables of names are kept in the cache, and under what names: the kernel's, and those from
 * a distribution's compressed debug files. Making them would take most of a small report's time. */
#include "object/internal.h"
#include "os/file/trust.h"
#include "os/proc/sysfs.h"

#include <zlib.h>

enum {
    /* Smaller debug files are read at once, and of larger ones a report needs too little. */
    SMALLEST_CACHED_FILE = 256 << 10,
    LARGEST_CACHED_FILE = 16 << 20
};

/* The names hold for one boot, while the same modules are at the same addresses. */
static bool name_kernel_entry(struct cache_entry *entry)
{
    AUTO_FCLOSE FILE *boot = sysfs_open("/proc/sys/kernel/random/boot_id");
    AUTO_FCLOSE FILE *modules = sysfs_open("/proc/modules");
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
    snprintf(entry->name, sizeof entry->name, "kernel-%s-%lx.names", boot_id, checksum);
    return true;
}

bool cached_name_entry(struct object *object, const char *kind, struct cache_entry *entry)
{
    if (!object->search.uses_cache)
        return false;
    if (object->is_kernel)
        return name_kernel_entry(entry);
    /* Entries are found by build ID, so another user's program could pass for a system library. */
    if (!trust_user(object->file.status.st_uid))
        return false;
    Elf *debug = elf_section_named(object->file.elf, ".debug_info").handle
                     ? NULL
                     : locate_debug_file(object);
    size_t size = 0;
    elf_rawfile(debug, &size);
    snprintf(entry->name, sizeof entry->name, "%s-%zx-" TLY_VERSION ".%s",
             build_id_text(&object->file.build_id).text, size, kind);
    return object->file.build_id.size && size >= SMALLEST_CACHED_FILE &&
           size <= LARGEST_CACHED_FILE &&
           elf_section_named(debug, ".debug_info").header.sh_flags & SHF_COMPRESSED;
}

void object_cache_kernel(struct object *object)
{
    object->search.uses_cache = true;
}
