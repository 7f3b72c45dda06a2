/* What a program sees under --pin cpus=6. These cases pass only there. */
#include "cases.h"

#include <cpuid.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
    CPUS = 6
};

static int allowed_count(pid_t tid)
{
    cpu_set_t set;
    assert(!sched_getaffinity(tid, sizeof set, &set));
    return CPU_COUNT(&set);
}

static cpu_set_t only(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    return set;
}

static void *expect_cpu(void *cpu)
{
    unsigned eax, ebx, ecx, edx;
    __cpuid(1, eax, ebx, ecx, edx);
    assert(ebx >> 24 == (intptr_t)cpu && (uint8_t)(ebx >> 16) == CPUS);
    assert(sched_getcpu() == (intptr_t)cpu && allowed_count(0) == 1);
    return NULL;
}

static void binds_its_threads(void)
{
    assert(allowed_count(0) == CPUS && sysconf(_SC_NPROCESSORS_CONF) == CPUS);
    for (intptr_t cpu = 0; cpu <= CPUS; cpu++) {
        pthread_attr_t attributes;
        pthread_t thread;
        cpu_set_t set = only(cpu);
        pthread_attr_init(&attributes);
        pthread_attr_setaffinity_np(&attributes, sizeof set, &set);
        int failure = pthread_create(&thread, &attributes, expect_cpu, (void *)cpu);
        assert(failure == (cpu < CPUS ? 0 : EINVAL));
        assert(failure || !pthread_join(thread, NULL));
    }
    assert(allowed_count(0) == CPUS && sched_getcpu() == 0);
}

static void binds_its_child(void)
{
    int ends[2], status;
    assert(!pipe(ends));
    pid_t child = fork();
    if (!child) {
        assert(read(ends[0], &status, 1) == 1);
        expect_cpu((void *)(CPUS - 1));
        return;
    }
    cpu_set_t set = only(CPUS - 1);
    assert(!sched_setaffinity(child, sizeof set, &set) && allowed_count(child) == 1);
    assert(write(ends[1], "", 1) == 1 && wait(&status) == child && !status);
}

static void asks_cpuid(void)
{
    unsigned eax, ebx, ecx, edx;
    __cpuid_count(0xb, 0, eax, ebx, ecx, edx);
    assert(ebx == 1);
    __cpuid_count(0xb, 1, eax, ebx, ecx, edx);
    assert(ebx == CPUS && eax == 3);
    __cpuid_count(0xb, 2, eax, ebx, ecx, edx);
    assert(!ebx && ecx == 2);
}

static void prints_addresses(void)
{
    printf("%p %p %p\n", __builtin_frame_address(0), (void *)arguments, (void *)arguments[0]);
}

MAIN(CASE(binds_its_threads), CASE(binds_its_child), CASE(asks_cpuid), CASE(prints_addresses))
