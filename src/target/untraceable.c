#include "target/untraceable.h"

#include "base/array.h"
#include "base/scope.h"
#include "os/arch/system_call.h"
#include "os/file/trust.h"
#include "os/proc/memory.h"
#include "os/proc/sysfs.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

enum {
    MOST_SEGMENTS = 32,
    MOST_DYNAMIC_TAGS = 256,
    MOST_NAME_BYTES = 1 << 20 /* linkers put the imported names first */
};

#define PROGRAM_OF(pid) FORMATTED("/proc/%d/exe", pid)

static size_t read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    ssize_t length = pread(fd, buffer, size, (off_t)offset);
    return MAX(length, 0);
}

/* The size of the dynamic string table, or 0. It is in the first segment. */
static size_t find_names(int fd, uint64_t *offset)
{
    Elf64_Ehdr header = {0};
    Elf64_Phdr segments[MOST_SEGMENTS] = {0};
    Elf64_Dyn tags[MOST_DYNAMIC_TAGS + 1] = {0};
    read_at(fd, &header, sizeof header, 0);
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return 0;
    read_at(fd, segments, MIN(header.e_phnum * sizeof *segments, sizeof segments), header.e_phoff);
    uint64_t base = UINT64_MAX, size = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + MOST_SEGMENTS; segment++) {
        if (segment->p_type == PT_LOAD)
            base = MIN(base, segment->p_vaddr - segment->p_offset);
        if (segment->p_type == PT_DYNAMIC)
            read_at(fd, tags, MIN(segment->p_filesz, sizeof tags - sizeof *tags),
                    segment->p_offset);
    }
    for (const Elf64_Dyn *tag = tags; tag->d_tag; tag++) {
        if (tag->d_tag == DT_STRTAB)
            *offset = tag->d_un.d_ptr - base;
        if (tag->d_tag == DT_STRSZ)
            size = tag->d_un.d_val;
    }
    return MIN(size, MOST_NAME_BYTES);
}

enum ptrace_use untraceable_use_of_ptrace(pid_t pid)
{
    static const char *const leak_checkers[] = {"libasan.so", "liblsan.so", "__lsan_do_leak_check"};
    AUTO_CLOSE int fd = open(PROGRAM_OF(pid), O_RDONLY | O_CLOEXEC);
    uint64_t offset = 0;
    size_t size = find_names(fd, &offset);
    AUTO_FREE char *names = size ? malloc(size) : NULL;
    if (!names)
        return PTRACE_USE_NONE;
    size = read_at(fd, names, size, offset);
    for (size_t i = 0; i < LENGTH_OF(leak_checkers); i++)
        if (memmem(names, size, leak_checkers[i], strlen(leak_checkers[i])))
            return PTRACE_USE_AT_ANY_TIME;
    return memmem(names, size, "ptrace", sizeof "ptrace") ? PTRACE_USE_ON_CHILDREN
                                                          : PTRACE_USE_NONE;
}

/* The second number of a line of /proc/PID/status. */
static uint64_t effective_id(const char *status, const char *key)
{
    const char *ids = sysfs_field(status, key) ?: "";
    return strtoull(ids + strcspn(ids, "\t"), NULL, 10);
}

static bool lacks_privileges(pid_t pid, const struct stat *file)
{
    bool sets_user = file->st_mode & S_ISUID;
    bool sets_group = file->st_mode & S_ISGID && file->st_mode & S_IXGRP;
    bool has_capabilities = getxattr(PROGRAM_OF(pid), "security.capability", NULL, 0) > 0;
    char status[16384];
    struct statvfs mount;
    if ((!sets_user && !sets_group && !has_capabilities) ||
        sysfs_read(status, sizeof status, "/proc/%d/status", pid) < 0 ||
        sysfs_field_number(status, "NoNewPrivs", 10) || statvfs(PROGRAM_OF(pid), &mount) ||
        mount.f_flag & ST_NOSUID)
        return false;
    return (sets_user && effective_id(status, "Uid") != file->st_uid) ||
           (sets_group && effective_id(status, "Gid") != file->st_gid) ||
           (has_capabilities && geteuid() && !sysfs_field_number(status, "CapPrm", 16));
}

/* It does not if it is a script's, or names a descriptor. */
static bool leads_to(pid_t pid, uint64_t path_address, const struct stat *file)
{
    char given[PATH_MAX + 1] = "";
    memory_read(pid, path_address, given, PATH_MAX);
    struct stat found;
    return !stat(FORMATTED("/proc/%d/%s/%s", pid, *given == '/' ? "root" : "cwd", given), &found) &&
           is_same_file(&found, file);
}

static uint64_t plant_own_path(pid_t pid, uint64_t stack)
{
    uint64_t words[2] = {0}, address = stack - sizeof words;
    memcpy(words, "/proc/self/exe", sizeof "/proc/self/exe");
    for (size_t i = 0; i < LENGTH_OF(words); i++)
        if (ptrace(PTRACE_POKEDATA, pid, address + i * sizeof *words, words[i]))
            return 0;
    return address;
}

bool untraceable_repeat_exec(pid_t pid)
{
    struct stat file;
    if (stat(PROGRAM_OF(pid), &file) || !lacks_privileges(pid, &file))
        return false;
    uint64_t stack = system_call_first_stack(pid), count;
    if (memory_read_word(pid, stack, &count))
        return false;
    uint64_t arguments = stack + sizeof count, environment = arguments + (count + 1) * sizeof count;
    uint64_t path = memory_auxiliary_value(pid, AT_EXECFN);
    if (!leads_to(pid, path, &file))
        path = plant_own_path(pid, stack);
    return path && system_call_plant_exec(pid, path, arguments, environment);
}
