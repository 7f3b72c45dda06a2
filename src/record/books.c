#include "record/books.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/sysfs.h"
#include "sample/attribute.h"

static uint64_t nanoseconds_of(struct timeval time)
{
    return time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_US;
}

static void add_task_time(struct cpu_time *time, pid_t id, bool is_thread)
{
    enum {
        USER_FIELD = 14, /* then the kernel's, and the same two for awaited children */
        NAME_FIELD = 2
    };
    char text[1024];
    ssize_t size = is_thread ? sysfs_read(text, sizeof text, "/proc/%d/task/%d/stat", id, id)
                             : sysfs_read(text, sizeof text, "/proc/%d/stat", id);
    char *at = size > 0 ? strrchr(text, ')') : NULL;
    for (int field = NAME_FIELD; at && field < USER_FIELD; field++)
        at = strchr(at + 1, ' ');
    uint64_t tick_ns = NS_PER_SECOND / sysconf(_SC_CLK_TCK);
    for (int pair = 0; at && pair < 2 - is_thread; pair++) {
        time->user_ns += strtoull(at, &at, 10) * tick_ns;
        time->kernel_ns += strtoull(at, &at, 10) * tick_ns;
    }
}

struct cpu_time books_read_cpu_time(const struct target *target)
{
    const struct launch *launch = &target->launch;
    if (target->spec->kind == TARGET_COMMAND && launch->is_reaped)
        return (struct cpu_time){nanoseconds_of(launch->usage.ru_utime),
                                 nanoseconds_of(launch->usage.ru_stime)};
    struct cpu_time time = {0};
    ARRAY_EACH (id, &target->ids)
        add_task_time(&time, *id, target->spec->kind == TARGET_THREADS);
    return time;
}

int books_update_losses(struct record_books *books, const struct sampled_event *events,
                        struct output *output)
{
    for (size_t i = 0; i < books->totals.event_count; i++) {
        if (events[i].is_tracking) {
            books->totals.lost_records = events[i].lost;
            continue;
        }
        books->events[i].throttles = events[i].throttles;
        uint64_t more = events[i].lost - EXCHANGE(books->events[i].lost, events[i].lost);
        if (!more)
            continue;
        output_begin(output, PERF_RECORD_LOST, 0);
        output_u64(output, i + 1);
        output_u64(output, more);
        struct sample_id nobody = {UINT32_MAX, UINT32_MAX, .time = clock_now_ns()};
        TRY(output_end_with_origin(output, i, &nobody));
    }
    return 0;
}

static void set_unseen_time(struct perfdata_books *totals, uint64_t all_ns, uint64_t seen_ns)
{
    totals->flags |= PERFDATA_BOOKS_HAS_UNSEEN_TIME;
    totals->cpu_ns = all_ns;
    totals->unseen_ns = all_ns - MIN(seen_ns, all_ns);
}

void books_update_unseen_time(struct record_books *books, const struct sampled_event *events,
                              struct cpu_time used)
{
    /* A clock counts in every mode, and each overflow accounts for one period of that. */
    for (const struct sampled_event *event = events; !event->is_tracking; event++) {
        if (attribute_is_clock(&event->attr) && !event->is_only_read) {
            uint64_t sampled_ns = (event->kept + event->lost) * event->attr.sample_period;
            set_unseen_time(&books->totals, event->count, sampled_ns);
            return;
        }
    }
    uint64_t all_ns = used.user_ns + used.kernel_ns;
    if (all_ns && !events->calls) /* calls stand for no time */
        set_unseen_time(&books->totals, all_ns,
                        (events->attr.exclude_user ? 0 : used.user_ns) +
                            (events->attr.exclude_kernel ? 0 : used.kernel_ns));
}

int books_write(const struct record_books *books, struct output *output)
{
    struct perfdata_books totals = books->totals;
    totals.size = sizeof totals;
    totals.event_size = sizeof *books->events;
    size_t events_size = totals.event_count * totals.event_size;
    AUTO_FREE void *note = malloc(sizeof totals + events_size);
    if (!note)
        return FAIL_MEMORY(output->error);
    memcpy(mempcpy(note, &totals, sizeof totals), books->events, events_size);
    return output_note(output, PERFDATA_NOTE_BOOKS, note, sizeof totals + events_size);
}
