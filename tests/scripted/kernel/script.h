/* A kernel that answers as a test tells it to. It is linked in place of src/os/perf/kernel.c. */
#pragma once

#include "base/array.h"
#include "os/perf/kernel.h"

struct scripted_event {
    struct perf_event_attr attr;
    pid_t tid;
    int cpu, fd;
    struct scripted_event *leader; /* itself, if it leads */
    bool is_open, is_enabled;
    uint64_t value, enabled_ns, running_ns, lost; /* what a read gives */
    unsigned reads;                               /* so far, this one not included */
    struct perf_event_mmap_page *page;            /* once it is mapped; a ring follows it */
    size_t mapped_pages;
};

#define LINUX(major, minor) ((major) << 8 | (minor))

/* Any function may be NULL. A negative errno value fails the call. */
struct script {
    unsigned version; /* such as LINUX(5, 4), which refuses all that came later; 0 for the latest */
    bool is_unprivileged; /* its rings are then held to the limits on locked memory, too */
    int page_size;        /* what getpagesize gives; 0 for this machine's */
    int (*driver)(struct scripted_event *event); /* see machines.h */
    int (*on_open)(struct scripted_event *event);
    /* Runs for each event that a read covers. SCRIPT_END_OF_FILE makes the read give nothing. */
    int (*on_read)(struct scripted_event *event);
    int (*on_map)(struct scripted_event *event);
    int (*on_ioctl)(struct scripted_event *event, unsigned long request, uintptr_t argument);
    /* A folder that stands for / under /sys, /proc/sys and /proc/cpuinfo, beneath script_file's. */
    const char *root;
    ARRAY(struct scripted_event *) events; /* all that were opened, in order */
};

enum {
    SCRIPT_END_OF_FILE = 1
};

extern struct script script;

/* Forgets all events and files. The machine then has two CPUs and no PMU in /sys. It suits
 * cmocka_unit_test_setup. */
int script_reset(void **state);
/* Gives the machine a file, such as "/sys/bus/event_source/devices/cpu/type". */
void script_file(const char *path, const char *text);
/* Makes those CPUs the present and online ones. */
void script_cpus(const char *list);
void script_pmu_file(const char *pmu, const char *name, const char *text);
/* Takes the caller's capabilities away, at this level of perf_event_paranoid. */
void script_unprivileged(int paranoid);
/* Gives it a core PMU with `event` and `umask` fields. `cpus` is NULL unless it is hybrid. */
void script_core_pmu(const char *name, int type, const char *cpus);
