#include "compare/merge.h"

#include "base/scope.h"
#include "compare/merged_metrics.h"
#include "compare/saved_lines.h"

#include <math.h>
#include <string.h>

static bool has_seen(const struct merge *merge, int rank)
{
    return (size_t)rank / 8 < merge->seen.count && merge->seen.items[rank / 8] >> rank % 8 & 1;
}

/* Leaves `number` alone if the header has no such member. */
static int read_rank_number(struct saved_lines *lines, const char *key, int *number)
{
    struct json_object *member = json_object_object_get(lines->object, key);
    double value;
    if (member && (!saved_amount(member, &value) || value > MERGE_MOST_RANKS))
        return saved_lines_fail(lines, "\"%s\" is not a number from 0 to %d", key,
                                MERGE_MOST_RANKS);
    *number = member ? (int)value : *number;
    return 0;
}

static int keep_command(struct merge *merge, struct saved_lines *lines)
{
    struct json_object *words = json_object_object_get(lines->object, "command");
    size_t count =
        json_object_is_type(words, json_type_array) ? json_object_array_length(words) : 0;
    for (size_t i = 0; i <= count; i++) {
        const char *word =
            i < count ? json_object_get_string(json_object_array_get_idx(words, i)) ?: "" : NULL;
        if ((word && !(word = intern_string(&merge->strings, word))) ||
            !ARRAY_PUSH(&merge->command, (char *)word))
            return FAIL_MEMORY(lines->error);
    }
    return 0;
}

/* Files that have no model have no simulated rows either, so those are told apart row by row. */
static int check_model(struct merge *merge, struct saved_lines *lines)
{
    struct named_model model;
    TRY(saved_model(lines, &model));
    if (!model.label[0])
        return 0;
    if (merge->model.label[0] && !models_are_same(&merge->model, &model))
        return saved_lines_fail(
            lines, "this was simulated by the model %s, and the earlier files by %s",
            model_told_apart(&model).text, model_told_apart(&merge->model).text);
    merge->model = model;
    return 0;
}

static int read_header(struct merge *merge, struct saved_lines *lines, int *rank)
{
    int ranks = merge->ranks;
    TRY(read_rank_number(lines, "rank", rank));
    TRY(read_rank_number(lines, "ranks", &ranks));
    if (saved_has(lines->object, "merged"))
        return saved_lines_fail(
            lines, "this file is already the result of a merge; give the ranks' own files");
    if (merge->ranks && ranks != merge->ranks)
        return saved_lines_fail(
            lines, "this is from a job of %d ranks, and the earlier files are from one of %d",
            ranks, merge->ranks);
    if (ranks && *rank >= ranks)
        return saved_lines_fail(lines, "a job of %d ranks has no rank %d", ranks, *rank);
    if (*rank >= 0 && has_seen(merge, *rank))
        return saved_lines_fail(lines, "an earlier file was from rank %d too", *rank);
    TRY(check_model(merge, lines));
    merge->ranks = ranks;
    while (*rank >= 0 && merge->seen.count <= (size_t)*rank / 8)
        if (!ARRAY_PUSH(&merge->seen, 0))
            return FAIL_MEMORY(lines->error);
    if (*rank >= 0)
        merge->seen.items[*rank / 8] |= 1 << *rank % 8;
    return merge->files++ ? 0 : keep_command(merge, lines);
}

static double number_or(struct json_object *object, const char *key, double otherwise)
{
    double number;
    return saved_amount(json_object_object_get(object, key), &number) ? number : otherwise;
}

/* A metric's may be negative. An estimate that was saved with no interval leaves a sum
 * without one. */
static double bound_of(struct json_object *object, const char *key, const struct row *row)
{
    struct json_object *bound = json_object_object_get(object, key);
    if (row->is_metric && json_object_get_double(bound) < 0)
        return json_object_get_double(bound);
    return number_or(object, key, row->count.status == TLY_ESTIMATED ? NAN : row->real);
}

static int read_row(struct saved_lines *lines, struct row *row)
{
    struct json_object *object = lines->object, *value = json_object_object_get(object, "value");
    int status = saved_status(lines);
    TRY(status);
    int source = saved_source(lines);
    TRY(source);
    const char *metric = saved_text(object, "metric"), *region = saved_text(object, "region");
    *row = (struct row){
        .count = {.status = status,
                  .source = source,
                  .event = metric ?: saved_text(object, "event"),
                  .reason = saved_text(object, "reason"),
                  .unit = saved_text(object, "unit") ?: "",
                  .scale = 1},
        .is_metric = metric,
        .is_real = metric || json_object_is_type(value, json_type_double),
        .real = json_object_get_double(value),
        .split = SPLIT_OF(region ? SPLIT_REGION : SPLIT_NONE),
    };
    row->split.region = region;
    /* The exact engine never counts the kernel, whether or not it says so. */
    row->is_user_only =
        !source_is_engine(source) && strstr(row->count.reason ?: "", USER_ONLY_REASON);
    row->count.value = row->is_real ? 0 : json_object_get_uint64(value);
    if (!row->count.event)
        return saved_lines_fail(lines, "the row names no event");
    double amount;
    bool is_negative_metric = metric && isfinite(row->real) && row->real < 0;
    if (status_has_value(status) && !saved_amount(value, &amount) && !is_negative_metric)
        return saved_lines_fail(lines, "the value of %s is not a count", row->count.event);
    return 0;
}

static struct merged_row *row_at(struct merge *merge, const struct row *row, size_t repeat)
{
    ssize_t index = row_number(&merge->keys, row, (intptr_t)repeat);
    if (index < 0 || (size_t)index < merge->rows.count)
        return index < 0 ? NULL : &merge->rows.items[index];
    uint64_t *part_size = map_upsert(&merge->part_sizes, (uintptr_t)row->split.region);
    if (!part_size || !ARRAY_PUSH(&merge->rows, (struct merged_row){*row}))
        return NULL;
    merge->largest_part = MAX(merge->largest_part, *part_size + 1);
    ++*part_size;
    return ARRAY_LAST(&merge->rows);
}

struct merged_row *merge_find_row(struct merge *merge, const char *name, const struct split *split,
                                  size_t repeat)
{
    struct row row = {.count.event = intern_string(&merge->strings, name), .split = *split};
    ssize_t index = row_find(&merge->keys, &row, (intptr_t)repeat);
    return index < 0 ? NULL : &merge->rows.items[index];
}

static struct merged_row *find_or_add(struct merge *merge, const struct row *row)
{
    /* Reasons can differ from rank to rank, so only those that will be shown are kept. */
    struct row first = *row;
    first.count.reason = NULL;
    first.count.status = TLY_COUNTED;
    first.count.value = 0;
    if (!row_keep_strings(&first, &merge->strings))
        return NULL;
    struct merged_row *head = row_at(merge, &first, 0);
    if (!head)
        return NULL;
    if (EXCHANGE(head->last_file, merge->files) != merge->files)
        head->repeats = 0;
    return row_at(merge, &first, head->repeats++);
}

static int check_alike(struct merged_row *sum, const struct row *row, struct saved_lines *lines)
{
    tly_count *count = &sum->row.count;
    if (strcmp(count->unit, row->count.unit) != 0)
        return saved_lines_fail(lines, "%s is in '%s' here and in '%s' in the earlier files",
                                count->event, row->count.unit, count->unit);
    if (!sum->moments.n) {
        count->source = row->count.source;
        sum->row.is_user_only = row->is_user_only;
    }
    if (!status_has_value(row->count.status))
        return 0;
    if (count->source != row->count.source)
        return saved_lines_fail(lines, "%s was counted by %s here and by %s in the earlier files",
                                count->event, tly_source_name(row->count.source),
                                tly_source_name(count->source));
    if (sum->row.is_user_only == row->is_user_only)
        return 0;
    int code =
        saved_lines_fail(lines, "%s covers user mode only %s", count->event,
                         row->is_user_only ? "here, and the kernel too in the earlier files"
                                           : "in the earlier files, and the kernel too here");
    error_hint(lines->error,
               "give every host the same perf_event_paranoid, or put :u after the event");
    return code;
}

static bool keep_latest(struct merge *merge, struct merged_row *sum, const struct row *row,
                        struct json_object *object)
{
    struct latest_row *latest = &sum->latest;
    *latest =
        (struct latest_row){merge->files, status_has_value(row->count.status) ? row->real : NAN,
                            fmin(number_or(object, "min", NAN), bound_of(object, "low", row)),
                            fmax(number_or(object, "max", NAN), bound_of(object, "high", row)),
                            number_or(object, "n", 0)};
    double calls = number_or(object, "calls", 0);
    sum->row.calls += calls;
    if (row->split.region && calls > 0)
        latest->n = NAN;
    return ARRAY_PUSH(&merge->latest_rows, sum - merge->rows.items) &&
           (row->is_metric || row->split.region || sum->files ||
            saved_events_add(&merge->events, sum->row.count.event));
}

/* Without "calls", a region's "n" is its calls, unless it is the number of repeated runs. The
 * totals, which come last, have one only then. */
static void add_calls_from_n(struct merge *merge)
{
    bool is_repeated = merge->rows.items[*ARRAY_LAST(&merge->latest_rows)].latest.n > 0;
    ARRAY_EACH (place, &merge->latest_rows) {
        struct merged_row *sum = &merge->rows.items[*place];
        if (sum->row.split.region && !sum->row.is_metric && !isnan(sum->latest.n)) {
            sum->row.calls += sum->latest.n;
            sum->lacks_calls |= is_repeated;
        }
    }
}

static int add_row(struct merge *merge, struct saved_lines *lines, int rank)
{
    struct row row = {0};
    TRY(read_row(lines, &row));
    struct merged_row *sum = find_or_add(merge, &row);
    if (!sum)
        return FAIL_MEMORY(lines->error);
    if (merge->largest_part > MERGE_MOST_IN_PART)
        return saved_lines_fail(lines, "the files may have at most %d events and metrics",
                                MERGE_MOST_IN_PART);
    TRY(check_alike(sum, &row, lines));
    tly_count *count = &sum->row.count;
    bool is_worse = status_worse(count->status, row.count.status) != count->status;
    if (is_worse || (!count->reason && row.count.reason)) {
        count->status = status_worse(count->status, row.count.status);
        count->reason =
            rank < 0 ? intern_format(&merge->strings, "%s: %s", lines->path, row.count.reason ?: "")
                     : intern_format(&merge->strings, "rank %d: %s", rank, row.count.reason ?: "");
        if (!count->reason)
            return FAIL_MEMORY(lines->error);
    }
    if (!keep_latest(merge, sum, &row, lines->object))
        return FAIL_MEMORY(lines->error);
    sum->files++;
    if (!status_has_value(row.count.status))
        return 0;
    if (!sum->moments.n || row.real > sum->moments.max)
        sum->row.spread.busiest_rank = rank;
    moments_add(&sum->moments, row.real);
    sum->row.is_real |=
        __builtin_add_overflow(count->value, row.count.value, &count->value) || row.is_real;
    sum->low += bound_of(lines->object, "low", &row);
    sum->high += bound_of(lines->object, "high", &row);
    sum->raw += number_or(lines->object, "raw", row.real);
    sum->coverage += number_or(lines->object, "coverage", 1);
    return 0;
}

static bool is_of_a_part(struct json_object *row)
{
    static const char *const parts[] = {"time", "pid", "tid", "cpu", "cgroup"};
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        if (saved_has(row, parts[i]))
            return true;
    return false;
}

DEFINE_GUARD(guard_json, struct json_object *, json_object_put)

int merge_add_file(struct merge *merge, const char *path, tly_error *error)
{
    AUTO(saved_lines_close) struct saved_lines lines;
    int code = saved_lines_open(&lines, path, COUNTS_FORMAT, COUNTS_FORMAT_VERSION, error);
    if (code == -EINVAL)
        error_hint(error, "merge reads what 'tallyho stat --json -o FILE' saves");
    TRY(code);
    int rank = -1;
    TRY(read_header(merge, &lines, &rank));
    AUTO(guard_json) struct json_object *header = json_object_get(lines.object);
    merge->latest_rows.count = 0;
    bool ends_with_totals = false;
    for (int more; (more = saved_lines_next(&lines));) {
        TRY(more);
        if (saved_has(lines.object, "format"))
            return saved_lines_fail(&lines, "a second run begins; give each run a file of its own");
        ends_with_totals = !is_of_a_part(lines.object) && !saved_has(lines.object, "region");
        if (!is_of_a_part(lines.object))
            TRY(add_row(merge, &lines, rank));
    }
    if (!ends_with_totals)
        return saved_lines_fail(&lines, "the file ends before its totals; was its run killed?");
    add_calls_from_n(merge);
    return merged_metrics_check_file(merge, header) ? FAIL_MEMORY(error) : 0;
}

int merge_next_missing(const struct merge *merge, int after)
{
    for (int rank = after + 1; rank < merge->ranks; rank++)
        if (!has_seen(merge, rank))
            return rank;
    return -1;
}

static uint64_t whole(double amount)
{
    return amount >= 0 && amount < 0x1p64 ? (uint64_t)amount : 0;
}

static bool finish_row(struct merge *merge, struct merged_row *sum)
{
    struct row *row = &sum->row;
    int busiest_rank = row->spread.busiest_rank;
    row->model = row->count.source == TLY_SOURCE_SIMULATED && merge->model.label[0]
                     ? merge->model.label
                     : NULL;
    row->calls = sum->lacks_calls ? 0 : row->calls;
    double n = MAX((double)sum->moments.n, 1), share = row->is_metric ? 1 / n : 1;
    row->real = sum->moments.mean * n * share;
    row->real_low = sum->low * share;
    row->real_high = sum->high * share;
    row->count.low = whole(sum->low);
    row->count.high = whole(sum->high);
    row->count.raw = whole(sum->raw);
    row->count.coverage = sum->coverage / n;
    row->spread = moments_spread(&sum->moments, row->is_metric);
    row->spread.busiest_rank = busiest_rank;
    row->spread.is_over_ranks = true;
    /* A rank need not enter every region, but it should count every event. */
    size_t expected = MAX(merge->files, (size_t)merge->ranks);
    size_t covered = row->split.region ? merge->files : sum->files;
    if (covered == expected)
        return true;
    const char *earlier = row->count.reason;
    row->count.reason = intern_format(&merge->strings, "covers only %zu of the %zu ranks%s%s",
                                      covered, expected, earlier ? "; " : "", earlier ?: "");
    return row->count.reason;
}

/* Rows of one region go together, even if some first appeared in a later file. */
static int by_region(const void *first, const void *second, void *context)
{
    const struct merged_row *rows = context;
    size_t i = *(const size_t *)first, j = *(const size_t *)second;
    const char *a = rows[i].row.split.region, *b = rows[j].row.split.region;
    return (a && b ? strcmp(a, b) : ORDER_OF(!a, !b)) ?: ORDER_OF(i, j);
}

int merge_rows(struct merge *merge, row_list *rows, tly_error *error)
{
    size_t count = merge->rows.count;
    AUTO_FREE size_t *order = calloc(count + 1, sizeof *order);
    if (!order || !ARRAY_RESERVE(rows, count))
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        order[i] = i;
        if (!finish_row(merge, &merge->rows.items[i]))
            return FAIL_MEMORY(error);
    }
    if (merged_metrics_compute(merge) < 0)
        return FAIL_MEMORY(error);
    qsort_r(order, count, sizeof *order, by_region, merge->rows.items);
    for (rows->count = 0; rows->count < count; rows->count++)
        rows->items[rows->count] = merge->rows.items[order[rows->count]].row;
    return 0;
}

void merge_free(struct merge *merge)
{
    ARRAY_EACH (row, &merge->rows) {
        array_free(&row->formula.steps);
        json_object_put(row->formula.saved);
    }
    array_free(&merge->rows);
    array_free(&merge->latest_rows);
    saved_events_free(&merge->events);
    array_free(&merge->command);
    array_free(&merge->seen);
    map_free(&merge->part_sizes);
    intern_free(&merge->keys);
    intern_free(&merge->strings);
}
