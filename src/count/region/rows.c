/* Each word of the store is read once, and checked before it is used as an offset or a size. */
#include "count/region/rows.h"

#include "base/atomic.h"
#include "base/scope.h"
#include "base/text.h"
#include "count/multiplex/bounds.h"
#include "count/multiplex/estimate.h"

#include <math.h>
#include <string.h>

#define MISSING_REGION "(missing)"

/* A region in one part of the target, or in all. */
struct part {
    struct split split;
    size_t order; /* of the region's name */
    size_t first_sum;
    uint64_t begun, ended, stray_ends;
};

struct sum {
    struct subtotal subtotal;
    struct timed timed;
    struct gap_stats gap_stats;
    uint64_t min, max;
    __uint128_t squares;
};

struct reader {
    struct region_rows *out;
    struct store *store;
    const struct event_list *events;
    enum split_kind split;
    enum store_trouble trouble;
    struct intern keys; /* numbered as `parts` */
    ARRAY(struct part) parts;
    ARRAY(struct sum) sums;
    struct map reasons; /* by offset */
};

static void reader_free(struct reader *reader)
{
    intern_free(&reader->keys);
    array_free(&reader->parts);
    array_free(&reader->sums);
    map_free(&reader->reasons);
}

static const char *string_at(struct reader *reader, size_t place, size_t offset, size_t limit)
{
    char text[STORE_TEXT_LIMIT + 1];
    store_copy_string(reader->store, place, offset, text, limit + 1);
    return intern_string(&reader->out->strings, text);
}

static const char *text_at(struct reader *reader, uint32_t place)
{
    if (!store_entry_at(reader->store, place, ENTRY_TEXT, sizeof(struct text_entry)))
        return NULL;
    uint64_t *known = map_upsert(&reader->reasons, place);
    if (known && !*known)
        *known = (uintptr_t)string_at(reader, place, sizeof(struct text_entry), STORE_TEXT_LIMIT);
    return known && *known ? (const char *)*known : "out of memory";
}

/* Its number, or -ENOMEM. A region's total is always made before its other parts. */
static ssize_t find_part(struct reader *reader, struct split split, ssize_t total)
{
    const intptr_t key[] = {(intptr_t)split.region, split.pid, split.tid};
    size_t width = reader->events->events.count, first = reader->sums.count;
    ssize_t number = intern_bytes(&reader->keys, key, sizeof key);
    if (number < 0 || (size_t)number < reader->parts.count)
        return number;
    if (!ARRAY_PUSH(&reader->parts, (struct part){split, total < 0 ? number : total, first}) ||
        !ARRAY_RESERVE(&reader->sums, first + width))
        return -ENOMEM;
    for (size_t i = 0; i < width; i++)
        reader->sums.items[reader->sums.count++] =
            (struct sum){{i, split, .status = TLY_COUNTED}, .min = UINT64_MAX};
    return number;
}

static void add_state(struct reader *reader, struct subtotal *subtotal,
                      const struct event_state *state)
{
    unsigned status = LOAD(state->status), source = LOAD(state->source);
    const char *reason = text_at(reader, LOAD(state->reason));
    if (status > TLY_INCONSISTENT || status == TLY_ESTIMATED || source > TLY_SOURCE_SIMULATED) {
        reader->trouble = TROUBLE_DAMAGE;
        subtotal_add_status(subtotal, TLY_INCONSISTENT,
                            "the program overwrote its regions' counts");
        return;
    }
    subtotal_add_status(subtotal, status, reason);
    subtotal->source = source;
    subtotal->is_user_only |= LOAD(state->is_user_only) != 0;
}

static void add_figure(struct sum *sum, const struct figure *figure)
{
    uint64_t min = LOAD(figure->min), max = LOAD(figure->max);
    sum->subtotal.reading.raw += LOAD(figure->sum);
    sum->min = MIN(sum->min, min);
    sum->max = MAX(sum->max, max);
    sum->squares += (__uint128_t)LOAD(figure->squares_high) << 64 | LOAD(figure->squares_low);
    timed_add(&sum->timed, &(struct timed){LOAD(figure->timed.raw), LOAD(figure->timed.running_ns),
                                           LOAD(figure->timed.waiting_ns)});
}

static void add_gap_stats(struct sum *sum, const struct rate_stats *kept)
{
    struct rate_stats rate_stats;
    rate_stats_copy(&rate_stats, kept);
    rate_stats_sum(&rate_stats, &sum->gap_stats);
}

static void add_to_part(struct reader *reader, struct part *part, const struct region_entry *region,
                        const struct thread_entry *thread)
{
    part->ended += LOAD(region->ended);
    part->begun += LOAD(region->begun);
    part->stray_ends += LOAD(region->stray_ends);
    size_t width = reader->events->events.count;
    const struct rate_stats_entry *kept =
        store_entry_at(reader->store, LOAD(region->event_rates), ENTRY_RATE_STATS,
                       sizeof *kept + width * sizeof *kept->event_rates);
    for (size_t i = 0; i < width; i++) {
        struct sum *sum = &reader->sums.items[part->first_sum + i];
        if (kept)
            add_gap_stats(sum, &kept->event_rates[i]);
        add_state(reader, &sum->subtotal, &thread->states[i]);
        add_figure(sum, &region->figures[i]);
    }
}

static int add_entry(struct reader *reader, uint32_t place)
{
    size_t width = reader->events->events.count, name_offset = region_name_offset(width);
    const struct region_entry *region =
        store_entry_at(reader->store, place, ENTRY_REGION, name_offset);
    if (!region)
        return 0;
    uint32_t thread_place = LOAD(region->thread);
    const struct thread_entry *thread =
        store_entry_at(reader->store, thread_place, ENTRY_THREAD,
                       sizeof *thread + width * sizeof(struct event_state));
    int pid = thread ? LOAD(thread->pid) : 0, tid = thread ? LOAD(thread->tid) : 0;
    if (pid <= 0 || tid <= 0) {
        reader->trouble = TROUBLE_DAMAGE;
        return 0;
    }
    struct split whole = SPLIT_OF(SPLIT_REGION);
    whole.region = string_at(reader, place, name_offset, REGION_NAME_LIMIT);
    ssize_t total = whole.region ? find_part(reader, whole, -1) : -ENOMEM;
    if (total < 0)
        return -ENOMEM;
    add_to_part(reader, &reader->parts.items[total], region, thread);
    if (!split_is_by_task(reader->split))
        return 0;

    const char *name =
        string_at(reader, thread_place, offsetof(struct thread_entry, name), sizeof thread->name);
    struct split split = split_of_task(reader->split, pid, tid, name);
    split.kind = SPLIT_REGION;
    split.region = whole.region;
    ssize_t part = name ? find_part(reader, split, total) : -ENOMEM;
    if (part < 0)
        return -ENOMEM;
    add_to_part(reader, &reader->parts.items[part], region, thread);
    return 0;
}

static int add_entries(struct reader *reader, uint32_t first)
{
    size_t used = __atomic_load_n(&reader->store->header->used, __ATOMIC_ACQUIRE), place = first;
    while (place < used && used <= STORE_SIZE) {
        const struct entry *entry = store_at(reader->store, place);
        if (!entry)
            return -ENOMEM;
        uint32_t size = LOAD(entry->size);
        if (!size || size % STORE_ALIGNMENT)
            break;
        TRY(add_entry(reader, place));
        place += size;
    }
    if (place != used)
        reader->trouble = TROUBLE_DAMAGE;
    return 0;
}

/* In integers, where a small spread about a large mean loses nothing. */
static double deviation_of(const struct sum *sum, uint64_t n)
{
    __uint128_t square_of_sum = (__uint128_t)sum->subtotal.reading.raw * sum->subtotal.reading.raw;
    if (n < 2 || sum->squares < square_of_sum / n)
        return 0;
    __uint128_t whole = sum->squares - square_of_sum / n;
    double about_mean = (double)whole - (double)(square_of_sum % n) / (double)n;
    return __builtin_sqrt(about_mean / (double)(n - 1));
}

/* The untimed share of the count is taken to have come at the rate of the timed one. */
static void set_times(struct reading *reading, const struct timed *timed)
{
    if (!timed->waiting_ns)
        return;
    double running_ns = (double)timed->running_ns;
    if (timed->raw && reading->raw > timed->raw)
        running_ns *= (double)reading->raw / (double)timed->raw;
    reading->running_ns = (uint64_t)MIN(running_ns, (double)(1ULL << 62));
    reading->enabled_ns = reading->running_ns + MIN(timed->waiting_ns, 1ULL << 62);
}

/* What the part's figures leave out, or ""; NULL if memory ran out. */
static const char *describe_gaps(struct reader *reader, const struct part *part)
{
    uint64_t unended = reading_growth(part->begun, part->ended);
    if (unended || part->stray_ends)
        return intern_format(&reader->out->strings,
                             "the markers of '%s' are unbalanced: %s begun but not ended, and %s "
                             "ended but not begun, which are left out; pair them in each thread, "
                             "nested at most %d deep",
                             part->split.region, text_grouped(unended).text,
                             text_grouped(part->stray_ends).text, REGION_DEPTH_LIMIT);
    if (!part->ended)
        return "no call of it has ended";
    return reader->trouble >= TROUBLE_THREAD ? "some calls may be lacking; see " MISSING_REGION
                                             : "";
}

static struct row row_of(const struct reader *reader, const struct part *part, struct sum *sum)
{
    if (!part->ended)
        subtotal_add_status(&sum->subtotal, TLY_NOT_COUNTED, NULL);
    set_times(&sum->subtotal.reading, &sum->timed);
    struct row row = estimate_row(reader->events, &sum->subtotal);
    bounds_set_row(&row, &sum->subtotal.reading, &sum->gap_stats);
    double scale = row.count.scale;
    row.spread = (struct spread){part->ended, NAN, NAN, NAN};
    if (row.count.status == TLY_COUNTED)
        row.spread =
            (struct spread){part->ended, (double)sum->min * scale, (double)sum->max * scale,
                            deviation_of(sum, part->ended) * scale};
    return row;
}

static int add_rows(struct reader *reader, const struct part *part)
{
    const char *gaps = describe_gaps(reader, part);
    for (size_t i = 0; gaps && i < reader->events->events.count; i++) {
        struct row row = row_of(reader, part, &reader->sums.items[part->first_sum + i]);
        if (gaps[0] && (!row.count.reason || status_has_value(row.count.status)))
            row.count.reason = reason_join(&reader->out->strings, gaps, row.count.reason);
        /* A peak can't be divided among regions. */
        if (row.meaning != EVENT_PEAK_MEMORY && !ARRAY_PUSH(&reader->out->rows, row))
            return -ENOMEM;
    }
    return gaps ? 0 : -ENOMEM;
}

static const char *describe_trouble(struct reader *reader)
{
    switch (reader->trouble) {
    case TROUBLE_VERSION:
        return "a program's libtallyho is of another version than this command";
    case TROUBLE_NAME:
        return "a marker's name was NULL, empty or longer than 255 bytes";
    case TROUBLE_OWN_COLLECTION:
        return "a program called tly_regions_collect, so its regions went there";
    case TROUBLE_THREAD:
        return intern_format(&reader->out->strings, "a thread could not count its regions: %s",
                             text_at(reader, LOAD(reader->store->header->trouble_text))
                                 ?: "out of memory");
    case TROUBLE_FULL:
        return "the 256 MiB for regions, or the memory that the program may map, ran out, so later "
               "threads and names are missing; use fewer of those, or fewer events";
    case TROUBLE_OUT_OF_REACH:
        return "a program could not reach the regions' shared memory, so its regions are missing; "
               "let it inherit " REGIONS_VARIABLE ", run tallyho as its user, or raise "
               "`ulimit -v` and `ulimit -l`";
    case TROUBLE_ATTACHED:
        return "the process uses libtallyho, but any regions that it marks report only to a "
               "'tallyho stat' that started it";
    default:
        return "the program overwrote its regions' counts";
    }
}

static int add_trouble_rows(struct reader *reader)
{
    struct subtotal subtotal = {.split = SPLIT_OF(SPLIT_REGION), .status = TLY_NOT_COUNTED};
    subtotal.split.region = MISSING_REGION;
    subtotal.reason = describe_trouble(reader);
    for (; subtotal.event < reader->events->events.count; subtotal.event++) {
        subtotal.source = reader->events->events.items[subtotal.event].source;
        if (!subtotal.reason ||
            !ARRAY_PUSH(&reader->out->rows, estimate_row(reader->events, &subtotal)))
            return -ENOMEM;
    }
    return 0;
}

static int compare_parts(const void *first, const void *second)
{
    const struct part *a = first, *b = second;
    return ORDER_OF(a->order, b->order)
               ?: ORDER_OF(a->split.pid < 0, b->split.pid < 0)
               ?: ORDER_OF(a->first_sum, b->first_sum);
}

static int read_store(struct reader *reader, uint32_t first)
{
    TRY(add_entries(reader, first));
    ARRAY_SORT(&reader->parts, compare_parts);
    ARRAY_EACH (part, &reader->parts)
        TRY(add_rows(reader, part));
    return reader->trouble ? add_trouble_rows(reader) : 0;
}

int region_rows_read(struct region_rows *rows, struct store *store, uint32_t first,
                     const struct event_list *events, enum split_kind split, tly_error *error)
{
    AUTO(reader_free)
    struct reader reader = {rows, store, events, split, LOAD(store->header->trouble)};
    return read_store(&reader, first) < 0 ? FAIL_MEMORY(error) : 0;
}

void region_rows_free(struct region_rows *rows)
{
    array_free(&rows->rows);
    intern_free(&rows->strings);
}
