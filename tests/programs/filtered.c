/* Runs a command under a seccomp filter.
 *
 * filtered ERRNO COMMAND...: perf_event_open fails with that error, as in container runtimes. With
 * 0, the filter lets the call through.
 * filtered old COMMAND...: the calls and flags that Linux 5.4 lacks fail as they do there. So do
 * the calls of 5.1 to 5.3, such as pidfd_open and clone3, which the sandboxes of its time refuse.
 */
#include "base/array.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The calls in a range fail if one of their arguments is in a range too. */
struct refusal {
    unsigned first_call, last_call;
    unsigned argument, lowest, highest;
    unsigned code;
};

static const struct refusal of_old_kernel[] = {
    {SYS_pidfd_send_signal, ~0U, 0, 0, ~0U, ENOSYS},
    {SYS_madvise, SYS_madvise, 2, 22, 99, EINVAL},          /* from MADV_POPULATE_READ on */
    {SYS_prctl, SYS_prctl, 0, 57, 0xffff, EINVAL},          /* from PR_SET_IO_FLUSHER on */
    {SYS_ptrace, SYS_ptrace, 0, 0x420f, 0x42ff, EIO},       /* after PTRACE_GET_SYSCALL_INFO */
    {SYS_mremap, SYS_mremap, 3, 4, ~0U, EINVAL},            /* MREMAP_DONTUNMAP */
    {SYS_memfd_create, SYS_memfd_create, 1, 8, 31, EINVAL}, /* MFD_NOEXEC_SEAL and MFD_EXEC */
    {SYS_getrandom, SYS_getrandom, 2, 4, ~0U, EINVAL},      /* GRND_INSECURE */
};

static int install(struct refusal refusal)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, refusal.first_call, 0, 5),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, refusal.last_call, 4, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 offsetof(struct seccomp_data, args) + refusal.argument * sizeof(__u64)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, refusal.lowest, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, refusal.highest, 1, 0),
        BPF_STMT(BPF_RET | BPF_K,
                 refusal.code ? SECCOMP_RET_ERRNO | refusal.code : SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){LENGTH_OF(rules), rules});
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    int failure = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (!strcmp(argv[1], "old"))
        for (size_t i = 0; i < LENGTH_OF(of_old_kernel); i++)
            failure |= install(of_old_kernel[i]);
    else
        failure |= install((struct refusal){SYS_perf_event_open, SYS_perf_event_open, 0, 0, ~0U,
                                            strtoul(argv[1], NULL, 10)});
    if (!failure)
        execvp(argv[2], argv + 2);
    perror("filtered");
    return 1;
}
