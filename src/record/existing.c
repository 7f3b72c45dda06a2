/* Records for what was there before the recording began. Their time is 0. */
#include "record/processes.h"

#include "base/scope.h"
#include "base/text.h"
#include "object/object.h"
#include "os/proc/memory.h"
#include "os/proc/sysfs.h"

#include <limits.h>
#include <sys/mman.h>

struct survey {
    struct processes *processes;
    bool with_data;
    pid_t pid;
    struct code_mapping headers; /* the last mapping of a file's start */
    char headers_path[PATH_MAX + 16];
    int failure; /* ours; a process that can't be read has ended, or is not ours to see */
};

/* Code that was moved to other memory before we came still lies behind its file's headers. */
static int describe_copy(struct survey *survey, const struct code_mapping *mapping)
{
    const struct code_mapping *headers = &survey->headers;
    if (headers->origin.pid != mapping->origin.pid || mapping->start < headers->start)
        return 0;
    struct mapping original = {
        mapping->start, mapping->start + mapping->size,
        .module = mapped_module(&survey->processes->spaces, &survey->processes->roots, headers)};
    struct object *object = original.module ? original.module->object : NULL;
    uint64_t base;
    return object && object_offset_to_address(object, 0, &base) &&
                   object_address_to_offset(object, base + mapping->start - headers->start,
                                            &original.offset) &&
                   mapped_is_copy(survey->pid, &original)
               ? processes_map_module(survey->processes, *mapping, original)
               : 0;
}

static int describe_mapping(const struct memory_mapping *found, void *context)
{
    struct survey *survey = context;
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s%s", *found->path ? found->path : "//anon",
             found->is_deleted ? DELETED_MARK : "");
    struct code_mapping mapping = {
        .origin = {survey->pid, survey->pid},
        .start = found->start,
        .size = found->end - found->start,
        .offset = found->offset,
        .protection = PROT_READ | (found->is_executable ? PROT_EXEC : 0),
        .flags = MAP_PRIVATE,
        .path = path,
        .misc = PERF_RECORD_MISC_USER | (found->is_executable ? 0 : PERF_RECORD_MISC_MMAP_DATA),
        .inode = found->inode,
    };
    if (found->is_executable || survey->with_data)
        survey->failure = processes_map(survey->processes, &mapping);
    const struct mapping *code =
        space_find(spaces_of(&survey->processes->spaces, survey->pid), found->start);
    if (code && !code->module->object && !survey->failure) {
        survey->failure = describe_copy(survey, &mapping);
    } else if (found->inode && !found->offset) {
        survey->headers = mapping;
        survey->headers.path = memcpy(survey->headers_path, path, strlen(path) + 1);
    }
    return survey->failure;
}

static int describe_process(struct survey *survey, pid_t pid)
{
    AUTO(array_free) id_list threads = {0};
    task_list_threads(pid, &threads);
    ARRAY_EACH (tid, &threads) {
        char name[TASK_NAME_SIZE] = "";
        task_read_name(*tid, name);
        TRY(processes_name_thread(survey->processes, &(struct sample_id){pid, *tid}, name, 0));
    }
    survey->pid = pid;
    /* The list stops short if its thread ends, which the oldest are least likely to do. The first
     * has none once it has ended. */
    ARRAY_EACH (tid, &threads) {
        memory_list_mappings(*tid, describe_mapping, survey);
        if (survey->failure || (spaces_of(&survey->processes->spaces, pid) && task_is_alive(*tid)))
            break;
    }
    return survey->failure;
}

static int describe_numbered(const char *name, void *context)
{
    struct survey *survey = context;
    uint64_t pid;
    return survey->failure = text_to_u64(name, &pid) ? describe_process(survey, (pid_t)pid) : 0;
}

int processes_describe_target(struct processes *processes, const struct target *target,
                              bool with_data)
{
    struct survey survey = {processes, with_data};
    if (target->spec->kind == TARGET_COMMAND) {
        struct sample_id child = {target->launch.pid, target->launch.pid};
        return processes_name_thread(processes, &child, basename(target->spec->argv[0]), 0);
    }
    if (target_is_on_cpus(target->spec->kind)) {
        TRY(processes_name_thread(processes, &(struct sample_id){0}, "swapper", 0));
        sysfs_list(describe_numbered, &survey, "/proc");
        return survey.failure;
    }
    ARRAY_EACH (id, &target->ids) {
        struct task_status status;
        if (task_read_status(*id, &status) == 0 && !map_find(&processes->thread_counts, status.pid))
            TRY(describe_process(&survey, status.pid));
    }
    return 0;
}

bool target_has_thread(const struct target *target, pid_t tid)
{
    const struct target_spec *spec = target->spec;
    if (target_is_on_cpus(spec->kind))
        return spec->kind == TARGET_CPUS && !cpus_count(&spec->cpus);
    ARRAY_EACH (id, &target->ids)
        if (spec->kind != TARGET_THREADS || *id == tid)
            return true;
    return false;
}

/* Readers place the kernel by this symbol, which is among the first. 0 if addresses are hidden. */
static uint64_t find_kernel_start(char name[static 8])
{
    AUTO_FCLOSE FILE *symbols = fopen("/proc/kallsyms", "re");
    char line[1024];
    while (symbols && fgets(line, sizeof line, symbols)) {
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);
        const char *found = strlen(rest) > 3 ? text_trim(rest + 3) : "";
        if (!strcmp(found, "_text") || !strcmp(found, "_stext")) {
            snprintf(name, 8, "%s", found);
            return address;
        }
    }
    return 0;
}

int processes_describe_kernel(struct processes *processes)
{
    char symbol[8] = "_text", path[32];
    uint64_t start = find_kernel_start(symbol);
    snprintf(path, sizeof path, KERNEL_PATH "%s", symbol);
    const struct code_mapping kernel = {
        .origin = {.pid = KERNEL_PID},
        .start = start,
        .size = UINT64_MAX - start,
        .offset = start,
        .protection = PROT_READ | PROT_EXEC,
        .path = path,
        .build_id = build_id_of_kernel(),
        .misc = PERF_RECORD_MISC_KERNEL,
    };
    return processes_map(processes, &kernel);
}
