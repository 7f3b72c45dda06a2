/* The signals that one translator sends to another. */
#pragma once

#include <signal.h>
#include <stdbool.h>

enum {
    DISGUISE = 0x7a110000
};

/* The kernel lets no thread send another a signal with one of the kernel's own codes. So the sender
 * disguises the code, and the receiver's handler restores it. */
static inline void signal_code_disguise(siginfo_t *info)
{
    info->si_errno = DISGUISE | info->si_code;
    info->si_code = SI_SIGIO;
}

static inline void signal_code_restore(siginfo_t *info)
{
    if (info->si_code == SI_SIGIO && (info->si_errno & ~0xffff) == DISGUISE) {
        info->si_code = info->si_errno & 0xffff;
        info->si_errno = 0;
    }
}

/* It only calls the `prompted` hook, and the program never sees it. A real fault that merges with
 * it comes again. */
#define PROMPT ((siginfo_t){.si_signo = SIGFPE, .si_errno = DISGUISE, .si_code = SI_QUEUE})

static inline bool signal_is_prompt(const siginfo_t *info)
{
    return info->si_signo == PROMPT.si_signo && info->si_errno == PROMPT.si_errno &&
           info->si_code == PROMPT.si_code;
}
