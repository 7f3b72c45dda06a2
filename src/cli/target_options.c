#include "cli/target_options.h"

#include "base/scope.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>

static int choose_kind(struct target_spec *spec, enum target_kind kind, tly_error *error)
{
    /* A cgroup is counted on CPUs, so -a and -C go with -G. */
    bool is_on_cpus = target_is_on_cpus(spec->kind) && target_is_on_cpus(kind);
    if (spec->kind != TARGET_COMMAND && spec->kind != kind && !is_on_cpus)
        return FAIL(error, EINVAL, "give one kind of target: -p, -t, or CPUs and a cgroup");
    spec->kind = MAX(spec->kind, kind);
    return 0;
}

static int parse_ids(struct target_spec *spec, enum target_kind kind, const char *argument,
                     tly_error *error)
{
    TRY(choose_kind(spec, kind, error));
    AUTO_FREE char *copy = strdup(argument);
    if (!copy)
        return FAIL_MEMORY(error);
    size_t before = spec->ids.count;
    char *rest;
    /* pidof separates with spaces, and pgrep with line ends. */
    for (char *word = copy; (word = strtok_r(word, ", \t\r\n", &rest)); word = NULL) {
        uint64_t id;
        if (!text_to_u64(word, &id) || !id || id > INT_MAX) {
            int code = FAIL(error, EINVAL, "'%s' is not a process or thread number", word);
            error_hint(error, "for a program by its name, write -p \"$(pidof NAME)\"");
            return code;
        }
        if (!ARRAY_PUSH(&spec->ids, (pid_t)id))
            return FAIL_MEMORY(error);
    }
    return spec->ids.count > before ? 0 : FAIL(error, EINVAL, "the list is empty");
}

static int parse_processes(void *spec, const char *argument, tly_error *error)
{
    return parse_ids(spec, TARGET_PROCESSES, argument, error);
}

static int parse_threads(void *spec, const char *argument, tly_error *error)
{
    return parse_ids(spec, TARGET_THREADS, argument, error);
}

static int parse_cpus(void *field, const char *argument, tly_error *error)
{
    struct target_spec *spec = field;
    TRY(choose_kind(spec, TARGET_CPUS, error));
    if (!argument)
        return 0;
    struct cpus listed;
    TRY(cpus_parse(&listed, argument, error));
    CPUS_EACH (cpu, &listed)
        cpus_add(&spec->cpus, cpu);
    return cpus_count(&listed) ? 0 : FAIL(error, EINVAL, "the list is empty");
}

static int parse_cgroup(void *field, const char *argument, tly_error *error)
{
    struct target_spec *spec = field;
    if (spec->cgroup)
        return FAIL(error, EINVAL, "give it once, with commas between the cgroups");
    spec->cgroup = argument;
    return choose_kind(spec, TARGET_CGROUP, error);
}

/* clang-format off */
#define TASK_OPTIONS \
    {"pid", 'p', "PIDS", parse_processes, 0, "running processes, with their threads and children"}, \
    {"no-existing-children", 0, NULL, option_flag, \
     offsetof(struct target_spec, omits_existing_children), \
     "with -p, leave out children that are already running"}, \
    {"tid", 't', "TIDS", parse_threads, 0, "running threads"}
/* clang-format on */

const struct command_option task_options[] = {TASK_OPTIONS, {0}};

const struct command_option target_options[] = {
    TASK_OPTIONS,
    {"all-cpus", 'a', NULL, parse_cpus, 0, "everything that runs on any CPU"},
    {"cpu", 'C', "CPUS", parse_cpus, 0, "everything that runs on these CPUs, such as 0,2-5"},
    {"cgroup", 'G', "CGROUPS", parse_cgroup, 0, "everything in these cgroups"},
    {0},
};

int target_options_finish(struct target_spec *spec, char **operands, tly_error *error)
{
    spec->argv = operands[0] ? operands : NULL;
    if (spec->omits_existing_children && spec->kind != TARGET_PROCESSES)
        return FAIL(error, EINVAL, "--no-existing-children has no effect without -p");
    if (spec->argv || spec->kind != TARGET_COMMAND)
        return 0;
    int code = FAIL(error, EINVAL, "nothing to measure");
    error_hint(error, "give a command after --, or one of -p PID, -t TID, -a, -C CPUS, -G CGROUP");
    return code;
}
