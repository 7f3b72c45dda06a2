#include "base/scope.h"
#include "base/text.h"
#include "exact/arena.h"
#include "exact/benchmark_functions.h"
#include "exact/code_mappings.h"
#include "exact/responder.h"
#include "exact/snapshots.h"
#include "os/clock.h"
#include "os/proc/memory.h"
#include "os/process/segment.h"

#include <string.h>
#include <sys/personality.h>

#define TRANSLATOR_NAME "tallyho-translator"

#if defined(__x86_64__)
#include <cpuid.h>

/* The registers that the kernel saves, as XCR0 has them. */
static unsigned enabled_state(void)
{
    unsigned low;
    __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
    return low;
}

bool exact_has_cpu_level(enum cpu_level level)
{
    unsigned eax, ebx, ecx = 0, edx;
    __get_cpuid(1, &eax, &ebx, &ecx, &edx);
    bool has_v2 = (ecx & CPU_V2_FEATURES) == CPU_V2_FEATURES;
    bool has_v3 = (ecx & CPU_V3_FEATURES) == CPU_V3_FEATURES &&
                  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) &&
                  (ebx & CPU_V3_LEAF_7_FEATURES) == CPU_V3_LEAF_7_FEATURES;
    bool has_v4 = has_v3 && (ebx & CPU_V4_LEAF_7_FEATURES) == CPU_V4_LEAF_7_FEATURES &&
                  (enabled_state() & CPU_V4_STATE) == CPU_V4_STATE;
    return (int)level <= (!has_v2 ? CPU_LEVEL_HOST : CPU_LEVEL_V2 + has_v3 + has_v4);
}

/* Copies the path of the file that this code is in: the command, or the shared library. */
static int copy_own_path(const struct memory_mapping *mapping, void *path)
{
    uintptr_t here = (uintptr_t)copy_own_path;
    return mapping->start <= here && here < mapping->end &&
           snprintf(path, MAX_PATH_SIZE, "%s", mapping->path);
}

static int find_translator(char *path, tly_error *error)
{
    char folder[MAX_PATH_SIZE] = "";
    memory_list_mappings(getpid(), copy_own_path, folder);
    char *name = strrchr(folder, '/');
    if (!name)
        return FAIL(error, ENOENT, "the translator needs /proc");
    *name++ = '\0';
    bool is_library = text_starts_with(name, "libtallyho-tools.so");
    static const char *const installed[] = {TRANSLATOR_FROM_COMMAND, TRANSLATOR_FROM_LIBRARY};
    const char *const places[] = {".", installed[is_library]};
    for (size_t i = 0; i < LENGTH_OF(places); i++) {
        snprintf(path, MAX_PATH_SIZE, "%s/%s/" TRANSLATOR_NAME, folder, places[i]);
        if (!access(path, X_OK))
            return 0;
    }
    int code = FAIL_SYSTEM(error, errno, "cannot run the translator, %s", path);
    error_hint(error, "install it along with tallyho; a build with sanitizers has none");
    return code;
}
#else
bool exact_has_cpu_level(enum cpu_level level)
{
    return level == CPU_LEVEL_HOST;
}

static int find_translator(char *path, tly_error *error)
{
    *path = '\0';
    int code = FAIL(error, ENOTSUP, "the translator runs only on x86-64");
    error_hint(error, "'tallyho verify' counts a small program exactly, by stepping it");
    return code;
}
#endif

int exact_check(tly_error *error)
{
    char path[MAX_PATH_SIZE];
    return find_translator(path, error);
}

static int stop_randomising(void *context)
{
    (void)context;
    /* Docker's default filter refuses this, and the counts' reason then says so. */
    personality(personality(QUERY_PERSONALITY) | ADDR_NO_RANDOMIZE);
    return 0;
}

void exact_pin_launch(struct launch_options *launch)
{
    static const char *const names[] = {"PYTHONHASHSEED", "PERL_HASH_SEED", "PERL_PERTURB_KEYS"};
    static char *const seeds[] = {"PYTHONHASHSEED=0", "PERL_HASH_SEED=0", "PERL_PERTURB_KEYS=0"};
    static char *unset[LENGTH_OF(seeds) + 2] = {REGIONS_VARIABLE "=" REGIONS_ASK_ENGINE};
    size_t count = 1;
    for (size_t i = 0; i < LENGTH_OF(seeds); i++)
        if (!getenv(names[i]))
            unset[count++] = seeds[i];
    unset[count] = NULL;
    *launch = (struct launch_options){.set_variables = unset, .prepare = stop_randomising};
}

static int prepare_child(void *context)
{
    const struct exact_engine *engine = context;
    if (engine->former.prepare)
        TRY(engine->former.prepare(engine->former.context));
    /* This is the child's own copy of the strings. */
    for (char **variable = environ; variable && *variable; variable++)
        if (text_starts_with(*variable, LINKER_PREFIX))
            **variable = MASKED_LINKER_PREFIX[0];
    return engine->options.pins_layout ? stop_randomising(NULL) : 0;
}

static bool add_variables(struct exact_engine *engine, char *const *variables)
{
    for (; variables && *variables; variables++)
        if (!ARRAY_PUSH(&engine->variables, *variables))
            return false;
    return true;
}

static int set_launch(struct exact_engine *engine, int segment, struct target_spec *spec,
                      tly_error *error)
{
    char path[MAX_PATH_SIZE];
    /* A command that is not found is left to fail natively. */
    if (!launch_find_program(spec->launch.program ?: spec->argv[0], path))
        return 0;
    struct launch_options pinned = {0};
    if (engine->options.pins_layout)
        exact_pin_launch(&pinned);
    char *variable;
    if (asprintf(&variable, ENGINE_VARIABLE_FORMAT, segment, 0, -1, 0, path) < 0)
        return FAIL_MEMORY(error);
    engine->engine_variable = variable;
    if (!add_variables(engine, spec->launch.set_variables) ||
        !add_variables(engine, pinned.set_variables) || !ARRAY_PUSH(&engine->variables, variable) ||
        !ARRAY_PUSH(&engine->variables, NULL))
        return FAIL_MEMORY(error);
    engine->former = spec->launch;
    spec->launch.program = engine->translator;
    spec->launch.set_variables = engine->variables.items;
    spec->launch.sorts_variables = engine->options.pins.mask & PIN_ENVIRONMENT;
    spec->launch.prepare = prepare_child;
    spec->launch.context = engine;
    return 0;
}

/* A simulator that runs from the start has only the parts that the runner's events need. */
static uint64_t offered_counts(const struct exact_options *options)
{
    uint64_t running = options->wanted_amounts << ENGINE_COUNTS & SIMULATED_COUNTS;
    bool is_whole = !running || running & AMOUNT_BITS(RETIRING_CYCLES, KERNEL_CYCLES);
    return options->model && is_whole ? UINT64_MAX : ~SIMULATED_COUNTS | running;
}

int exact_open(struct exact_engine **engine, const struct exact_options *options,
               struct target_spec *spec, tly_error *error)
{
    *engine = NULL;
    if (spec->kind != TARGET_COMMAND)
        return FAIL(error, EINVAL, "the translator must start the command: it can't attach");
    AUTO(guard_engine) struct exact_engine *opened = calloc(1, sizeof *opened);
    if (!opened)
        return FAIL_MEMORY(error);
    opened->options = *options;
    opened->snapshot_folder = -1;
    TRY(find_translator(opened->translator, error));
    if (!exact_has_cpu_level(options->cpu_level))
        return FAIL(error, ENOTSUP, "this CPU is below the level that --cpu-level names");
    int segment = arena_create(opened, error);
    TRY(segment);
    opened->segment = segment;
    struct arena *arena = opened->arena;
    arena->version = ARENA_VERSION;
    arena->slab_count = opened->slab_count;
    arena->cpu_level = options->cpu_level;
    arena->shows_virtual_cpu = options->shows_virtual_cpu;
    arena->pmu.offered_counts = options->offers_pmu ? offered_counts(options) : 0;
    arena->has_no_meter = options->has_no_meter;
    arena->pins = options->pins;
    arena->first_date = options->pins.date ?: clock_next_second();
    arena->notes_variation = options->notes_variation;
    arena->regions = options->regions;
    arena->pins_random = options->pins_random;
    arena->sample_period = MIN(options->sample_period, INT64_MAX / 2);
    arena->keeps_profile = options->keeps_profile;
    arena->keeps_call_graph = options->keeps_call_graph;
    arena->recorded_events = options->recorded_events;
    arena->access_period = options->access_period;
    arena->wanted_amounts = options->wanted_amounts | options->recorded_events >> ENGINE_COUNTS;
    if (options->model)
        arena->model = *options->model;
    arena->has_fast_clock = options->has_fast_clock;
    arena->may_pause = options->may_pause;
    opened->snapshot_folder = snapshots_offer(&arena->snapshots);
    TRY(responder_open(opened, error));
    if (options->keeps_call_graph || options->sample_period || arena_wants_charges(arena))
        TRY(code_mappings_open(opened, error));
    TRY(options->has_benchmarks ? benchmark_functions_open(opened, error) : 0);
    TRY(set_launch(opened, segment, spec, error));
    *engine = TAKE(opened);
    return 0;
}

/* A new process has no task yet, and one in the middle of an exec has left the segment. */
bool exact_is_in_use(void *context)
{
    const struct exact_engine *engine = context;
    const struct arena_task *tasks = engine->arena->tasks;
    if (segment_users(engine->segment) > 1)
        return true;
    for (size_t i = 1; i <= arena_last_task(engine); i++)
        if (tasks[i].state == TASK_OPEN && tasks[i].pid_namespace == tasks[1].pid_namespace &&
            task_is_alive(tasks[i].tid))
            return true;
    return segment_users(engine->segment) > 1;
}

int exact_check_counts(const struct exact_engine *engine, tly_error *error)
{
    const struct arena *arena = engine->arena;
    uint32_t failures = arena->failures;
    for (int i = 0; i < MAX_FAILURES; i++)
        if (failures & 1U << i)
            return FAIL(error, ENOTSUP, "%.*s", MAX_FAILURE_SIZE, arena->failure[i]);
    if (failures)
        return FAIL(error, ENOTSUP, "a program ran uncounted");
    return arena->has_started ? 0
                              : FAIL(error, ENOEXEC,
                                     "the translator did not start; a sandbox or a limit may "
                                     "forbid what it needs, such as System V shared memory");
}

uint32_t exact_used_sources(const struct exact_engine *engine)
{
    return engine->arena->pmu.used_sources;
}

/* That does not void the counts, for a program that is killed during its exec has run nothing. */
const char *exact_omission(struct exact_engine *engine)
{
    if (!engine->arena->unstarted_translators || exact_is_in_use(engine))
        return NULL;
    return "a program is left out because its translator did not start: it was killed at once, or "
           "a limit, a sandbox or a missing library kept the translator from loading";
}

uint32_t exact_variation_sources(const struct exact_engine *engine)
{
    uint32_t layout = engine->arena->is_layout_random ? VARIES_BY_ADDRESSES : 0;
    return (engine->arena->variation_sources | layout) & ~engine->options.pins.mask;
}

void exact_close(struct exact_engine *engine)
{
    if (!engine)
        return;
    responder_close(engine);
    code_mappings_close(engine);
    benchmark_functions_close(engine);
    AUTO_CLOSE int folder = engine->snapshot_folder;
    if (folder >= 0 && engine->arena->snapshots.added_bytes)
        snapshots_trim(folder);
    segment_leave(engine->arena);
    ARRAY_EACH (balance, &engine->balances)
        array_free(&balance->runs);
    array_free(&engine->balances);
    array_free(&engine->variables);
    free(engine->engine_variable);
    free(engine);
}
