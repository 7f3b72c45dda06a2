/* Reading the calling thread's hardware counters with no system call. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)

static inline void pmu_register_request(struct perf_event_attr *attr)
{
    (void)attr; /* mapping the event is the request */
}

/* Intel's top-down metrics share one register of fractions, and read() resets it and the slots. */
static inline bool pmu_register_is_readable(uint32_t number)
{
    const uint32_t metrics = 1U << 29, slots = 1U << 30 | 3;
    return !(number & metrics) && number != slots;
}

/* A thread can move to another core type just before it reads, and a register that is not there
 * would fault. Every type has six general counters and three fixed ones. */
static inline bool pmu_register_is_on_every_core(uint32_t number)
{
    const uint32_t first_fixed = 1U << 30;
    return number < 6 || number - first_fixed < 3;
}

/* Without the fence, two reads can pass each other. */
static inline uint64_t pmu_register_read(uint32_t number)
{
    uint64_t low, high;
    __asm__ volatile("lfence; rdpmc" : "=a"(low), "=d"(high) : "c"(number) : "memory");
    return high << 32 | low;
}

#elif defined(__aarch64__)

/* The kernel refuses user access to a counter that it chains from two. */
static inline void pmu_register_request(struct perf_event_attr *attr)
{
    const uint64_t is_long = 1, wants_user_access = 2;
    if (!(attr->config1 & is_long))
        attr->config1 |= wants_user_access;
}

/* 31 event counters, and then the cycle counter. */
static inline bool pmu_register_is_readable(uint32_t number)
{
    return number < 32;
}

/* Each entry of the table below fills a power of two of bytes. */
#ifdef __ARM_FEATURE_BTI_DEFAULT
#define PMU_ENTRY_SHIFT "4"
#define PMU_ENTRY(name) "bti j; mrs %0, " name "; b 2f; nop\n"
#else
#define PMU_ENTRY_SHIFT "3"
#define PMU_ENTRY(name) "mrs %0, " name "; b 2f\n"
#endif

/* The register's name is part of the instruction, so this jumps into a table. Without the barrier,
 * the read could pass the work before it. */
static inline uint64_t pmu_register_read(uint32_t number)
{
    uint64_t value;
    /* clang-format off */
    __asm__ volatile("adr %0, 1f; add %0, %0, %w1, uxtw " PMU_ENTRY_SHIFT "; isb; br %0; 1:\n"
                     ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,"
                     "26,27,28,29,30\n"
                     PMU_ENTRY("pmevcntr\\n\\()_el0")
                     ".endr\n"
                     PMU_ENTRY("pmccntr_el0")
                     "2:"
                     : "=&r"(value) : "r"(number) : "memory");
    /* clang-format on */
    return value;
}

#else

static inline void pmu_register_request(struct perf_event_attr *attr)
{
    (void)attr;
}

static inline bool pmu_register_is_readable(uint32_t number)
{
    (void)number;
    return false;
}

static inline uint64_t pmu_register_read(uint32_t number)
{
    (void)number;
    __builtin_unreachable();
}

#endif

#if !defined(__x86_64__)
/* Linux does not support user access across Arm's core types. */
static inline bool pmu_register_is_on_every_core(uint32_t number)
{
    (void)number;
    return false;
}
#endif
