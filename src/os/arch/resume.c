#include "os/arch/resume.h"

#include "os/arch/registers.h"

#include <signal.h>

#if defined(__aarch64__)

/* At a hit, the kernel turns the thread's breakpoints off, and on again after one step. PTRACE_CONT
 * would cancel that step and leave them off for good. The step's end is not reported to us. */
int resume_request(pid_t tid)
{
    const unsigned long long step_is_due = 1 << 21; /* PSTATE.SS */
    struct user_regs_struct registers = {0};
    read_registers(tid, &registers);
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, tid, NULL, &info);
    /* A thread that enters a signal handler during the step stops once more, with this code. */
    bool entered_handler = info.si_signo == SIGTRAP && info.si_code == SIGTRAP;
    return registers.pstate & step_is_due || entered_handler ? PTRACE_SINGLESTEP : PTRACE_CONT;
}

#else

int resume_request(pid_t tid)
{
    (void)tid;
    return PTRACE_CONT;
}

#endif
