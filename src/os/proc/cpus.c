#include "os/proc/cpus.h"

#include "base/array.h"
#include "base/text.h"
#include "os/proc/sysfs.h"

#include <ctype.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static bool take_cpu(const char **at, unsigned long *cpu)
{
    *at += strspn(*at, WHITE_SPACE);
    if (!isdigit((unsigned char)**at))
        return false;
    char *end;
    *cpu = strtoul(*at, &end, 10);
    *at = end + strspn(end, WHITE_SPACE);
    return *cpu < CPUS_LIMIT;
}

static bool take_range(const char **at, struct cpus *cpus)
{
    unsigned long first, last;
    if (!take_cpu(at, &first))
        return false;
    last = first;
    if (**at == '-') {
        ++*at;
        if (!take_cpu(at, &last))
            return false;
    }
    for (unsigned long cpu = first; cpu <= last; cpu++)
        cpus_add(cpus, (int)cpu);
    return first <= last;
}

int cpus_parse(struct cpus *cpus, const char *text, tly_error *error)
{
    *cpus = (struct cpus){0};
    for (const char *at = text + strspn(text, WHITE_SPACE); *at; at += *at == ',')
        if (!take_range(&at, cpus) || (*at && *at != ','))
            return FAIL(error, EINVAL, "'%s' is not a list of CPUs, such as 0,2-5", text);
    return 0;
}

static int read_list(struct cpus *cpus, const char *path, tly_error *error)
{
    char text[CPUS_LIMIT * 3];
    ssize_t length = sysfs_read(text, sizeof text, "%s", path);
    if (length < 0)
        return FAIL_SYSTEM(error, (int)length, "cannot read %s", path);
    return cpus_parse(cpus, text, error);
}

int cpus_online(struct cpus *cpus, tly_error *error)
{
    return read_list(cpus, CPU_FOLDER "/online", error);
}

int cpus_present(struct cpus *cpus, tly_error *error)
{
    return read_list(cpus, CPU_FOLDER "/present", error);
}

void cpus_add(struct cpus *cpus, int cpu)
{
    cpus->bits[cpu / 64] |= 1ULL << cpu % 64;
}

bool cpus_has(const struct cpus *cpus, int cpu)
{
    return cpu >= 0 && cpu < CPUS_LIMIT && cpus->bits[cpu / 64] >> cpu % 64 & 1;
}

int cpus_count(const struct cpus *cpus)
{
    int count = 0;
    for (size_t i = 0; i < LENGTH_OF(cpus->bits); i++)
        count += __builtin_popcountll(cpus->bits[i]);
    return count;
}

int cpus_next(const struct cpus *cpus, int after)
{
    for (int cpu = after + 1; cpu < CPUS_LIMIT; cpu = (cpu | 63) + 1) {
        uint64_t rest = cpus->bits[cpu / 64] >> cpu % 64;
        if (rest)
            return cpu + __builtin_ctzll(rest);
    }
    return -1;
}

bool cpus_run_on(const struct cpus *cpus, void *(*work)(void *context), void *context)
{
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t where;
    pthread_attr_init(&where);
    pthread_t thread;
    bool has_run =
        !pthread_attr_setaffinity_np(&where, sizeof cpus->bits, (const cpu_set_t *)cpus->bits) &&
        !pthread_attr_setsigmask_np(&where, &all) &&
        !pthread_create(&thread, &where, work, context) && !pthread_join(thread, NULL);
    pthread_attr_destroy(&where);
    return has_run;
}
