#include "translator/linux/pinned_files.h"

#include "base/array.h"
#include "translator/runtime/arena.h"
#include "translator/runtime/system.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#define CPU_FOLDER "/sys/devices/system/cpu"

enum {
    CACHES = 4,
    SHARED_CACHE = 3, /* its index */
    CPUINFO_BYTES = 4 * PAGE_BYTES
};

/* 0 unless they are pinned. */
static unsigned cpu_count(void)
{
    return arena->pins.cpu_count;
}

/* Whether the word is in a list with a space after each. */
static bool is_one_of(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (const char *at = list; *at; at++)
        if ((at == list || at[-1] == ' ') && has_prefix(at, word) && at[length] == ' ')
            return true;
    return false;
}

static void add_names(struct substitute *folder, const char *list, unsigned char type)
{
    for (size_t length; *list; list += length + 1) {
        char name[32];
        for (length = 0; list[length] != ' ';)
            length++;
        copy_text(name, length + 1, list);
        substitute_add_name(folder, name, type);
    }
}

static void add_numbered(struct substitute *folder, const char *prefix, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        char name[32];
        format_text(name, sizeof name, "%s%u", prefix, i);
        substitute_add_name(folder, name, DT_DIR);
    }
}

/* If the path starts with a part such as "cpu12", moves it past that and gives the number. */
static bool take_numbered(const char **path, const char *prefix, unsigned *number)
{
    if (!has_prefix(*path, prefix))
        return false;
    const char *digits = *path + strlen(prefix), *end = digits;
    for (*number = 0; *end >= '0' && *end <= '9'; end++)
        *number = *number * 10 + *end - '0';
    if (end == digits || (*end && *end != '/'))
        return false;
    *path = end + (*end == '/');
    return true;
}

static bool is_cpu_or_node(const char *name)
{
    unsigned number;
    return take_numbered(&name, "cpu", &number) || take_numbered(&name, "node", &number);
}

static void print_list(struct substitute *file, unsigned first, unsigned count)
{
    substitute_print(file, count > 1 ? "%u-%u\n" : "%u\n", first, first + count - 1);
}

/* As a list if the file's name ends so, and else as a mask. */
static void print_cpus(struct substitute *file, unsigned first, unsigned count)
{
    uint64_t mask = UINT64_MAX >> (MAX_PINNED_CPUS - count) << first;
    int digits = (cpu_count() + 3) / 4;
    if (is_same_text(file->path + strlen(file->path) - strlen("list"), "list"))
        print_list(file, first, count);
    else if (digits <= 8)
        substitute_print(file, "%0*lx\n", digits, mask);
    else
        substitute_print(file, "%0*lx,%08x\n", digits - 8, mask >> 32, (uint32_t)mask);
}

/* /proc */

/* The lines about the first real CPU, each with its terminating 0. */
struct first_cpu {
    size_t size;
    bool is_complete;
    char lines[CPUINFO_BYTES];
};

static void keep_first_cpu(struct substitute *file, const char *line, void *context)
{
    (void)file;
    static const char *const replaced[] = {"processor", "cpu MHz",        "physical id",
                                           "siblings",  "core id",        "cpu cores",
                                           "apicid",    "initial apicid", "bogomips"};
    struct first_cpu *first = context;
    size_t size = strlen(line) + 1;
    first->is_complete |= !*line || first->size + size > sizeof first->lines;
    for (size_t i = 0; i < LENGTH_OF(replaced); i++)
        if (has_prefix(line, replaced[i]))
            return;
    if (!first->is_complete)
        memcpy(first->lines + EXCHANGE(first->size, first->size + size), line, size);
}

/* It agrees with what cpuid says at that level. */
static void print_level(struct substitute *file)
{
    static const char *const flags[] = {
        [CPU_LEVEL_V2] = "fpu tsc cx8 cmov clflush mmx fxsr sse sse2 syscall nx rdtscp lm pni "
                         "ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm",
        [CPU_LEVEL_V3] = "fma movbe xsave avx f16c abm bmi1 avx2 bmi2",
        [CPU_LEVEL_V4] = "avx512f avx512dq avx512cd avx512bw avx512vl"};
    substitute_print(file,
                     "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: %d\n"
                     "model name\t: x86-64-v%u\ncache size\t: 8192 KB\nflags\t\t:",
                     arena->cpu_level == CPU_LEVEL_V4 ? 85 : 60,
                     arena->cpu_level - CPU_LEVEL_V2 + 2);
    for (size_t level = CPU_LEVEL_V2; level < LENGTH_OF(flags); level++)
        if (level <= arena->cpu_level)
            substitute_print(file, " %s", flags[level]);
    substitute_print(file, "\n");
}

void pinned_cpuinfo(struct substitute *file)
{
    if (!cpu_count() || *file->rest)
        return;
    struct first_cpu *first = reserve(sizeof *first);
    if (arena->cpu_level == CPU_LEVEL_HOST)
        substitute_edit(file, keep_first_cpu, first);
    for (unsigned cpu = 0; cpu < cpu_count(); cpu++) {
        substitute_print(file, "processor\t: %u\n", cpu);
        if (arena->cpu_level != CPU_LEVEL_HOST)
            print_level(file);
        for (char *line = first->lines; line < first->lines + first->size; line += strlen(line) + 1)
            substitute_print(file, "%s\n", line);
        substitute_print(
            file,
            "cpu MHz\t\t: 3000.000\nphysical id\t: 0\nsiblings\t: %u\ncore id\t\t: %u\n"
            "cpu cores\t: %u\napicid\t\t: %u\n\n",
            cpu_count(), cpu, cpu_count(), cpu);
    }
    release(first, sizeof *first);
}

static void edit_times(struct substitute *file, const char *line, void *context)
{
    (void)context;
    if (has_prefix(line, "cpu ")) {
        substitute_print(file, "cpu  0 0 0 %u00 0 0 0 0 0 0\n", cpu_count());
        for (unsigned cpu = 0; cpu < cpu_count(); cpu++)
            substitute_print(file, "cpu%u 0 0 0 100 0 0 0 0 0 0\n", cpu);
    } else if (has_prefix(line, "btime ")) {
        substitute_print(
            file, "intr 0\nctxt 0\n%s\nprocesses 1\nprocs_running 1\nprocs_blocked 0\nsoftirq 0\n",
            line);
    }
}

void pinned_cpu_times(struct substitute *file)
{
    if (cpu_count() && !*file->rest)
        substitute_edit(file, edit_times, NULL);
}

void pinned_load(struct substitute *file)
{
    if (cpu_count() && !*file->rest)
        substitute_print(file, "0.00 0.00 0.00 1/1 1\n");
}

/* The kernel may have merged a mapping of the program's with one of the translator's. */
static void edit_mapping(struct substitute *file, const char *line, void *context)
{
    (void)context;
    char *details;
    struct address_range rest, piece;
    {
        BORROW_LIBC;
        rest.start = strtoul(line, &details, 16);
        rest.end = strtoul(details + 1, &details, 16);
        /* The vDSO's data and the like differ between kernels. */
        if (strstr(details, " [vvar") || strstr(details, " [vsyscall]"))
            return;
    }
    while (next_program_piece(&rest, &piece))
        substitute_print(file, "%08lx-%08lx%s\n", piece.start, piece.end, details);
}

void pinned_mappings(struct substitute *file)
{
    if (arena->pins.mask & PIN_ENVIRONMENT && !*file->rest)
        substitute_edit(file, edit_mapping, NULL);
}

/* /sys */

static void copy_line(struct substitute *file, const char *line, void *context)
{
    (void)context;
    substitute_print(file, "%s\n", line);
}

/* Each CPU has caches like those of the first real one. */
static void describe_cache(struct substitute *file, const char *rest, unsigned cpu)
{
    unsigned index;
    if (!*rest) {
        add_numbered(file, "index", CACHES);
    } else if (!take_numbered(&rest, "index", &index) || index >= CACHES) {
        return;
    } else if (!*rest) {
        add_names(file,
                  "coherency_line_size id level number_of_sets shared_cpu_list shared_cpu_map size "
                  "type ways_of_associativity ",
                  DT_REG);
    } else if (is_same_text(rest, "id")) {
        print_list(file, index == SHARED_CACHE ? 0 : cpu, 1);
    } else if (is_one_of(rest, "shared_cpu_list shared_cpu_map ")) {
        print_cpus(file, index == SHARED_CACHE ? 0 : cpu, index == SHARED_CACHE ? cpu_count() : 1);
    } else {
        char real[96];
        format_text(real, sizeof real, CPU_FOLDER "/cpu0/cache/index%u/%s", index, rest);
        const char *path = EXCHANGE(file->path, real);
        substitute_edit(file, copy_line, NULL);
        file->path = path;
    }
}

static void describe_topology(struct substitute *file, const char *name, unsigned cpu)
{
    static const char core[] = "core_cpus core_cpus_list thread_siblings thread_siblings_list ";
    static const char package[] =
        "core_siblings core_siblings_list package_cpus package_cpus_list ";
    static const char numbers[] = "core_id physical_package_id ";
    if (!*name) {
        add_names(file, core, DT_REG);
        add_names(file, package, DT_REG);
        add_names(file, numbers, DT_REG);
    } else if (is_one_of(name, core)) {
        print_cpus(file, cpu, 1);
    } else if (is_one_of(name, package)) {
        print_cpus(file, 0, cpu_count());
    } else if (is_one_of(name, numbers)) {
        print_list(file, is_same_text(name, "core_id") ? cpu : 0, 1);
    }
}

/* What follows that folder in the path, or NULL. */
static const char *beneath(const char *path, const char *folder)
{
    const char *end = has_prefix(path, folder) ? path + strlen(folder) : NULL;
    return !end || !*end ? end : *end == '/' ? end + 1 : NULL;
}

static void describe_cpu(struct substitute *file, const char *rest, unsigned cpu)
{
    /* A fixed CPU level must not depend on the real caches. */
    bool has_caches = arena->cpu_level == CPU_LEVEL_HOST &&
                      !SYSTEM(access, CPU_FOLDER "/cpu0/cache/index3", F_OK);
    if (!*rest) {
        add_names(file, has_caches ? "cache topology " : "topology ", DT_DIR);
        add_names(file, "online ", DT_REG);
    } else if (is_same_text(rest, "online")) {
        print_list(file, 1, 1);
    } else if (beneath(rest, "topology")) {
        describe_topology(file, beneath(rest, "topology"), cpu);
    } else if (beneath(rest, "cache") && has_caches) {
        describe_cache(file, beneath(rest, "cache"), cpu);
    }
}

void pinned_cpu_folder(struct substitute *file)
{
    const char *rest = file->rest;
    unsigned cpu;
    if (!cpu_count())
        return;
    if (!*rest) {
        substitute_add_real_names(file, is_cpu_or_node);
        add_numbered(file, "cpu", cpu_count());
    } else if (is_one_of(rest, "online possible present ")) {
        print_list(file, 0, cpu_count());
    } else if (is_one_of(rest, "offline isolated ")) {
        substitute_print(file, "\n");
    } else if (take_numbered(&rest, "cpu", &cpu)) {
        if (cpu < cpu_count())
            describe_cpu(file, rest, cpu);
        file->is_absent = file->fd < 0;
    }
}

void pinned_node_folder(struct substitute *file)
{
    const char *rest = file->rest;
    unsigned node;
    if (!cpu_count())
        return;
    if (!*rest) {
        substitute_add_real_names(file, is_cpu_or_node);
        add_numbered(file, "node", 1);
    } else if (is_one_of(rest, "online possible has_cpu has_memory has_normal_memory ")) {
        print_list(file, 0, 1);
    } else if (take_numbered(&rest, "node", &node)) {
        if (node)
            file->is_absent = true;
        else if (!*rest)
            add_names(file, "cpulist cpumap distance meminfo ", DT_REG);
        else if (is_one_of(rest, "cpulist cpumap "))
            print_cpus(file, 0, cpu_count());
        else if (is_same_text(rest, "distance"))
            substitute_print(file, "10\n");
    }
}

void pinned_cgroups(struct substitute *file)
{
    static const char *const unlimited[][2] = {{"cpu.max", "max 100000"},
                                               {"cpu.weight", "100"},
                                               {"cpu.cfs_quota_us", "-1"},
                                               {"cpu.shares", "1024"}};
    const char *name = last_part(file->path);
    if (!cpu_count() || !has_prefix(name, "cpu") || SYSTEM(access, file->path, R_OK))
        return;
    if (is_one_of(name, "cpuset.cpus cpuset.cpus.effective cpuset.effective_cpus "))
        print_list(file, 0, cpu_count());
    for (size_t i = 0; i < LENGTH_OF(unlimited); i++)
        if (is_same_text(name, unlimited[i][0]))
            substitute_print(file, "%s\n", unlimited[i][1]);
}
