#include "translator/linux/seccomp.h"

#include "base/array.h"
#include "translator/core/switch.h"
#include "translator/core/write_protection.h"
#include "translator/linux/scheduler/calls.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

bool seccomp_forbids_translator, seccomp_forbids_substitutes;

/* The calls of the translator and its dynamic linker, with the arguments that filters look at. */
static const struct own_call {
    int number;
    bool may_fail;
    uint32_t arguments[4];
} own_calls[] = {
    {SYS_access, true},
    {SYS_arch_prctl},
    {SYS_brk},
    {SYS_clock_gettime, true},
    {SYS_close},
    {SYS_dup},
    {SYS_execve},
    {SYS_fcntl, true, {0, F_DUPFD_CLOEXEC}},
    {SYS_fcntl, true, {0, F_GETFL}},
    {SYS_fgetxattr, true},
    {SYS_fstat}, /* needed only to start */
    {SYS_fstat, true},
    {SYS_fstatfs, true},
    {SYS_futex},
    {SYS_geteuid},
    {SYS_getpid},
    {SYS_gettid},
    {SYS_kill, true},
    {SYS_madvise, true, {0, 0, MADV_DONTDUMP}},
    {SYS_mmap, false, {0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE}},
    {SYS_mprotect, false, {0, 0, PROT_READ | PROT_WRITE | PROT_EXEC}},
    {SYS_mremap, true},
    {SYS_munmap},
    {SYS_nanosleep, true},
    {SYS_newfstatat},
    {SYS_open},
    {SYS_openat},
    {SYS_personality, true, {QUERY_PERSONALITY}},
    {SYS_prctl, true, {PR_GET_NAME}},
    {SYS_prctl, true, {PR_SET_MM}},
    {SYS_prctl, true, {PR_SET_NAME}},
    {SYS_pread64},
    {SYS_prlimit64, true},
    {SYS_read},
    {SYS_readlink, true},
    {SYS_readlinkat, true},
    {SYS_rseq, true},
    {SYS_rt_sigaction},
    {SYS_rt_sigprocmask},
    {SYS_rt_sigreturn},
    {SYS_set_robust_list, true},
    {SYS_set_tid_address, true},
    {SYS_shmat},
    {SYS_shmctl},
    {SYS_sigaltstack},
    {SYS_stat, true},
};

/* Without these, the program only sees the real files of /proc and /sys. */
static const struct own_call substituting_calls[] = {
    {SYS_fchmod},
    {SYS_fcntl, false, {0, F_ADD_SEALS}},
    {SYS_fcntl, false, {0, F_SETFD}},
    {SYS_getcwd},
    {SYS_getdents64},
    {SYS_lseek},
    {SYS_memfd_create},
    {SYS_write, false, {3}},
};

/* The virtual PMU's. Without these, only the opening and polling of its events fail. */
static const struct own_call pmu_calls[] = {
    {SYS_accept4, true},     {SYS_bind, true},
    {SYS_connect, true},     {SYS_getcpu, true},
    {SYS_getppid, true},     {SYS_listen, true},
    {SYS_poll, true},        {SYS_sched_getaffinity, true},
    {SYS_sched_yield, true}, {SYS_socket, true, {AF_UNIX, SOCK_STREAM}},
};

/* Those that it makes too where threads take turns. */
static const struct own_call scheduler_calls[] = {
    {SYS_clock_nanosleep, true},
    {SYS_getcpu, true},
    {SYS_getsockopt, true},
    {SYS_poll, true},
    {SYS_ppoll},
    {SYS_sched_getaffinity, true},
    {SYS_sched_setaffinity, true},
};

static uint32_t calculate(unsigned operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? a / b : 0;
    case BPF_OR:
        return a | b;
    case BPF_AND:
        return a & b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << b % 32;
    case BPF_RSH:
        return a >> b % 32;
    default:
        return -a;
    }
}

static uint32_t jump_distance(struct sock_filter rule, uint32_t a, uint32_t b)
{
    unsigned test = BPF_OP(rule.code);
    if (test == BPF_JA)
        return rule.k;
    bool holds = test == BPF_JEQ   ? a == b
                 : test == BPF_JGT ? a > b
                 : test == BPF_JGE ? a >= b
                                   : a & b;
    return holds ? rule.jt : rule.jf;
}

/* Runs a filter that the kernel has accepted. */
static uint32_t verdict_on(const struct sock_fprog *filter, const struct seccomp_data *call)
{
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0}, words[sizeof *call / sizeof a];
    memcpy(words, call, sizeof words);
    struct sock_filter rule;
    for (size_t i = 0; i < filter->len && !copy_checked(&rule, filter->filter + i, sizeof rule);
         i++) {
        uint32_t operand = BPF_SRC(rule.code) == BPF_X ? x : rule.k;
        unsigned class = BPF_CLASS(rule.code), mode = BPF_MODE(rule.code);
        if (class == BPF_RET)
            return BPF_RVAL(rule.code) == BPF_A ? a : rule.k;
        if (class == BPF_LD || class == BPF_LDX)
            *(class == BPF_LD ? &a : &x) = mode == BPF_ABS   ? words[rule.k / 4 % LENGTH_OF(words)]
                                           : mode == BPF_MEM ? memory[rule.k % BPF_MEMWORDS]
                                           : mode == BPF_LEN ? sizeof *call
                                                             : rule.k;
        else if (class == BPF_ST || class == BPF_STX)
            memory[rule.k % BPF_MEMWORDS] = class == BPF_ST ? a : x;
        else if (class == BPF_ALU)
            a = calculate(BPF_OP(rule.code), a, operand);
        else if (class == BPF_JMP)
            i += jump_distance(rule, a, operand);
        else if (BPF_MISCOP(rule.code) == BPF_TAX)
            x = a;
        else
            a = x;
    }
    return SECCOMP_RET_KILL;
}

static uint32_t strict_verdict_on(int number)
{
    return number == SYS_read || number == SYS_rt_sigreturn ? SECCOMP_RET_ALLOW : SECCOMP_RET_KILL;
}

/* No filter stands for the strict mode. */
static bool is_allowed(const struct sock_fprog *filter, const struct own_call *own)
{
    struct seccomp_data call = {own->number, MACHINE_AUDIT_NUMBER, (uint64_t)system_call};
    for (size_t i = 0; i < LENGTH_OF(own->arguments); i++)
        call.args[i] = own->arguments[i];
    uint32_t action = filter ? verdict_on(filter, &call) & SECCOMP_RET_ACTION_FULL
                             : strict_verdict_on(own->number);
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
           (action == SECCOMP_RET_ERRNO && own->may_fail);
}

static void try_calls(const struct sock_fprog *filter, const struct own_call *calls, size_t count)
{
    for (const struct own_call *own = calls; own < calls + count; own++) {
        if (is_allowed(filter, own))
            continue;
        seccomp_forbids_translator = seccomp_forbids_substitutes = true;
        call_rules[own->number] = own->may_fail ? CALL_IS_AVOIDED : CALL_IS_RISKED;
    }
    for (size_t i = 0; i < LENGTH_OF(substituting_calls); i++)
        seccomp_forbids_substitutes |= !is_allowed(filter, &substituting_calls[i]);
}

static void try_own_calls(const struct sock_fprog *filter)
{
    arena->snapshots.is_usable = false;
    try_calls(filter, own_calls, LENGTH_OF(own_calls));
    for (size_t i = 0; i < LENGTH_OF(pmu_calls); i++)
        if (!is_allowed(filter, &pmu_calls[i]))
            call_rules[pmu_calls[i].number] = CALL_IS_AVOIDED;
    if (threads_take_turns())
        try_calls(filter, scheduler_calls, LENGTH_OF(scheduler_calls));
}

long seccomp_install(long number, const long arguments[6])
{
    int mode = number == SYS_prctl                            ? arguments[1]
               : (int)arguments[0] == SECCOMP_SET_MODE_FILTER ? SECCOMP_MODE_FILTER
               : (int)arguments[0] == SECCOMP_SET_MODE_STRICT ? SECCOMP_MODE_STRICT
                                                              : SECCOMP_MODE_DISABLED;
    /* The filter may forbid the call that makes a page writable again. */
    if (mode != SECCOMP_MODE_DISABLED)
        write_protection_stop();
    long result = program_call(number, arguments);
    struct sock_fprog filter;
    if (!result && mode == SECCOMP_MODE_STRICT)
        try_own_calls(NULL);
    if (result >= 0 && mode == SECCOMP_MODE_FILTER &&
        !copy_checked(&filter, (void *)arguments[2], sizeof filter))
        try_own_calls(&filter);
    return result;
}
