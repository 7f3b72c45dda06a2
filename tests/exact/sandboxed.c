/* A program that allows itself only the few system calls that it makes. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

int main(int argc, char **argv)
{
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  ALLOW(openat),
                                  ALLOW(write),
                                  ALLOW(mmap),
                                  ALLOW(munmap),
                                  ALLOW(exit),
                                  ALLOW(clone),
                                  BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)};
    (void)argc;
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (!strcmp(argv[1], "strict"))
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    else
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
              &(struct sock_fprog){sizeof rules / sizeof *rules, rules});
    if (!strcmp(argv[1], "writes"))
        open("log", O_WRONLY | O_CREAT, 0600);
    if (!strcmp(argv[1], "maps"))
        munmap(mmap(0, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(argv[0], O_RDONLY), 0), 1);
    if (!strcmp(argv[1], "forks") && !syscall(SYS_clone, 0, 0, 0, 0, 0))
        syscall(SYS_exit, 0);
    syscall(SYS_exit, write(1, "done\n", 5) != 5);
}
