#include "metric/bind.h"

#include "base/scope.h"
#include "catalog/mapfile.h"
#include "event/modifiers.h"
#include "metric/literal.h"
#include "metric/quantity.h"

#include <fnmatch.h>
#include <string.h>

enum {
    DEEPEST = 2000, /* steps beneath steps, through all the metrics that one refers to */
    IN_PROGRESS = -1
};

/* Each bind_ function returns the index of a bound step, or a negative error. */
struct binding {
    struct binder *binder;
    step_list *steps;
    struct map bound_metrics; /* from a definition's address to its result's index */
    int depth;
    tly_error *error;
};

/* The formula that is being bound. */
struct scope {
    struct binding *binding;
    enum metric_origin origin;
    const struct metric_definition *metric;
    step_list steps;
};

static int bind_metric(struct binding *binding, enum metric_origin origin,
                       const struct metric_definition *metric);

/* The event's index in `inputs`, to which it is added if it is new. */
static int binder_add_input(struct binder *binder, const char *name, tly_error *error)
{
    struct event_list *inputs = &binder->inputs;
    size_t count = inputs->events.count;
    for (size_t i = 0; i < count; i++)
        if (!strcmp(inputs->events.items[i].name, name))
            return (int)i;
    TRY(event_list_parse(inputs, name, &binder->library->lookups, error));
    if (inputs->events.count != count + 1 || strcmp(ARRAY_LAST(&inputs->events)->name, name) != 0) {
        event_list_truncate(inputs, count);
        return FAIL(error, EINVAL, "'%s' must be a single event, with no name= term", name);
    }
    for (size_t i = 0; i < count; i++) {
        if (events_are_same(&inputs->events.items[i], &inputs->events.items[count])) {
            event_list_truncate(inputs, count);
            return (int)i;
        }
    }
    return (int)count;
}

static int add_step(struct binding *binding, struct step step)
{
    return ARRAY_PUSH(binding->steps, step) ? (int)binding->steps->count - 1
                                            : FAIL_MEMORY(binding->error);
}

static int add_number(struct binding *binding, double number)
{
    return add_step(binding, (struct step){OPERATION_NUMBER, .number = number});
}

/* A metric of one core type means that type's event by a plain name. */
static int find_on_core_type(const struct scope *scope, const char *name)
{
    const char *core_type = scope->metric->core_type;
    if (!core_type || strchr(name, '/'))
        return -ENOENT;
    char qualified[EVENT_NAME_LIMIT];
    const char *modifiers = strchrnul(name, ':');
    snprintf(qualified, sizeof qualified, "%s/%.*s/%s", core_type, (int)(modifiers - name), name,
             modifiers + !!*modifiers);
    return binder_add_input(scope->binding->binder, qualified, NULL);
}

/* The index of an event that this machine has. Only the user can have misspelt one. */
static int find_event(const struct scope *scope, const char *name, tly_error *error)
{
    struct binder *binder = scope->binding->binder;
    int index = find_on_core_type(scope, name);
    if (index < 0) {
        index = binder_add_input(binder, name, scope->origin == ORIGIN_USER ? error : NULL);
        if (index >= 0 && scope->metric->core_type && !strchr(name, '/') &&
            event_is_core(&binder->inputs.events.items[index]))
            index = -ENOENT; /* it is another core type's */
    }
    if (index < 0 && !fnmatch("*[/:]R", name, 0))
        return FAIL(error, ENOTSUP, "it needs %s, a latency that only sampling gives", name);
    if (index < 0 && scope->origin != ORIGIN_USER)
        return FAIL(error, ENOTSUP, "it needs the event %s, which this machine lacks", name);
    TRY(index);
    const char *reason = binder->inputs.events.items[index].reason;
    return reason ? FAIL(error, ENOTSUP, "it needs %s: %s", name, reason) : index;
}

/* A built-in or catalog formula sees metrics of its own origin. The user's sees all. */
static const struct metric_definition *find_metric(const struct scope *scope, const char *name,
                                                   enum metric_origin *origin)
{
    struct metric_library *library = scope->binding->binder->library;
    for (int index = 0; index < ORIGIN_COUNT; index++) {
        *origin = metric_library_origin_at(library, index);
        const struct metric_definition *found =
            metric_library_find(library, *origin, name, scope->metric->core_type);
        /* A metric may have the name of the event that it counts. */
        if (found && found != scope->metric &&
            (scope->origin == ORIGIN_USER || *origin == scope->origin))
            return found;
    }
    return NULL;
}

static bool is_known(const char *name, void *context)
{
    const struct scope *scope = context;
    enum metric_origin origin;
    return find_metric(scope, name, &origin) ||
           binder_add_input(scope->binding->binder, name, NULL) >= 0;
}

/* The one mode that the event is counted in, if the modifiers leave that mode out; or NULL. */
static const char *mode_left_out(const struct event *event, const char *letters)
{
    struct modifiers asked = {0};
    modifiers_parse(&asked, letters, NULL);
    if (!event->counts_kernel || (event->engine_counts && !event->parts.count))
        return (asked.kernel || asked.hypervisor) && !asked.user ? "user" : NULL;
    bool is_kernel_only = event->parts.count && event->parts.items->attr.exclude_user;
    return is_kernel_only && asked.user && !asked.kernel ? "kernel" : NULL;
}

/* They are for what a thread does. Times, and what a whole package does, have no modes. */
static int with_modifiers(struct binding *binding, int index)
{
    const char *modifiers = binding->binder->modifiers;
    const struct event *event = &binding->binder->inputs.events.items[index];
    const char *mode = modifiers ? mode_left_out(event, modifiers) : NULL;
    if (mode)
        return FAIL(binding->error, ENOTSUP, "it needs %s, which counts only %s mode", event->name,
                    mode);
    if (!modifiers || !event->parts.count || event->parts.items->is_uncore || event->names_modes)
        return index;
    char name[EVENT_NAME_LIMIT];
    snprintf(name, sizeof name, "%s%s%s", event->name, strchr(event->name, '/') ? "" : ":",
             modifiers);
    return binder_add_input(binding->binder, name, binding->error);
}

/* A catalog's formulas are written for raw counts, and not for an event's own unit. */
static int bind_event(const struct scope *scope, int index)
{
    struct binding *binding = scope->binding;
    double scale = binding->binder->inputs.events.items[index].scale;
    int count = add_step(binding, (struct step){OPERATION_NAME, .event = index});
    if (count < 0 || scope->origin != ORIGIN_CATALOG || scale == 1)
        return count;
    int divisor = add_number(binding, scale);
    return divisor < 0 ? divisor
                       : add_step(binding, (struct step){OPERATION_DIVIDE, {count, divisor}});
}

static int bind_name(const struct scope *scope, const char *name)
{
    struct binding *binding = scope->binding;
    struct metric_library *library = binding->binder->library;
    if (scope->origin == ORIGIN_USER && !is_known(name, (void *)scope))
        TRY(metric_library_read_catalog(library, binding->error));
    enum metric_origin origin;
    const struct metric_definition *metric = find_metric(scope, name, &origin);
    if (metric)
        return bind_metric(binding, origin, metric);
    int index = find_event(scope, name, binding->error);
    TRY(index);
    index = with_modifiers(binding, index);
    TRY(index);
    return bind_event(scope, index);
}

static int bind_literal(const struct scope *scope, const char *name)
{
    struct binding *binding = scope->binding;
    double value;
    int code = literal_read(name, binding->binder->library->cpu.text,
                            binding->binder->is_system_wide, &value, binding->error);
    if (code < 0) /* a newer catalog may use one that is unknown here */
        return scope->origin == ORIGIN_USER ? code : -ENOTSUP;
    return add_number(binding, value);
}

static int bind_source_count(const struct scope *scope, const char *name)
{
    struct binding *binding = scope->binding;
    int index = find_event(scope, name, binding->error);
    TRY(index);
    return add_number(binding, (double)binding->binder->inputs.events.items[index].parts.count);
}

static int bind_step(const struct scope *scope, int index);

/* Adds the step, or its result if that is a constant. */
static int add_operation(struct binding *binding, struct step step)
{
    const struct step *a = &binding->steps->items[step.operands[0]];
    const struct step *b = &binding->steps->items[step.operands[1]];
    if (step.operation == OPERATION_CHOOSE || a->operation != OPERATION_NUMBER ||
        b->operation != OPERATION_NUMBER)
        return add_step(binding, step);
    const struct quantity operands[] = {quantity_exactly(a->number), quantity_exactly(b->number)};
    struct quantity result = quantity_of_step(&(struct step){step.operation, {0, 1}}, operands);
    return result.reason ? add_step(binding, step) : add_number(binding, result.value);
}

static int bind_operation(const struct scope *scope, struct step step)
{
    if (step.operation == OPERATION_CHOOSE) {
        step.operands[2] = bind_step(scope, step.operands[2]);
        TRY(step.operands[2]);
        const struct step *condition = &scope->binding->steps->items[step.operands[2]];
        if (condition->operation == OPERATION_NUMBER)
            return bind_step(scope, step.operands[condition->number == 0]);
    }
    for (int i = 0; i < 2; i++) {
        step.operands[i] = bind_step(scope, step.operands[i]);
        TRY(step.operands[i]);
    }
    return add_operation(scope->binding, step);
}

static int bind_by_operation(const struct scope *scope, const struct step *step)
{
    struct binding *binding = scope->binding;
    switch (step->operation) {
    case OPERATION_NUMBER:
        return add_number(binding, step->number);
    case OPERATION_NAME:
        return bind_name(scope, step->name);
    case OPERATION_LITERAL:
        return bind_literal(scope, step->name);
    case OPERATION_HAS_EVENT:
        return add_number(binding, find_event(scope, step->name, NULL) >= 0);
    case OPERATION_SOURCE_COUNT:
        return bind_source_count(scope, step->name);
    case OPERATION_IS_CPU:
        return add_number(binding,
                          catalog_id_matches(step->name, binding->binder->library->cpu.text) > 0);
    default:
        return bind_operation(scope, *step);
    }
}

static int bind_step(const struct scope *scope, int index)
{
    struct binding *binding = scope->binding;
    if (++binding->depth > DEEPEST)
        return FAIL(binding->error, E2BIG, "its formulas chain more than %d operations", DEEPEST);
    int result = bind_by_operation(scope, &scope->steps.items[index]);
    binding->depth--;
    return result;
}

static void scope_free(struct scope *scope)
{
    array_free(&scope->steps);
}

static int bind_metric(struct binding *binding, enum metric_origin origin,
                       const struct metric_definition *metric)
{
    const uint64_t *earlier = map_find(&binding->bound_metrics, (uintptr_t)metric);
    if (earlier && (int)*earlier == IN_PROGRESS)
        return FAIL(binding->error, ELOOP, "%s is defined by way of itself", metric->name);
    if (earlier)
        return (int)*earlier;
    if (!map_put(&binding->bound_metrics, (uintptr_t)metric, IN_PROGRESS))
        return FAIL_MEMORY(binding->error);

    AUTO(scope_free) struct scope scope = {binding, origin, metric};
    struct name_test names = {is_known, &scope};
    int root = formula_parse(&scope.steps, metric->formula, origin == ORIGIN_USER ? &names : NULL,
                             &binding->binder->inputs.storage, binding->error);
    TRY(root);
    int result = bind_step(&scope, root);
    TRY(result);
    return map_put(&binding->bound_metrics, (uintptr_t)metric, result)
               ? result
               : FAIL_MEMORY(binding->error);
}

int binder_bind(struct binder *binder, enum metric_origin origin,
                const struct metric_definition *metric, struct bound_metric *bound,
                tly_error *error)
{
    struct binding binding = {binder, &bound->steps, .error = error};
    bound->result = bind_metric(&binding, origin, metric);
    map_free(&binding.bound_metrics);
    TRY(bound->result);
    ARRAY_EACH (step, &bound->steps)
        if (step->operation == OPERATION_NAME)
            return 0;
    /* As in "X if has_event(X) else 0", where 0 would pass for a measurement. */
    return FAIL(error, ENOTSUP, "on this machine its formula uses no event");
}
