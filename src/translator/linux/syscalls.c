#include "translator/linux/syscalls.h"

#include "base/array.h"
#include "base/random.h"
#include "translator/core/arch.h"
#include "translator/core/switch.h"
#include "translator/core/tasks.h"
#include "translator/core/write_protection.h"
#include "translator/linux/address_limit.h"
#include "translator/linux/clone.h"
#include "translator/linux/code_files.h"
#include "translator/linux/code_writes.h"
#include "translator/linux/exec.h"
#include "translator/linux/memory_calls.h"
#include "translator/linux/memory_locks.h"
#include "translator/linux/pinned_cpus.h"
#include "translator/linux/scheduler/calls.h"
#include "translator/linux/scheduler/poll_call.h"
#include "translator/linux/seccomp.h"
#include "translator/linux/signals.h"
#include "translator/linux/snapshot_files.h"
#include "translator/linux/substitute.h"
#include "translator/linux/user_dispatch.h"
#include "translator/runtime/arena.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

/* Newer than the oldest headers that we build with. */
enum {
    CALL_PROCESS_MADVISE = 440,
    PRCTL_USER_DISPATCH = 59
};

long pinned_random_bytes(struct thread *thread, char *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = random_next(&thread->random_state);
        TRY(copy_checked(bytes + done, &word, MIN(sizeof word, size - done)));
    }
    return size;
}

static long control_process(struct thread *thread, const long arguments[6])
{
    if (arguments[0] == PRCTL_USER_DISPATCH)
        return user_dispatch_set(thread, arguments);
    if (arguments[0] == PR_SET_SECCOMP)
        return seccomp_install(SYS_prctl, arguments);
    long result = program_call(SYS_prctl, arguments);
    if (arguments[0] == PR_SET_NAME)
        task_rename(thread->task);
    return result;
}

long syscalls_make(struct thread *thread, long number, long arguments[6])
{
    long result;
    if (user_dispatch_takes(thread, number, &result) ||
        syscall_make_own(number, arguments, &result))
        return result;
    return threads_take_turns() ? calls_make(thread, number, arguments)
                                : syscalls_forward(thread, number, arguments);
}

long syscalls_forward(struct thread *thread, long number, long arguments[6])
{
    switch (number) {
    case SYS_mmap:
        return memory_mmap(arguments);
    case SYS_munmap:
        return memory_munmap(arguments);
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        return memory_mprotect(number, arguments);
    case SYS_mremap:
        return memory_mremap(arguments);
    case SYS_remap_file_pages:
        return memory_remap_file_pages(arguments);
    case SYS_madvise:
        return memory_madvise(arguments);
    case CALL_PROCESS_MADVISE:
        return memory_process_madvise(number, arguments);
    case SYS_brk:
        return memory_brk(arguments);
    case SYS_mlockall:
        return memory_lock_all(arguments[0]);
    case SYS_open:
    case SYS_openat:
        code_writes_note_opening((const char *)arguments[number == SYS_openat]);
        return code_files_opened(substitute_call(number, arguments),
                                 arguments[1 + (number == SYS_openat)]);
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
        return code_writes_write(number, arguments);
    case SYS_ptrace:
        return code_writes_ptrace(arguments);
    case SYS_shmat:
        return memory_shmat(arguments);
    case SYS_shmdt:
        return memory_shmdt(arguments);
    case SYS_ioctl:
        if ((uint32_t)arguments[1] == UFFDIO_REGISTER) {
            write_protection_stop();
            mappings_may_block = true;
        }
        return program_call(number, arguments);
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
        return clone_make(thread, number, arguments);
    case SYS_exit_group:
        code_files_check();
        if (!(thread->clone_flags & CLONE_VM) || thread->clone_flags & CLONE_THREAD)
            snapshot_files_save();
        return clone_exit(thread, number, arguments[0]);
    case SYS_exit:
        return clone_exit(thread, number, arguments[0]);
    case SYS_execve:
    case SYS_execveat:
        return exec_make(thread, number, arguments);
    case SYS_rt_sigaction:
        return signals_sigaction(thread, arguments);
    case SYS_rt_sigprocmask:
        return signals_sigprocmask(thread, arguments);
    case SYS_sigaltstack:
        return signals_sigaltstack(thread, arguments);
    case SYS_rt_sigreturn:
        return signals_sigreturn(thread);
    case SYS_rt_sigsuspend:
        return signals_wait(thread, number, arguments, (void *)arguments[0]);
    case SYS_seccomp:
        return seccomp_install(number, arguments);
    case SYS_prctl:
        return control_process(thread, arguments);
    case SYS_getrlimit:
    case SYS_setrlimit:
    case SYS_prlimit64:
        return address_limit_call(number, arguments);
    case SYS_sched_getaffinity:
    case SYS_sched_setaffinity:
    case SYS_getcpu:
    case SYS_sysinfo:
        return pinned_cpus_call(thread, number, arguments);
    case SYS_rseq:
        /* The kernel could not tell when a thread is in a translated critical section. */
        return -ENOSYS;
    case SYS_getrandom:
        return arena->pins_random ? pinned_random_bytes(thread, (char *)arguments[0], arguments[1])
                                  : program_call(number, arguments);
    default:
        return is_poll_call(number) ? signals_wait(thread, number, arguments,
                                                   (void *)poll_call_mask(number, arguments))
                                    : substitute_call(number, arguments);
    }
}
