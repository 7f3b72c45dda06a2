/* The kernel lets no thread send another a signal with one of the kernel's own codes. So one
 * translator disguises the code, and the handler of the other restores it. */
#pragma once

#include <signal.h>

enum {
    DISGUISE = 0x7a110000
};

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
