#include "translator/linux/call_writes.h"

#include "base/array.h"
#include "translator/core/write_protection.h"
#include "translator/linux/syscalls.h"

#include <limits.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum {
    SMALL_OUTPUT_BYTES = PAGE_BYTES, /* any structure, or a path */
    LARGE_OUTPUT_BYTES = 1 << 20,
    TERMINAL_IOCTLS = 'T', /* FIONREAD and its kin are among them */
    /* Newer than the oldest headers that we build with. */
    CALL_MSEAL = 462,
    PRCTL_DENY_WRITABLE_CODE = 65,
};

/* The calls that fill an array: its argument, the argument with its length, and an item's size. */
static const struct {
    uint8_t array, length, item_size;
} outputs[] = {
    [SYS_read] = {1, 2, 1},
    [SYS_pread64] = {1, 2, 1},
    [SYS_recvfrom] = {1, 2, 1},
    [SYS_getdents] = {1, 2, 1},
    [SYS_getdents64] = {1, 2, 1},
    [SYS_getrandom] = {0, 1, 1},
    [SYS_getgroups] = {1, 0, sizeof(gid_t)},
    [SYS_getxattr] = {2, 3, 1},
    [SYS_lgetxattr] = {2, 3, 1},
    [SYS_fgetxattr] = {2, 3, 1},
    [SYS_listxattr] = {1, 2, 1},
    [SYS_llistxattr] = {1, 2, 1},
    [SYS_flistxattr] = {1, 2, 1},
    [SYS_poll] = {0, 1, sizeof(struct pollfd)},
    [SYS_ppoll] = {0, 1, sizeof(struct pollfd)},
    [SYS_epoll_wait] = {1, 2, sizeof(struct epoll_event)},
    [SYS_epoll_pwait] = {1, 2, sizeof(struct epoll_event)},
    [CALL_EPOLL_PWAIT2] = {1, 2, sizeof(struct epoll_event)},
    [SYS_msgrcv] = {1, 2, 2}, /* with its type */
    [SYS_mq_timedreceive] = {1, 2, 1},
    [SYS_sendmmsg] = {1, 2, sizeof(struct mmsghdr)},
    [SYS_syslog] = {1, 2, 1},
    [SYS_mincore] = {2, 1, 1},
    [SYS_mmap] = {0, 1, 1},
    [SYS_munmap] = {0, 1, 1},
    [SYS_mremap] = {0, 1, 1},
    [SYS_mprotect] = {0, 1, 1},
    [SYS_pkey_mprotect] = {0, 1, 1},
    [SYS_madvise] = {0, 1, 1},
    [CALL_MSEAL] = {0, 1, 1},
};

/* With no page to look for, a search lifts the protection of each range. */
struct search {
    uint64_t page;
    bool is_found;
};

static void visit(struct search *search, uint64_t start, uint64_t size)
{
    if (start >= MACHINE_ADDRESS_END)
        return;
    uint64_t end = start + MIN(size, MACHINE_ADDRESS_END - start);
    if (search->page)
        search->is_found |= start < search->page + PAGE_BYTES && search->page < end;
    else
        write_protection_lift(start, end);
}

static void visit_vector(struct search *search, const struct iovec *vector, size_t count)
{
    struct iovec piece;
    for (size_t i = 0; i < MIN(count, IOV_MAX) && !copy_checked(&piece, vector + i, sizeof piece);
         i++)
        visit(search, (uint64_t)piece.iov_base, piece.iov_len);
}

static void visit_messages(struct search *search, const struct mmsghdr *messages, size_t count)
{
    struct msghdr header;
    for (size_t i = 0;
         i < MIN(count, IOV_MAX) && !copy_checked(&header, messages + i, sizeof header); i++) {
        visit(search, (uint64_t)(messages + i), sizeof *messages);
        visit(search, (uint64_t)header.msg_name, header.msg_namelen);
        visit(search, (uint64_t)header.msg_control, header.msg_controllen);
        visit_vector(search, header.msg_iov, header.msg_iovlen);
    }
}

static void visit_clone(struct search *search, const void *given)
{
    struct clone_args request = {0};
    copy_checked(&request, given, CLONE_ARGS_SIZE_VER0);
    visit(search, request.pidfd, sizeof(int));
    visit(search, request.child_tid, sizeof(pid_t));
    visit(search, request.parent_tid, sizeof(pid_t));
}

static bool may_write_anywhere(long number, const long arguments[6])
{
    switch (number) {
    case SYS_ioctl:
        return _IOC_TYPE(arguments[1]) != TERMINAL_IOCTLS;
    case SYS_mremap:
        return arguments[3] & MREMAP_FIXED;
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        return arguments[2] & PROT_GROWSDOWN;
    case SYS_bpf:
    case SYS_keyctl:
    case SYS_move_pages:
    case SYS_process_vm_writev:
    case SYS_ptrace:
    case SYS_shmat:
        return true;
    default:
        return false;
    }
}

static void visit_call(struct search *search, const struct thread *thread)
{
    long number = thread->call.number;
    const long *arguments = thread->call.arguments;
    if (may_write_anywhere(number, arguments)) {
        visit(search, 0, MACHINE_ADDRESS_END);
        return;
    }
    size_t size = SMALL_OUTPUT_BYTES;
    switch (number) {
    case SYS_write:
    case SYS_pwrite64:
        return; /* JITs write their code to files for profilers */
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_vmsplice:
    case SYS_process_vm_readv:
        visit_vector(search, (void *)arguments[1], arguments[2]);
        break;
    case SYS_recvmsg:
    case SYS_recvmmsg:
        visit_messages(search, (void *)arguments[1], number == SYS_recvmsg ? 1 : arguments[2]);
        break;
    case SYS_clone3:
        visit_clone(search, (void *)arguments[0]);
        break;
    case SYS_select:
    case SYS_pselect6:
        size += (uint32_t)arguments[0] / CHAR_BIT;
        break;
    case SYS_getsockopt:
    case SYS_semctl:
        size = LARGE_OUTPUT_BYTES;
        break;
    default:
        if ((size_t)number < LENGTH_OF(outputs) && outputs[number].item_size)
            visit(search, arguments[outputs[number].array],
                  (uint64_t)arguments[outputs[number].length] * outputs[number].item_size);
    }
    for (int i = 0; i < 6; i++)
        visit(search, arguments[i], size);
}

static bool holds_robust_futexes(void)
{
    const struct robust_list *head = NULL;
    struct robust_list first;
    size_t size;
    SYSTEM(get_robust_list, 0, &head, &size);
    return head && !copy_checked(&first, head, sizeof first) && first.next != head;
}

/* After these, the kernel writes at times of its own, or may refuse to make a page writable again.
 */
static bool rules_out_protection(long number, const long arguments[6])
{
    return number == SYS_io_setup || number == SYS_io_uring_setup || number == SYS_io_uring_enter ||
           (number == SYS_prctl && arguments[0] == PRCTL_DENY_WRITABLE_CODE) ||
           (number == SYS_exit && write_protection_is_in_use() && holds_robust_futexes());
}

void call_writes_prepare(const struct thread *thread)
{
    if (rules_out_protection(thread->call.number, thread->call.arguments))
        write_protection_stop();
    if (!write_protection_is_in_use())
        return;
    if (thread->call.number == SYS_exit)
        write_protection_forbid(thread->turn.cleared_at_exit, sizeof(pid_t));
    HOLD_IMAGE_LOCK;
    visit_call(&(struct search){0}, thread);
}

bool call_writes_are_pending(uint64_t page)
{
    struct search search = {page};
    for (const struct thread *thread = NULL; (thread = threads_next_in_call(thread));)
        visit_call(&search, thread);
    return search.is_found;
}
