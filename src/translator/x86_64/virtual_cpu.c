/* It is a Skylake: PAPI's presets for it cover the most of what the engine counts. The server and
 * the client model have the same events, but GCC takes the server model to have AVX-512. */
#include "translator/x86_64/virtual_cpu.h"

#include "base/array.h"
#include "base/engine_event.h"
#include "translator/linux/code_files.h"
#include "translator/linux/virtual_cpu.h"
#include "translator/runtime/arena.h"
#include "translator/runtime/system.h"
#include "translator/x86_64/cpu_level.h"

#include <cpuid.h>
#include <dirent.h>
#include <inttypes.h>

enum {
    LEAF_CACHE_DESCRIPTORS = 2,
    LEAF_CACHES = 4,
    LEAF_PMU = 0xa,
    BRAND_LEAVES = 3,
    HYBRID = 1 << 15,
    COUNTER_BITS = 48,
    /* libpfm4's tables alone are larger, and the dynamic linker is smaller. */
    LEAST_SIZE_WITH_LIBPFM = 1 << 20,
};

#define FIRST_BRAND_LEAF 0x80000002

static const char brand[BRAND_LEAVES * 16] = "Intel Xeon (Skylake, virtual PMU)";

static bool has_looked_for_counters;

static bool is_shown(void)
{
    return arena->shows_virtual_cpu || has_looked_for_counters;
}

/* Others ask about the processor too, and `find` opens the PMU's files. So a question counts as
 * looking for counters only if the code has a text that marks their users. */
static bool is_shown_to(const char *mark, uint64_t address, long least_size)
{
    if (!is_shown() && arena->pmu.offered_counts && code_files_have_text(address, least_size, mark))
        has_looked_for_counters = true;
    return is_shown();
}

static bool are_pmu_files_shown(void)
{
    return is_shown_to("perf_event_paranoid", 0, 0);
}

/* cpuid */

/* These are the simulated caches, so that a program that sizes its data by them finds them. */
static void describe_cache(uint32_t index, uint32_t answer[4])
{
    enum {
        DATA = 1,
        CODE,
        UNIFIED,
        SELF_INITIALISING = 1 << 8
    };
    const struct model *model = &arena->model;
    const struct {
        const struct model_cache *cache;
        uint32_t level, type;
    } caches[] = {
        {&model->caches[LEVEL_L1], 1, DATA},
        {&model->l1i, 1, CODE},
        {&model->caches[LEVEL_L2], 2, UNIFIED},
        {&model->caches[LEVEL_LLC], model->caches[LEVEL_L2].size ? 3 : 2, UNIFIED},
    };
    memset(answer, 0, 4 * sizeof *answer);
    for (size_t i = 0; i < LENGTH_OF(caches); i++) {
        const struct model_cache *cache = caches[i].cache;
        if (!cache->size || index--)
            continue;
        answer[0] = SELF_INITIALISING | caches[i].level << 5 | caches[i].type;
        answer[1] = (cache->ways - 1) << 22 | (model->line_size - 1);
        answer[2] = cache->size / cache->ways / model->line_size - 1;
    }
}

static void set(uint32_t answer[4], uint32_t eax, uint32_t ebx, uint32_t ecx, uint32_t edx)
{
    memcpy(answer, (uint32_t[]){eax, ebx, ecx, edx}, 4 * sizeof *answer);
}

void virtual_cpu_cpuid(uint64_t address, uint32_t leaf, uint32_t subleaf, uint32_t answer[4])
{
    /* libpfm4 asks for leaf 0 before it makes any system call, and is often linked statically. */
    if (!(leaf ? is_shown() : is_shown_to("LIBPFM_FORCE_PMU", address, LEAST_SIZE_WITH_LIBPFM)))
        return;
    if (!leaf)
        set(answer, answer[0], signature_INTEL_ebx, signature_INTEL_ecx, signature_INTEL_edx);
    else if (leaf == 1)
        answer[0] = cpu_level_has_avx512() ? SKYLAKE_SERVER_SIGNATURE : SKYLAKE_CLIENT_SIGNATURE;
    else if (leaf == LEAF_CACHE_DESCRIPTORS)
        set(answer, 0xff01, 0, 0, 0); /* "see leaf 4" */
    else if (leaf == LEAF_CACHES && arena->model.line_size)
        describe_cache(subleaf, answer);
    else if (leaf == 7 && !subleaf)
        answer[3] &= ~HYBRID;
    else if (leaf == LEAF_PMU) /* version 4, with 7 events, 8 counters and 3 fixed ones */
        set(answer, 7 << 24 | COUNTER_BITS << 16 | 8 << 8 | 4, 0, 0, COUNTER_BITS << 5 | 3);
    else if (leaf - FIRST_BRAND_LEAF < BRAND_LEAVES)
        memcpy(answer, brand + (size_t)(leaf - FIRST_BRAND_LEAF) * 16, 16);
}

/* /proc */

static void edit_cpuinfo(struct substitute *file, const char *line, void *context)
{
    const bool *is_server = context;
    const char *const fields[][2] = {
        {"vendor_id\t: ", "GenuineIntel"},         {"cpu family\t: ", "6"},
        {"model\t\t: ", *is_server ? "85" : "94"}, {"model name\t: ", brand},
        {"stepping\t: ", *is_server ? "4" : "3"},
    };
    for (size_t i = 0; i < LENGTH_OF(fields); i++)
        if (has_prefix(line, fields[i][0])) {
            substitute_print(file, "%s%s\n", fields[i][0], fields[i][1]);
            return;
        }
    substitute_print(file, "%s\n", line);
}

void virtual_cpu_cpuinfo(struct substitute *file)
{
    if (*file->rest || !is_shown_to("PAPI_CSV_EVENT_FILE", 0, 0))
        return;
    bool is_server = cpu_level_has_avx512();
    substitute_edit(file, edit_cpuinfo, &is_server);
}

static void keep_if_permissive(struct substitute *file, const char *line, void *context)
{
    (void)context;
    if (*line < '2')
        substitute_print(file, "%s\n", line);
}

/* Above 2, or if the file is missing, PAPI and libpfm4 would not even try. */
void virtual_cpu_paranoia(struct substitute *file)
{
    if (*file->rest || !are_pmu_files_shown())
        return;
    substitute_edit(file, keep_if_permissive, NULL);
    if (file->fd < 0)
        substitute_print(file, "2\n");
}

/* /sys */

/* The files of one folder are together. */
static const char *const pmu_files[][2] = {
    {"type", "4"},
    {"rdpmc", "1"},
    {"perf_event_mux_interval_ms", "4"},
    {"caps/max_precise", "3"},
    {"caps/pmu_name", "skylake"},
    {"format/event", "config:0-7"},
    {"format/umask", "config:8-15"},
    {"format/edge", "config:18"},
    {"format/pc", "config:19"},
    {"format/any", "config:21"},
    {"format/inv", "config:23"},
    {"format/cmask", "config:24-31"},
    {"events/cpu-cycles", "event=0x3c"},
    {"events/ref-cycles", "event=0x00,umask=0x03"},
    {"events/instructions", "event=0xc0"},
    {"events/branch-instructions", "event=0xc4"},
    {"events/branch-misses", "event=0xc5"},
    {"events/cache-references", "event=0x2e,umask=0x4f"},
    {"events/cache-misses", "event=0x2e,umask=0x41"},
};

static void answer_for_pmu(struct substitute *file, const char *name)
{
    size_t length = strlen(name);
    char last[32] = "", entry[sizeof last];
    for (size_t i = 0; i < LENGTH_OF(pmu_files); i++) {
        const char *path = pmu_files[i][0];
        if (is_same_text(path, name))
            substitute_print(file, "%s\n", pmu_files[i][1]);
        if (length && (!has_prefix(path, name) || path[length] != '/'))
            continue;
        const char *rest = path + length + (length != 0), *end = last_part(rest);
        copy_text(entry, end == rest ? sizeof entry : (size_t)(end - rest), rest);
        if (!is_same_text(entry, last))
            substitute_add_name(file, entry, end == rest ? DT_REG : DT_DIR);
        copy_text(last, sizeof last, entry);
    }
    if (!length)
        substitute_add_name(file, ENGINE_PMU_FILE, DT_REG);
    if (is_same_text(name, ENGINE_PMU_FILE))
        substitute_print(file, "%" PRIx64 " %" PRIx64 "\n", ENGINE_RAW_CODE,
                         arena->pmu.offered_counts);
    file->is_absent = file->fd < 0;
}

void virtual_cpu_pmu(struct substitute *file)
{
    if (are_pmu_files_shown())
        answer_for_pmu(file, file->rest);
}

void virtual_cpu_hide(struct substitute *file)
{
    file->is_absent = are_pmu_files_shown();
}

static bool is_core_pmu(const char *name)
{
    return is_same_text(name, "cpu") || has_prefix(name, "cpu_");
}

void virtual_cpu_event_sources(struct substitute *file)
{
    if (!are_pmu_files_shown())
        return;
    if (!*file->rest) {
        substitute_add_real_names(file, is_core_pmu);
        substitute_add_name(file, "cpu", DT_DIR);
    } else if (is_same_text(file->rest, "cpu") || has_prefix(file->rest, "cpu/")) {
        answer_for_pmu(file, file->rest + strlen("cpu") + (file->rest[strlen("cpu")] == '/'));
    } else {
        file->is_absent = is_core_pmu(file->rest);
    }
}
