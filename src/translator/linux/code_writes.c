#include "translator/linux/code_writes.h"

#include "translator/core/mappings.h"
#include "translator/core/switch.h"
#include "translator/core/write_protection.h"
#include "translator/linux/memory_calls.h"
#include "translator/runtime/arena.h"

#include <linux/magic.h>
#include <sys/ptrace.h>
#include <sys/vfs.h>

/* Spares other programs a system call for each write. */
static bool has_opened_memory;

void code_writes_note_opening(const char *path)
{
    char copy[64];
    const char *name = copy_string_checked(copy, path, sizeof copy) > 0 ? last_part(copy) : "";
    has_opened_memory |= is_same_text(name, "mem");
    /* Protected pages would show in the list of mappings. */
    if (is_same_text(name, "maps") || is_same_text(name, "smaps"))
        write_protection_withdraw();
}

static bool is_of_this_process(const char *path)
{
    char own[32];
    format_text(own, sizeof own, "/proc/%d/", thread_current()->task->pid);
    return has_prefix(path, own);
}

long code_writes_write(long number, const long arguments[6])
{
    long size = program_call(number, arguments);
    int fd = arguments[0];
    struct statfs system;
    char path[MAX_PATH_SIZE];
    if (!has_opened_memory || size <= 0 || SYSTEM(fstatfs, fd, &system) ||
        system.f_type != PROC_SUPER_MAGIC || !path_of_descriptor(fd, path) ||
        !is_same_text(last_part(path), "mem"))
        return size;
    if (!is_of_this_process(path))
        report_failure("wrote to another process's memory, which the translator can't follow");
    bool has_offset = number != SYS_write && number != SYS_writev && arguments[3] != -1;
    uint64_t start = has_offset ? arguments[3] : SYSTEM(lseek, fd, 0, SEEK_CUR) - size;
    HOLD_IMAGE_LOCK;
    mappings_invalidate(start, start + size);
    return size;
}

long code_writes_ptrace(const long arguments[6])
{
    long result = program_call(SYS_ptrace, arguments), request = arguments[0];
    if (!result &&
        (request == PTRACE_TRACEME || request == PTRACE_ATTACH || request == PTRACE_SEIZE))
        arena->has_tracer = true;
    if (!result &&
        (request == PTRACE_POKETEXT || request == PTRACE_POKEDATA || request == PTRACE_POKEUSER ||
         request == PTRACE_SETREGS || request == PTRACE_SETREGSET || request == PTRACE_SINGLESTEP))
        report_failure(
            "changed or stepped a process with ptrace, which the translator can't follow");
    return result;
}
