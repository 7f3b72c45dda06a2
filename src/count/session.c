#include "count/session.h"

#include "base/scope.h"
#include "base/sized.h"
#include "count/multiplex/bounds.h"
#include "count/multiplex/estimate.h"
#include "count/result/table.h"
#include "count/self/own_calls.h"
#include "event/lookup.h"
#include "os/file/descriptor.h"

#define NOT_STARTED "the session has not been started"

static const tly_error no_memory = {-ENOMEM, "out of memory", ""};

const tly_error *tly_session_error(const tly_session *session)
{
    if (!session)
        return &no_memory;
    return session->error.code ? &session->error : NULL;
}

static int failure_of(const tly_session *session)
{
    return session ? session->error.code : -ENOMEM;
}

static int copy_options(tly_options *copy, const tly_options *options, tly_error *error)
{
    TRY(sized_copy(copy, sizeof *copy, options, "tly_options", error));
    if (!!copy->command + !!copy->pid + !!copy->tid + (copy->cpus || copy->cgroup) > 1)
        return FAIL(error, EINVAL, "the options name more than one target");
    if ((copy->command && !copy->command[0]) || (unsigned)copy->split > TLY_SPLIT_CPU)
        return FAIL(error, EINVAL, "the options have an empty command or an unknown split");
    return 0;
}

static int describe_target(tly_session *session, const tly_options *options)
{
    struct other_target *other = session->other;
    struct target_spec *spec = &other->spec;
    if (options->cpus || options->cgroup) {
        spec->kind = options->cgroup ? TARGET_CGROUP : TARGET_CPUS;
        spec->cgroup = options->cgroup;
        return cpus_parse(&spec->cpus, options->cpus ?: "", &session->error);
    }
    if (!options->command) {
        spec->kind = options->pid ? TARGET_PROCESSES : TARGET_THREADS;
        spec->omits_existing_children = true;
        pid_t id = options->pid ?: options->tid ?: gettid();
        return ARRAY_PUSH(&spec->ids, id) ? 0 : FAIL_MEMORY(&session->error);
    }
    /* The child has its own copy of the arguments. Messages need only the name. */
    char *name = (char *)intern_string(&session->events.storage, options->command[0]);
    for (size_t i = 0; !i || options->command[i - 1]; i++)
        if (!name || !ARRAY_PUSH(&other->argv, i ? options->command[i] : name))
            return FAIL_MEMORY(&session->error);
    spec->argv = other->argv.items;
    spec->launch.is_embedded = true;
    return 0;
}

static int open_own_thread(tly_session *session)
{
    TRY(own_thread_open(&session->own, &session->events, &session->error));
    session->event_rates = calloc(session->events.events.count, sizeof *session->event_rates);
    return session->event_rates ? 0 : FAIL_MEMORY(&session->error);
}

static int open_session(tly_session *session, const char *events, const tly_options *given)
{
    tly_error *error = &session->error;
    tly_options options;
    TRY(copy_options(&options, given, error));
    TRY(event_list_parse(&session->events, events ?: "", lookups_of_public(options.catalog),
                         error));
    bool is_own_thread = !options.command && !options.pid && !options.tid && !options.cpus &&
                         !options.cgroup && !options.split;
    if (is_own_thread || options.pid == getpid())
        TRY(own_calls_bind(&session->events, !is_own_thread, error));
    if (is_own_thread)
        return open_own_thread(session);
    session->other = calloc(1, sizeof *session->other);
    if (!session->other || forks_register_handlers() < 0)
        return FAIL_MEMORY(error);
    TRY(describe_target(session, &options));
    return counting_open(&session->other->counting, &session->events, &session->other->spec,
                         (struct counting_options){.split = (enum split_kind)options.split}, error);
}

tly_session *tly_open(const char *events, const tly_options *options)
{
    tly_session *session = calloc(1, sizeof *session);
    if (session) {
        session->pid = getpid();
        session->error.code = open_session(session, events, options);
    }
    return session;
}

int session_check(const tly_session *session)
{
    TRY(failure_of(session));
    bool is_original =
        session->other ? session->pid == getpid() : own_thread_is_original(&session->own);
    return is_original ? 0 : -EPERM;
}

static int switch_session(tly_session *session, bool is_on)
{
    TRY(session_check(session));
    HOLD_NOTIFICATIONS(session->notifier);
    if (session->is_on == is_on)
        return 0;
    session->is_on = is_on;
    bool has_started = session->has_started;
    session->has_started = true;
    tly_error *error = &session->error;
    int code = !session->other ? own_thread_switch(&session->own, is_on, error)
               : has_started   ? counting_enable(&session->other->counting, -1, is_on, error)
                               : counting_start(&session->other->counting, error);
    return descriptor_explain(code, error);
}

int tly_start(tly_session *session)
{
    return switch_session(session, true);
}

int tly_stop(tly_session *session)
{
    return switch_session(session, false);
}

int tly_wait(tly_session *session)
{
    TRY(session_check(session));
    if (!session->other || !session->other->counting.target.ids.count || !session->has_started)
        return FAIL(&session->error, EINVAL,
                    "tly_wait needs a started session of a command, process or thread");
    struct counting *counting = &session->other->counting;
    TRY(counting_wait(counting, 0, &session->error));
    TRY(counting_finish(counting, &session->error));
    /* The counts are good without the status, so the session does not fail. */
    return counting->target.launch.is_lost ? -ECHILD : target_exit_status(&counting->target);
}

size_t tly_event_count(const tly_session *session)
{
    return failure_of(session) ? 0 : session->events.events.count;
}

static tly_count no_count(const char *event, const char *reason)
{
    return (tly_count){
        .status = TLY_NOT_COUNTED, .event = event, .reason = reason, .unit = "", .scale = 1};
}

/* Narrows an estimate's interval, using the program's own earlier reads. */
static void narrow(tly_session *session, const struct subtotal *subtotal, tly_count *count)
{
    if (!reading_waiting_ns(&subtotal->reading) ||
        __atomic_test_and_set(&session->are_event_rates_taken, __ATOMIC_ACQUIRE))
        return;
    struct rate_stats *rate_stats = &session->event_rates[subtotal->event];
    struct gap_stats gap_stats = {0};
    rate_stats_add(rate_stats, &subtotal->reading, (struct read_stamp){0});
    rate_stats_sum(rate_stats, &gap_stats);
    __atomic_clear(&session->are_event_rates_taken, __ATOMIC_RELEASE);
    bounds_set(count, &subtotal->reading, &gap_stats);
}

/* The parts' rows, then the total's. */
static int read_rows(tly_session *session, row_list *rows)
{
    TRY(failure_of(session));
    rows->count = 0;
    if (!session->has_started) {
        ARRAY_EACH (event, &session->events.events) {
            struct row row = {no_count(event->name, NOT_STARTED), .split = SPLIT_OF(SPLIT_NONE)};
            if (!ARRAY_PUSH(rows, row))
                return FAIL_MEMORY(&session->error);
        }
        return 0;
    }
    if (session->other) {
        HOLD_OFF_FORKS;
        TRY(counting_read(&session->other->counting, &session->error));
        return aggregator_totals(&session->other->counting.aggregator, rows, &session->error);
    }
    struct subtotal subtotals[session->events.events.count];
    own_thread_read(&session->own, subtotals);
    for (size_t i = 0; i < LENGTH_OF(subtotals); i++) {
        struct row row = estimate_row(&session->events, &subtotals[i]);
        narrow(session, &subtotals[i], &row.count);
        if (!ARRAY_PUSH(rows, row))
            return FAIL_MEMORY(&session->error);
    }
    return 0;
}

static void read_own_totals(tly_session *session, tly_count *counts, size_t n)
{
    struct checkpoints *checkpoints = session->own.fast_read.checkpoints;
    uint64_t raws[OWN_THREAD_MOST_EVENTS];
    if (checkpoints_read(checkpoints, raws)) {
        for (size_t i = 0; i < n; i++)
            checkpoint_describe(&checkpoints->each[i], raws[i], &counts[i]);
        return;
    }
    struct subtotal subtotals[session->events.events.count];
    own_thread_read(&session->own, subtotals);
    for (size_t i = 0; i < n; i++) {
        counts[i] = estimate_count(&session->events.events.items[i], &subtotals[i]);
        narrow(session, &subtotals[i], &counts[i]);
    }
}

static void read_totals(tly_session *session, tly_count *counts, size_t n)
{
    if (!session->has_started) {
        for (size_t i = 0; i < n; i++)
            counts[i] = no_count(session->events.events.items[i].name, NOT_STARTED);
    } else if (!session->other) {
        read_own_totals(session, counts, n);
    } else if (!read_rows(session, &session->other->rows)) {
        const row_list *rows = &session->other->rows;
        for (size_t i = 0; i < n; i++)
            counts[i] = rows->items[rows->count - session->events.events.count + i].count;
    }
}

/* Kept out of line, so that tly_read needs no stack frame. */
__attribute__((noinline)) static int read_any(tly_session *session, tly_count *counts, size_t n)
{
    size_t event_count = failure_of(session) ? 0 : session->events.events.count;
    if (n && event_count)
        read_totals(session, counts, MIN(n, event_count));
    int failure = failure_of(session);
    for (size_t i = failure ? 0 : event_count; i < n; i++)
        counts[i] = no_count("", failure ? tly_session_error(session)->message
                                         : "the session has fewer events");
    return failure;
}

int tly_read(tly_session *session, tly_count *counts, size_t n)
{
    struct checkpoints *checkpoints =
        failure_of(session) ? NULL : session->own.fast_read.checkpoints;
    if (!checkpoints || LOAD(checkpoints->owner) != self_token ||
        n - 1 >= checkpoints_on_registers(checkpoints))
        return read_any(session, counts, n);
    struct checkpoint *checkpoint = checkpoints->each;
    tly_count *count = counts;
    do {
        uint64_t raw;
        if (!checkpoint_read_register(checkpoint, &raw))
            return read_any(session, counts, n);
        checkpoint_describe(checkpoint++, raw, count);
    } while (++count < counts + n);
    return 0;
}

int tly_read_parts(tly_session *session,
                   void (*visit)(const tly_part *, const tly_count *, void *context), void *context)
{
    AUTO(array_free) row_list rows = {0};
    TRY(read_rows(session, &rows));
    ARRAY_EACH (row, &rows) {
        const struct split *split = &row->split;
        if (split->kind != SPLIT_NONE)
            visit(&(tly_part){split->pid, split->tid, split->cpu, split->command}, &row->count,
                  context);
    }
    return 0;
}

int tly_print(tly_session *session, FILE *out)
{
    AUTO(array_free) row_list rows = {0};
    if (read_rows(session, &rows) < 0) {
        const tly_error *error = tly_session_error(session);
        fprintf(out, "tallyho: %s%s%s\n", error->message, error->hint[0] ? "; " : "", error->hint);
        return error->code;
    }
    return table_print_all(out, &rows, 0);
}

void tly_close(tly_session *session)
{
    if (!session)
        return;
    if (session->other) {
        /* A child of fork has neither the threads nor the right to let the target go. */
        if (session->pid == getpid())
            counting_close(&session->other->counting);
        array_free(&session->other->spec.ids);
        array_free(&session->other->argv);
        array_free(&session->other->rows);
        free(session->other);
    }
    notifier_close(session->notifier);
    own_thread_close(&session->own);
    free(session->event_rates);
    event_list_free(&session->events);
    free(session);
}
