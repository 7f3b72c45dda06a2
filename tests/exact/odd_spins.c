/* Spin loops that have no backward jump. Another thread ends each, or with "alarm" a signal does.
 */
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* Each goes on at `next`, which points at its start until it is told to end. */
void *volatile next;
void by_return(void), by_call(void), by_indirect_call(void), by_pointer(void), by_far_return(void);
void by_iret(void), leave(void);
__asm__(".pushsection .text\n"
        "leave: ret\n"
        "by_return: push next(%rip); ret\n"
        "1: pop %rax\n"
        "by_call: lea leave(%rip), %rax; cmp %rax, next(%rip); je 2f; call 1b; 2: ret\n"
        "1: pop %rax; lea leave(%rip), %rax; cmp %rax, next(%rip); je 2f\n"
        "by_indirect_call: lea 1b(%rip), %rax; call *%rax; 2: ret\n"
        "by_pointer: jmp *next(%rip)\n"
        "by_far_return: mov %cs, %eax; push %rax; push next(%rip); lretq\n"
        "by_iret: mov %rsp, %rcx; mov %ss, %eax; push %rax; push %rcx; pushf; mov %cs, %eax\n"
        "push %rax; push next(%rip); iretq\n"
        ".popsection");

static void tell(int signal)
{
    (void)signal;
    next = leave;
}

static void *sleep_and_tell(void *unused)
{
    usleep(1000);
    tell(0);
    return unused;
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*spin)(void);
    } loops[] = {{"return", by_return},   {"call", by_call}, {"indirect_call", by_indirect_call},
                 {"pointer", by_pointer}, {"iret", by_iret}, {"far_return", by_far_return}};
    assert(count == 3);
    size_t i = 0;
    while (strcmp(loops[i].name, words[1]) != 0)
        assert(++i < sizeof loops / sizeof *loops);
    signal(SIGALRM, tell);
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        next = loops[i].spin;
        if (!strcmp(words[2], "alarm"))
            ualarm(1000, 0);
        else
            assert(!pthread_create(&thread, NULL, sleep_and_tell, NULL) && !pthread_detach(thread));
        loops[i].spin();
    }
    return 0;
}
