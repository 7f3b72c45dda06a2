#include "translator/linux/identity.h"

#include "translator/linux/memory_calls.h"
#include "translator/linux/program_file.h"
#include "translator/runtime/system.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

enum {
    EXEC_ONLY_CHECKS = 0x10000 /* AT_EXECVE_CHECK */
};

/* After fexecve, Linux 6.14 names the process for the file, and no longer for the descriptor's
 * number. The same release added this flag. */
static bool is_named_for_file(const char *name)
{
    return has_prefix(name, "/dev/fd/") && last_part(name) == name + strlen("/dev/fd/") &&
           SYSTEM(execveat, -1, "", NULL, NULL, AT_EMPTY_PATH | EXEC_ONLY_CHECKS) == -EBADF;
}

void identity_set_name(const char *name, int fd)
{
    static char path[MAX_PATH_SIZE];
    if (is_named_for_file(name) && path_of_descriptor(fd, path)) {
        char *remark = strstr(last_part(path), " (deleted)");
        if (remark)
            *remark = '\0';
        name = path;
    }
    SYSTEM(prctl, PR_SET_NAME, last_part(name));
}

/* The kernel keeps the executable while any of it is mapped, so this puts copies in its place. The
 * translator is the first object. */
static int replace_with_copies(struct dl_phdr_info *object, size_t info_size, void *context)
{
    (void)info_size, (void)context;
    for (const Elf64_Phdr *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        uint64_t address = object->dlpi_addr + segment->p_vaddr;
        uint64_t start = round_down(address, PAGE_BYTES);
        size_t size = round_up(address + segment->p_filesz, PAGE_BYTES) - start;
        int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
        long copy = SYSTEM(mmap, 0, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
        if (is_failure(copy))
            break;
        memcpy((void *)copy, (void *)start, size);
        if (SYSTEM(mprotect, copy, size, protection) ||
            is_failure(SYSTEM(mremap, copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start)))
            SYSTEM(munmap, copy, size);
    }
    return 1;
}

static long describe(struct prctl_mm_map layout, int fd)
{
    layout.exe_fd = fd;
    return SYSTEM(prctl, PR_SET_MM, PR_SET_MM_MAP, &layout, sizeof layout);
}

void identity_set(struct prctl_mm_map layout, int fd)
{
    /* Some kernels refuse a break below the data, so the data is said to end at the break. */
    layout.brk = layout.brk ?: (uint64_t)SYSTEM(brk, 0);
    layout.start_data = layout.end_data = layout.start_brk = layout.brk;
    long result = describe(layout, fd);
    if (result == -EBUSY) {
        dl_iterate_phdr(replace_with_copies, NULL);
        result = describe(layout, fd);
    }
    if (!result)
        return;
    /* Where this fails too, the translator's own arguments still read as the program's. */
    describe(layout, -1);
    program_file_keep(fd);
}
