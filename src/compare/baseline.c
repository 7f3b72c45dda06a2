#include "compare/baseline.h"

#include "base/scope.h"
#include "base/text.h"
#include "compare/saved_lines.h"
#include "event/processor.h"

#include <json-c/json_visit.h>
#include <string.h>
#include <sys/utsname.h>

enum {
    MOST_VALUE_BYTES = 8 << 20, /* the kernel starts no program with so many */
    MOST_SERIES = 1 << 20,      /* of all benchmarks together */
};

const char *baseline_level_name(enum cpu_level level)
{
    static const char *const names[] = {[CPU_LEVEL_HOST] = "host",
                                        [CPU_LEVEL_V2] = "x86-64-v2",
                                        [CPU_LEVEL_V3] = "x86-64-v3",
                                        [CPU_LEVEL_V4] = "x86-64-v4"};
    return names[level];
}

static int restore_text(struct json_object *object, int flags, struct json_object *parent,
                        const char *key, size_t *index, void *context)
{
    (void)flags, (void)parent, (void)key, (void)index, (void)context;
    if (!json_object_is_type(object, json_type_string))
        return JSON_C_VISIT_RETURN_CONTINUE;
    AUTO_FREE char *text = strdup(json_object_get_string(object));
    if (text)
        text_restore_bytes(text);
    return text && json_object_set_string(object, text) ? JSON_C_VISIT_RETURN_CONTINUE
                                                        : JSON_C_VISIT_RETURN_ERROR;
}

/* Names, arguments and paths must equal those of a later run, even if they are not UTF-8. */
static int restore_bytes(struct saved_lines *lines)
{
    return json_c_visit(lines->object, 0, restore_text, NULL) ? FAIL_MEMORY(lines->error) : 0;
}

static int keep_text(struct saved_lines *lines, struct json_object *object, const char *key,
                     struct candidate *saved, const char **text)
{
    const char *found = saved_text(object, key);
    if (!found)
        return saved_lines_fail(lines, "\"%s\" is missing, or is not text", key);
    *text = intern_string(&saved->strings, found);
    return *text ? 0 : FAIL_MEMORY(lines->error);
}

static bool is_true(struct json_object *object, const char *key)
{
    return json_object_get_boolean(json_object_object_get(object, key));
}

static size_t length_of(struct json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static int read_patterns(struct saved_lines *lines, struct candidate *saved,
                         trigger_names *patterns)
{
    struct json_object *list = json_object_object_get(lines->object, "benchmarks");
    size_t count = length_of(list);
    AUTO_FREE const char **texts = calloc(count + 1, sizeof *texts);
    for (size_t i = 0; texts && i < count; i++) {
        struct json_object *item = json_object_array_get_idx(list, i);
        if (!json_object_is_type(item, json_type_string))
            return saved_lines_fail(lines, "pattern %zu of \"benchmarks\" is not text", i + 1);
        if (!(texts[i] = intern_string(&saved->strings, json_object_get_string(item))))
            return FAIL_MEMORY(lines->error);
    }
    const void *kept = texts ? intern_copy(&saved->strings, texts, count * sizeof *texts) : NULL;
    *patterns = (trigger_names){(const char **)kept, count};
    return kept ? 0 : FAIL_MEMORY(lines->error);
}

static int read_surroundings(struct saved_lines *lines, struct candidate *saved)
{
    struct json_object *object = json_object_object_get(lines->object, "surroundings"),
                       *names = json_object_object_get(object, "variables");
    struct surroundings *then = &saved->surroundings;
    double user, bytes;
    TRY(keep_text(lines, object, "directory", saved, &then->directory));
    bool is_valid = json_object_is_type(names, json_type_array) &&
                    saved_amount(json_object_object_get(object, "user"), &user) &&
                    saved_amount(json_object_object_get(object, "value_bytes"), &bytes) &&
                    user <= UINT32_MAX && bytes <= MOST_VALUE_BYTES;
    for (size_t i = 0; is_valid && i < json_object_array_length(names); i++) {
        struct json_object *name = json_object_array_get_idx(names, i);
        is_valid = json_object_is_type(name, json_type_string);
        if (is_valid && !intern_string(&then->names, json_object_get_string(name)))
            return FAIL_MEMORY(lines->error);
    }
    if (!is_valid)
        return saved_lines_fail(lines, "\"surroundings\" has no valid user, variables and size");
    then->user = (uint64_t)user;
    then->value_bytes = (uint64_t)bytes;
    return 0;
}

/* 0 if it is missing. */
static int read_number(struct saved_lines *lines, const char *key, uint32_t *number)
{
    double value = 0;
    if (saved_has(lines->object, key) &&
        (!saved_amount(json_object_object_get(lines->object, key), &value) || value > UINT32_MAX))
        return saved_lines_fail(lines, "\"%s\" is not a number from 0 to %u", key, UINT32_MAX);
    *number = (uint32_t)value;
    return 0;
}

static int read_header(struct saved_lines *lines, struct baseline *baseline,
                       struct candidate *saved)
{
    struct json_object *header = lines->object,
                       *machine = json_object_object_get(header, "machine");
    const char *level = "";
    TRY(keep_text(lines, header, "command", saved, &saved->command));
    TRY(keep_text(lines, header, "events", saved, &baseline->events));
    TRY(keep_text(lines, header, "cpu_level", saved, &level));
    TRY(keep_text(lines, machine, "architecture", saved, &baseline->architecture));
    TRY(keep_text(lines, machine, "cpu", saved, &baseline->cpu));
    baseline->hides_benchmarks = !saved_has(header, "benchmarks");
    TRY(read_patterns(lines, saved, &baseline->patterns));
    saved->name = saved->command;
    if (saved_has(header, "name"))
        TRY(keep_text(lines, header, "name", saved, &saved->name));
    if (saved_has(header, "input"))
        TRY(keep_text(lines, header, "input", saved, &saved->input));
    if (saved_has(header, "profiled_event"))
        TRY(keep_text(lines, header, "profiled_event", saved, &saved->functions.event));
    TRY(saved_has(header, "surroundings") ? read_surroundings(lines, saved) : 0);
    const char *program = saved_text(json_object_object_get(header, "build"), "program");
    saved->uses_shell =
        candidate_needs_shell(saved->command) ||
        (!strcmp(program ?: "", CANDIDATE_SHELL) && !strstr(saved->command, CANDIDATE_SHELL));
    baseline->exact = (struct exact_choice){.is_explicit = is_true(header, "exact"),
                                            .pins_random = is_true(header, "pin_random")};
    const char *pins = saved_text(header, "pin") ?: "";
    if (*pins && pin_choice_parse(&baseline->exact.pinned, pins, true, NULL) < 0)
        return saved_lines_fail(lines, "'%s' is not a list that --pin takes", pins);
    TRY(read_number(lines, "scheduler", &baseline->scheduler));
    TRY(read_number(lines, "date", &saved->last_date));
    TRY(saved_model(lines, &baseline->exact.model));
    baseline->exact.simulates = baseline->exact.model.label[0];
    while (strcmp(level, baseline_level_name(baseline->exact.cpu_level)) != 0)
        if (baseline->exact.cpu_level++ == CPU_LEVEL_V4)
            return saved_lines_fail(lines, "'%s' is not a CPU level", level);
    return 0;
}

static int read_values(struct saved_lines *lines, struct json_object *values, const char *name,
                       value_list *list)
{
    for (size_t i = 0; i < length_of(values); i++) {
        double value;
        if (!saved_amount(json_object_array_get_idx(values, i), &value))
            return saved_lines_fail(lines, "value %zu of %s is not a count", i + 1, name);
        if (!ARRAY_PUSH(list, value))
            return FAIL_MEMORY(lines->error);
    }
    return list->count ? 0 : saved_lines_fail(lines, "%s has no values", name);
}

static int read_series(struct saved_lines *lines, struct candidate *saved)
{
    int source = saved_source(lines);
    TRY(source);
    struct series read = {.source = source, .is_user_only = is_true(lines->object, "user_only")};
    TRY(keep_text(lines, lines->object, "event", saved, &read.event));
    TRY(keep_text(lines, lines->object, "unit", saved, &read.unit));
    if (!ARRAY_PUSH(&saved->series, read))
        return FAIL_MEMORY(lines->error);
    struct series *series = ARRAY_LAST(&saved->series);
    if (saved_has(lines->object, "reason"))
        return keep_text(lines, lines->object, "reason", saved, &series->missing);
    TRY(read_values(lines, json_object_object_get(lines->object, "values"), series->event,
                    &series->values));
    struct json_object *inside = json_object_object_get(lines->object, "in_benchmarks");
    return inside ? read_values(lines, inside, series->event, &series->inside) : 0;
}

/* Each has the number of a path, and the benchmark's cost on it. */
static int read_costs(struct saved_lines *lines, struct benchmark *benchmark)
{
    struct json_object *numbers = json_object_object_get(lines->object, "costs");
    for (size_t i = 0; i < length_of(numbers); i += 2) {
        double path, cost;
        if (!saved_amount(json_object_array_get_idx(numbers, i), &path) ||
            !saved_amount(json_object_array_get_idx(numbers, i + 1), &cost) ||
            path >= COUNTED_PATH_LIMIT || cost >= 0x1p63)
            return saved_lines_fail(lines, "cost %zu is not a call path and a count", i / 2 + 1);
        if (!map_put(&benchmark->costs, (uint64_t)path, (uint64_t)cost))
            return FAIL_MEMORY(lines->error);
    }
    return 0;
}

static int read_benchmark(struct saved_lines *lines, struct candidate *saved)
{
    struct json_object *line = lines->object, *values = json_object_object_get(line, "values");
    const char *name = saved_text(line, "benchmark");
    double iterations = 0;
    if (!name || (saved_has(line, "iterations") &&
                  (!saved_amount(json_object_object_get(line, "iterations"), &iterations) ||
                   iterations >= 0x1p63)))
        return saved_lines_fail(lines, "expected a benchmark's name and iterations");
    if (benchmarks_find(&saved->benchmarks, name, (uint64_t)iterations))
        return saved_lines_fail(lines, "the benchmark %s is there twice", name);
    if (saved->benchmarks.list.count * saved->series.count >= MOST_SERIES)
        return saved_lines_fail(lines, "its benchmarks have more than %d events in all",
                                MOST_SERIES);
    struct benchmark *benchmark =
        benchmarks_add(&saved->benchmarks, name, (uint64_t)iterations, &saved->series);
    if (!benchmark)
        return FAIL_MEMORY(lines->error);
    TRY(read_values(lines, json_object_object_get(line, "calls"), "calls",
                    &benchmark->calls.values));
    ARRAY_EACH (series, &benchmark->series) {
        if (series->missing)
            continue;
        TRY(read_values(lines, json_object_object_get(values, series->event), series->event,
                        &series->values));
        size_t runs = benchmark->calls.values.count;
        const struct series *whole = &saved->series.items[series - benchmark->series.items];
        if (series->values.count != runs || whole->values.count != runs ||
            whole->inside.count != runs)
            return saved_lines_fail(lines, "%s has another number of runs than calls has",
                                    series->event);
    }
    return read_costs(lines, benchmark);
}

static int check_costs(struct saved_lines *lines, const struct candidate *saved)
{
    ARRAY_EACH (benchmark, &saved->benchmarks.list)
        MAP_EACH (cost, &benchmark->costs)
            if (cost->key >= saved->functions.paths.count)
                return saved_lines_fail(lines, "a call path of the benchmark %s is missing",
                                        benchmark->name);
    return 0;
}

static int read_function(struct saved_lines *lines, struct candidate *saved)
{
    const char *name = saved_text(lines->object, "function");
    const char *key = saved->functions.event ? "count" : "instructions";
    double cost;
    if (!name || !saved_amount(json_object_object_get(lines->object, key), &cost) || cost >= 0x1p63)
        return saved_lines_fail(lines, "expected an event and its values, or a function and its %s",
                                key);
    struct function_name called = {name, saved_text(lines->object, "parameters") ?: "",
                                   saved_text(lines->object, "unit") ?: "",
                                   saved_text(lines->object, "object") ?: ""};
    return function_counts_add(&saved->functions, called, (uint64_t)cost) < 0
               ? FAIL_MEMORY(lines->error)
               : 0;
}

/* Each has three numbers, as in a struct counted_path. */
static int read_paths(struct saved_lines *lines, struct function_counts *counts)
{
    struct json_object *numbers = json_object_object_get(lines->object, "paths");
    size_t count = length_of(numbers);
    for (size_t i = 0; i < count; i += 3) {
        double fields[3];
        bool is_valid = true;
        for (size_t j = 0; j < LENGTH_OF(fields); j++)
            is_valid &= saved_amount(json_object_array_get_idx(numbers, i + j), &fields[j]);
        if (!is_valid || fields[0] > (double)counts->paths.count ||
            fields[1] >= (double)counts->functions.count || fields[2] >= 0x1p63)
            return saved_lines_fail(lines, "call path %zu is not a caller, a function and a count",
                                    i / 3 + 1);
        if (function_counts_add_path(counts,
                                     (struct counted_path){fields[0], fields[1], fields[2]}) < 0)
            return FAIL_MEMORY(lines->error);
    }
    return 0;
}

int baseline_read(const char *path, struct baseline *baseline, struct candidate *saved,
                  tly_error *error)
{
    AUTO(saved_lines_close) struct saved_lines lines;
    TRY(saved_lines_open(&lines, path, BASELINE_FORMAT, BASELINE_FORMAT_VERSION, error));
    /* In 0.2.0, which had no pins, each character stood for itself. */
    bool keeps_bytes = saved_has(lines.object, "pin");
    TRY(keeps_bytes ? restore_bytes(&lines) : 0);
    TRY(read_header(&lines, baseline, saved));
    for (int more; (more = saved_lines_next(&lines));) {
        TRY(more);
        TRY(keeps_bytes ? restore_bytes(&lines) : 0);
        if (is_true(lines.object, "end")) {
            TRY(read_paths(&lines, &saved->functions));
            TRY(check_costs(&lines, saved));
            more = saved_lines_next(&lines);
            return more > 0 ? saved_lines_fail(&lines, "the file goes on after its end") : more;
        }
        bool is_series = saved_has(lines.object, "event");
        if (is_series && saved->benchmarks.list.count)
            return saved_lines_fail(&lines, "an event comes after the benchmarks");
        TRY(is_series                              ? read_series(&lines, saved)
            : saved_has(lines.object, "benchmark") ? read_benchmark(&lines, saved)
                                                   : read_function(&lines, saved));
    }
    return saved_lines_fail(&lines, "the file is cut short");
}

static int refuse(tly_error *error, const char *what, const char *then, const char *now,
                  const char *fix)
{
    int code = FAIL(error, EINVAL, "not comparable: the baseline's %s '%s', and here %s '%s'", what,
                    then, strrchr(what, ' ') + 1, now);
    error_hint(error, "%s", fix);
    return code;
}

int baseline_check(const struct baseline *baseline, const struct candidate *saved,
                   const struct candidate *later, const struct exact_choice *exact,
                   tly_error *error)
{
    static const char save_again[] = "measure both the same way, or save a new baseline";
    static const char *const switches[] = {"off", "on"};
    const struct exact_choice *then = &baseline->exact;
    const char *command = later->command;
    struct utsname system = {0};
    uname(&system);
    struct processor_id cpu = processor_of_host();
    if (strcmp(baseline->architecture, system.machine) != 0)
        return refuse(error, "architecture is", baseline->architecture, system.machine,
                      "keep a baseline for each architecture");
    if (then->simulates != exact->simulates)
        return refuse(error, "--simulate is", switches[then->simulates], switches[exact->simulates],
                      save_again);
    if (then->simulates && !models_are_same(&then->model, &exact->model))
        return refuse(error, "model is", model_told_apart(&then->model).text,
                      model_told_apart(&exact->model).text,
                      model_is_built_in(&then->model) && model_is_built_in(&exact->model)
                          ? "another version of Tallyho has another built-in model; save a new "
                            "baseline"
                          : "give the baseline's model with --simulate=MODEL, or save a new "
                            "baseline");
    if (then->is_explicit != exact->is_explicit)
        return refuse(error, "--exact is", switches[then->is_explicit],
                      switches[exact->is_explicit], save_again);
    if (then->pins_random != exact->pins_random)
        return refuse(error, "--pin-random is", switches[then->pins_random],
                      switches[exact->pins_random], save_again);
    if (memcmp(&then->pinned.pins, &exact->pinned.pins, sizeof(struct pins)) != 0)
        return refuse(error, "--pin is", pins_text(then->pinned.pins).text,
                      pins_text(exact->pinned.pins).text, save_again);
    if (then->pinned.pins.mask & PIN_THREADS && baseline->scheduler != SCHEDULER_VERSION)
        return refuse(
            error, "scheduler version is", text_format("%u", baseline->scheduler).text,
            text_format("%u", SCHEDULER_VERSION).text,
            "another version of Tallyho orders threads in another way; save a new baseline");
    if (then->cpu_level != exact->cpu_level)
        return refuse(error, "CPU level is", baseline_level_name(then->cpu_level),
                      baseline_level_name(exact->cpu_level), save_again);
    if (then->cpu_level == CPU_LEVEL_HOST && strcmp(baseline->cpu, cpu.text) != 0)
        return refuse(error, "CPU is", baseline->cpu, cpu.text,
                      "a baseline saved with --cpu-level x86-64-v3 holds on any CPU");
    if (!arguments_match(saved->command, saved->surroundings.directory, command))
        return refuse(error, "arguments are", arguments_of(saved->command), arguments_of(command),
                      save_again);
    if (!saved->input != !later->input)
        return refuse(error, "--input is", saved->input ?: "null", later->input ?: "null",
                      save_again);
    if (!saved->uses_shell && candidate_needs_shell(command))
        return refuse(error, "shell is", "none", CANDIDATE_SHELL,
                      "the shell's start-up would be counted on one side only; write the program's "
                      "path without ~, $ or wildcards");
    return 0;
}
