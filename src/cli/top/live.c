#include "cli/top/live.h"

#include "base/scope.h"
#include "cli/process.h"
#include "cli/top/held_output.h"
#include "cli/top/screen.h"
#include "os/clock.h"
#include "profile/labels.h"
#include "profile/load.h"
#include "target/interrupt.h"

#include <sys/epoll.h>

enum {
    FINAL_ROWS = 15
};
static const uint64_t first_interval_ns = 300 * NS_PER_MS;

struct live {
    FILE *terminal;
    struct held_output output;
    int inputs; /* an epoll set of those two */
    struct target target;
    struct recorder *recorder;
    struct profile profile;
    struct profile_feed *feed;
    struct top_tables tables;
    struct top_screen screen;
    uint64_t updated_ns;
};

static void live_close(struct live *live)
{
    screen_close(&live->screen);
    recorder_close(live->recorder);
    target_close(&live->target);
    if (live->feed)
        profile_feed_close(live->feed);
    tables_free(&live->tables);
    profile_free(&live->profile);
    guard_close(&live->inputs);
    held_output_close(&live->output);
    guard_fclose(&live->terminal);
    free(live);
}

DEFINE_GUARD(guard_live, struct live *, live_close)

/* The terminal is not taken from the standard streams, which may be the command's files. */
static int open_inputs(struct live *live, tly_error *error)
{
    TRY(held_output_open(&live->output, error));
    live->terminal = fopen("/dev/tty", "r+e");
    if (!live->terminal) {
        int failure = FAIL(error, ENOTTY, "top needs a terminal");
        error_hint(error, "without one, use 'tallyho record' and then 'tallyho report'");
        return failure;
    }
    struct epoll_event readable = {.events = EPOLLIN};
    live->inputs = epoll_create1(EPOLL_CLOEXEC);
    if (live->inputs < 0 ||
        epoll_ctl(live->inputs, EPOLL_CTL_ADD, fileno(live->terminal), &readable) ||
        epoll_ctl(live->inputs, EPOLL_CTL_ADD, live->output.read_end, &readable))
        return FAIL_SYSTEM(error, errno, "cannot poll the terminal");
    return 0;
}

static int open_feed(struct live *live, tly_error *error)
{
    const struct profile_options options = {.find_opened = recorder_object,
                                            .find_opened_context = live->recorder};
    TRY(profile_feed_open(&live->feed, &live->profile, &options, error));
    const struct record_stats *stats = recorder_stats(live->recorder);
    return profile_feed_events(live->feed, stats->layouts, stats->totals.event_count, error);
}

/* The recorder knows of losses that no record tells of, so its figures replace the feed's. */
static int copy_stats(struct live *live)
{
    const struct record_stats *source = recorder_stats(live->recorder);
    ARRAY_EACH (event, &live->profile.events) {
        struct profile_stats *stats = &event->stats;
        stats->lost = stats->throttles = 0;
        stats->lost_is_lower_bound = source->totals.flags & PERFDATA_STATS_LOSS_IS_MINIMUM;
    }
    for (size_t i = 0; i < source->totals.event_count; i++) {
        struct profile_stats *stats = &profile_feed_event(live->feed, i)->stats;
        stats->lost += source->events[i].lost;
        stats->throttles += source->events[i].throttles;
    }
    ARRAY_EACH (note, &source->notes.by_number)
        TRY(profile_add_note(&live->profile, "%s", (const char *)note->bytes));
    return 0;
}

static int update_tables(struct live *live, tly_error *error)
{
    uint64_t now = clock_now_ns();
    if (copy_stats(live) < 0 || profile_label(&live->profile, NULL) < 0 ||
        tables_update(&live->tables, &live->profile, now - EXCHANGE(live->updated_ns, now)) < 0)
        return FAIL_MEMORY(error);
    return 0;
}

static bool has_hung_up(FILE *terminal)
{
    return poll(&(struct pollfd){.fd = fileno(terminal)}, 1, 0) > 0;
}

static int show_until_done(struct live *live, uint64_t interval_ns, tly_error *error)
{
    struct top_screen *screen = &live->screen;
    live->updated_ns = clock_now_ns();
    uint64_t deadline = live->updated_ns + MIN(interval_ns, first_interval_ns);
    TRY(update_tables(live, error));
    for (bool is_stale = true; !screen->wants_to_quit && !has_hung_up(live->terminal);) {
        if (is_stale)
            TRY(screen_draw(screen, &live->tables, &live->profile, error));
        struct pollfd input = {.fd = live->inputs, .events = POLLIN};
        int wake = recorder_run(live->recorder, deadline, &input, error);
        if (wake < 0 || wake == TARGET_ENDED)
            return wake;
        held_output_take(&live->output);
        is_stale = screen_read_keys(screen, live->tables.events.count);
        if (clock_now_ns() >= deadline) {
            if (!screen->is_paused)
                TRY(update_tables(live, error));
            deadline = clock_now_ns() + interval_ns;
            is_stale = true;
        }
    }
    return 0;
}

/* Its output must still be taken, or it could block on the pipe and never end. */
static int end_command(struct live *live, tly_error *error)
{
    const struct launch *command = &live->target.launch;
    if (!command->pid || command->is_reaped || live->target.ended_ns)
        return 0;
    kill(command->pid, SIGTERM);
    struct pollfd output = {.fd = live->output.read_end, .events = POLLIN};
    int wake;
    while ((wake = recorder_run(live->recorder, 0, &output, error)) == TARGET_READY)
        held_output_take(&live->output);
    return wake;
}

static int write_summary(struct live *live, tly_error *error)
{
    TRY(recorder_finish(live->recorder, error));
    TRY(update_tables(live, error));
    held_output_take(&live->output);
    held_output_show(&live->output, live->terminal);
    struct view view = live->screen.view;
    view.is_overall = true;
    view.first_row = 0;
    if (view_write(live->terminal, &view, &live->tables, &live->profile, FINAL_ROWS) < 0)
        return FAIL_MEMORY(error);
    if (target_exit_status(&live->target) && !live->screen.wants_to_quit)
        fprintf(live->terminal, "The command ended with status %d.\n",
                target_exit_status(&live->target));
    return 0;
}

int live_run(struct target_spec *spec, const struct record_options *options, uint64_t interval_ns,
             tly_error *error)
{
    /* Too large for the stack, which can't grow once the buffers have filled `ulimit -v`. */
    AUTO(guard_live) struct live *live = calloc(1, sizeof *live);
    if (!live)
        return FAIL_MEMORY(error);
    live->inputs = -1;
    TRY(open_inputs(live, error));
    TRY(interrupt_catch(error));
    spec->launch.prepare = held_output_redirect;
    spec->launch.context = &live->output;
    TRY(target_open(&live->target, spec, error));
    process_prepare_to_sample();
    TRY(recorder_open(&live->recorder, options, &live->target, error));
    TRY(open_feed(live, error));
    TRY(screen_open(&live->screen, live->terminal, error));
    struct record_sink sink = {.write = profile_feed_record, .context = live->feed};
    TRY(recorder_start(live->recorder, &sink, error));
    process_raise_priority();

    int shown = show_until_done(live, interval_ns, error);
    screen_close(&live->screen);
    int ended = end_command(live, shown < 0 ? NULL : error);
    TRY(shown);
    TRY(ended);
    return write_summary(live, error);
}
