#include "compare/saved_formula.h"

#include "base/scope.h"
#include "base/text.h"
#include "catalog/entry.h"
#include "catalog/mapfile.h"
#include "compare/saved_lines.h"
#include "event/portable.h"
#include "metric/builtin.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MOST_STEPS = FORMULA_LONGEST /* of a formula that is found by its name */
};

/* Events */

struct spelling {
    char text[EVENT_NAME_LIMIT];
    enum event_meaning meaning;
};

/* The same for all the names of a portable event. */
static struct spelling spelling_of(const char *name)
{
    struct spelling spelling = {0};
    struct portable_event event;
    const char *modifiers = strchrnul(name, ':');
    snprintf(spelling.text, sizeof spelling.text, "%.*s", (int)(modifiers - name), name);
    if (portable_find(spelling.text, &event)) {
        spelling.meaning = event.meaning;
        snprintf(spelling.text, sizeof spelling.text, "%u %" PRIu64 " %d %" PRIu64 "%s", event.type,
                 event.config, event.meaning, event.engine_counts, modifiers);
    } else {
        snprintf(spelling.text, sizeof spelling.text, "%s", name);
        text_to_lower_case(spelling.text);
    }
    return spelling;
}

bool saved_events_add(struct saved_events *events, const char *name)
{
    struct spelling spelling = spelling_of(name);
    return INTERN_ITEM(&events->spellings, spelling.text, strlen(spelling.text), &events->names,
                       name) >= 0;
}

static const char *find_event(const struct saved_events *events, const char *name)
{
    struct spelling spelling = spelling_of(name);
    ssize_t number = intern_find(&events->spellings, spelling.text, strlen(spelling.text));
    return number < 0 ? NULL : events->names.items[number];
}

void saved_events_free(struct saved_events *events)
{
    intern_free(&events->spellings);
    array_free(&events->names);
}

/* From a header */

const char *saved_formula_symbol(enum operation operation)
{
    static const char *const symbols[] = {
        [OPERATION_ADD] = "+",     [OPERATION_SUBTRACT] = "-",  [OPERATION_MULTIPLY] = "*",
        [OPERATION_DIVIDE] = "/",  [OPERATION_REMAINDER] = "%", [OPERATION_LESS] = "<",
        [OPERATION_GREATER] = ">", [OPERATION_AND] = "&",       [OPERATION_OR] = "|",
        [OPERATION_XOR] = "^",     [OPERATION_MIN] = "min",     [OPERATION_MAX] = "max",
        [OPERATION_CHOOSE] = "if"};
    return symbols[operation];
}

/* False unless it is a valid step at that index. */
static bool read_step(struct json_object *saved, size_t place, struct step *step)
{
    *step = (struct step){OPERATION_NUMBER, .number = json_object_get_double(saved)};
    if (json_object_is_type(saved, json_type_object)) {
        *step =
            (struct step){OPERATION_NAME, .name = saved_text(saved, "event"),
                          .event = json_object_get_uint64(json_object_object_get(saved, "repeat"))};
        return step->name;
    }
    if (!json_object_is_type(saved, json_type_array))
        return saved && isfinite(step->number);
    const char *symbol = json_object_get_string(json_object_array_get_idx(saved, 0)) ?: "";
    for (step->operation = OPERATION_ADD;
         strcmp(symbol, saved_formula_symbol(step->operation)) != 0;)
        if (step->operation++ == OPERATION_CHOOSE)
            return false;
    for (int i = 0; i < 2 + (step->operation == OPERATION_CHOOSE); i++) {
        struct json_object *operand = json_object_array_get_idx(saved, i + 1);
        step->operands[i] = json_object_get_int(operand);
        if (!operand || (size_t)step->operands[i] >= place)
            return false;
    }
    return true;
}

int saved_formula_read(step_list *steps, struct json_object *saved, struct intern *strings)
{
    size_t count =
        json_object_is_type(saved, json_type_array) ? json_object_array_length(saved) : 0;
    for (size_t i = 0; i < count; i++) {
        struct step step;
        if (!read_step(json_object_array_get_idx(saved, i), i, &step)) {
            array_free(steps);
            return 0;
        }
        if ((step.name && !(step.name = intern_string(strings, step.name))) ||
            !ARRAY_PUSH(steps, step))
            return -ENOMEM;
    }
    return 0;
}

/* From a name */

struct expansion {
    step_list *steps;
    const char *cpu, *modifiers;
    const struct saved_events *events;
    struct intern *strings;
};

static const struct metric_definition *find_builtin(const char *name, const char *cpu)
{
    for (const struct metric_definition *metric = builtin_metrics; metric->name; metric++)
        if (!strcasecmp(metric->name, name) &&
            (!metric->cpus || catalog_id_matches(metric->cpus, cpu) > 0))
            return metric;
    return NULL;
}

static const char *find_input(const struct expansion *expansion, const char *name)
{
    char modified[EVENT_NAME_LIMIT];
    snprintf(modified, sizeof modified, "%s%s", name,
             expansion->modifiers + (*expansion->modifiers && strchr(name, '/')));
    return find_event(expansion->events, modified) ?: find_event(expansion->events, name);
}

static bool is_known(const char *name, void *context)
{
    const struct expansion *expansion = context;
    return find_input(expansion, name) || find_builtin(name, expansion->cpu);
}

static int add_step(step_list *steps, struct step step)
{
    if (steps->count == MOST_STEPS)
        return -E2BIG;
    return ARRAY_PUSH(steps, step) ? (int)steps->count - 1 : -ENOMEM;
}

/* Returns the place of the result. What only the machine knew becomes a row that is not there,
 * which matters unless it is in a branch that is not taken. */
static int expand(struct expansion *expansion, const char *formula, bool is_builtin)
{
    AUTO(array_free) step_list parsed = {0};
    struct name_test names = {is_known, expansion};
    int result =
        formula_parse(&parsed, formula, is_builtin ? NULL : &names, expansion->strings, NULL);
    TRY(result);
    /* Each parsed step keeps the index of its expansion in `event`. */
    ARRAY_EACH (each, &parsed) {
        struct step step = *each;
        const struct metric_definition *metric =
            step.operation == OPERATION_NAME ? find_builtin(step.name, expansion->cpu) : NULL;
        const char *input = step.name ? find_input(expansion, step.name) : NULL;
        if (step.operation == OPERATION_HAS_EVENT)
            step = (struct step){OPERATION_NUMBER, .number = input != NULL};
        else if (step.name)
            step = (struct step){OPERATION_NAME,
                                 .name = step.operation == OPERATION_NAME && input ? input : ""};
        for (int i = 0; step.operation >= OPERATION_ADD && i < 3; i++)
            step.operands[i] = (int)parsed.items[step.operands[i]].event;
        int place =
            metric ? expand(expansion, metric->formula, true) : add_step(expansion->steps, step);
        TRY(place);
        each->event = place;
    }
    return (int)parsed.items[result].event;
}

static int expand_name(struct expansion *expansion, const char *metric)
{
    char name[EVENT_NAME_LIMIT];
    const char *modifiers = strchrnul(metric, ':');
    snprintf(name, sizeof name, "%.*s", (int)(modifiers - metric), metric);
    const struct metric_definition *builtin = find_builtin(name, expansion->cpu);
    struct step scale = {OPERATION_NUMBER, .number = 1};
    if (builtin) {
        expansion->modifiers = modifiers;
        const char *unit;
        TRY(scale_unit_parse(builtin->scale_unit, name, &scale.number, &unit, NULL));
    }
    int result = expand(expansion, builtin ? builtin->formula : metric, builtin);
    TRY(result);
    int factor = add_step(expansion->steps, scale);
    TRY(factor);
    return add_step(expansion->steps, (struct step){OPERATION_MULTIPLY, {result, factor}});
}

int saved_formula_of_name(step_list *steps, const char *metric, const char *cpu,
                          const struct saved_events *events, struct intern *strings)
{
    int code = expand_name(&(struct expansion){steps, cpu, "", events, strings}, metric);
    if (code < 0)
        array_free(steps);
    return code == -ENOMEM ? code : 0;
}

/* Computing */

int saved_formula_compute(const step_list *steps, saved_row_finder *find, void *context,
                          struct quantity *result)
{
    AUTO_FREE struct quantity *results = calloc(steps->count, sizeof *results);
    if (!results)
        return -ENOMEM;
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        struct row row;
        if (step->operation != OPERATION_NAME) {
            results[i] = quantity_of_step(step, results);
        } else if (find(step->name, step->event, &row, context)) {
            row.meaning = spelling_of(step->name).meaning;
            results[i] = quantity_of_row(&row, false);
        } else {
            results[i] =
                (struct quantity){TLY_NOT_COUNTED, "some files lack an event that it needs"};
        }
    }
    *result = results[steps->count - 1];
    return 0;
}
