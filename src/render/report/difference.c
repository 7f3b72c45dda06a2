/* How much each function changed from a baseline. Shares would hide it: when one function takes
 * twice as long, every other's share falls. */
#include "base/scope.h"
#include "render/report/parts.h"

#include <string.h>

const struct profile_event *baseline_event(const struct report *report,
                                           const struct profile_event *event)
{
    return profile_event_named(report->baseline, event->name);
}

void function_join_free(struct function_join *join)
{
    call_tree_free(&join->joined);
    array_free(&join->before);
    array_free(&join->after);
}

static int add_side(difference_list *list, struct map *positions, const struct function_join *join,
                    const struct profile *profile, const struct profile_event *event,
                    bool is_baseline)
{
    AUTO(array_free) profile_table table = {0};
    TRY(table_build(&table, profile, event, BY_FUNCTION));
    ARRAY_EACH (row, &table) {
        uint32_t number = (is_baseline ? join->before : join->after).items[row->subject];
        struct profile_function function = join->joined.functions.items[number];
        struct difference first = {function.name,
                                   join->joined.objects.items[function.object]->name};
        struct difference *both = MAP_ITEM(positions, number, list, first);
        if (!both)
            return -ENOMEM;
        struct table_row *side = is_baseline ? &both->before : &both->after;
        weight_add(&side->self, row->self);
        weight_add(&side->total, row->total);
        side->calls += row->calls;
    }
    return 0;
}

static uint64_t distance(struct weight a, struct weight b)
{
    return MAX(a.period, b.period) - MIN(a.period, b.period);
}

static int by_change_of_total(const void *left, const void *right)
{
    const struct difference *a = left, *b = right;
    return ORDER_OF(distance(b->before.total, b->after.total),
                    distance(a->before.total, a->after.total))
               ?: strcmp(a->name, b->name);
}

static int by_change_of_self(const void *left, const void *right)
{
    const struct difference *a = left, *b = right;
    return ORDER_OF(distance(b->before.self, b->after.self), distance(a->before.self, a->after.self))
               ?: ORDER_OF(b->after.self.period, a->after.self.period) ?: by_change_of_total(a, b);
}

static bool compares_totals(const struct report *report, const struct profile_event *event)
{
    return report->view == VIEW_TOTALS && event->has_stacks &&
           baseline_event(report, event)->has_stacks;
}

int differences_list(difference_list *list, const struct report *report,
                     const struct profile_event *event, struct function_join *join)
{
    if (!join->after.count) {
        TRY(call_tree_join_functions(&join->joined, report->profile, &join->after));
        TRY(call_tree_join_functions(&join->joined, report->baseline, &join->before));
    }
    AUTO(map_free) struct map positions = {0};
    TRY(add_side(list, &positions, join, report->profile, event, false));
    TRY(add_side(list, &positions, join, report->baseline, baseline_event(report, event), true));
    ARRAY_SORT(list, compares_totals(report, event) ? by_change_of_total : by_change_of_self);
    return 0;
}

/* The change in calls, or "" if they are not known. */
static struct long_text calls_text(const struct difference *row, bool has_calls)
{
    uint64_t before = row->before.calls, after = row->after.calls;
    return text_format(has_calls ? "%s%s" : "%.0s%.0s", after < before ? "-" : "+",
                       text_grouped(MAX(before, after) - MIN(before, after)).text);
}

static void write_change(const struct text_table *table, const struct profile_event *event,
                         const struct difference *row, bool by_total, const char *calls)
{
    struct weight before = by_total ? row->before.total : row->before.self;
    struct weight after = by_total ? row->after.total : row->after.self;
    struct long_text ratio = text_format("%.2fx", (double)after.period / MAX(before.period, 1));
    TABLE_ROW(table,
              FORMATTED("%s%s", after.period < before.period ? "-" : "+",
                        amount_text(event, distance(before, after)).text),
              before.period ? ratio.text : (after.period ? "new" : "-"),
              amount_text(event, before.period).text, amount_text(event, after.period).text,
              *calls ? calls : NULL, row->object, row->name);
}

int write_difference(const struct report *report, const struct profile_event *event,
                     struct function_join *join)
{
    const struct profile_event *earlier = baseline_event(report, event);
    if (!earlier) {
        fputs("The baseline has no samples of it.\n", report->out);
        return 0;
    }
    AUTO(array_free) difference_list list = {0};
    TRY(differences_list(&list, report, event, join));
    uint64_t largest = MAX(earlier->total.period, event->total.period);
    int width = MAX(strlen(amount_text(event, largest).text), 10);
    const struct text_table table = REPORT_TABLE(report, {0, width + 1}, {1, 7}, {1, width},
                                                 {1, width}, {1, CALLS_WIDTH}, NAME_COLUMNS);
    bool has_calls = event->has_calls && earlier->has_calls;
    if (report->view == VIEW_TOTALS && !compares_totals(report, event))
        fputs("These are self costs, since a recording has no stacks.\n", report->out);
    TABLE_ROW(&table, "Change", "Ratio", "Before", "After", has_calls ? "Calls" : NULL, "Object",
              "Function");
    struct difference all = {"(everything)", "", {.self = earlier->total}, {.self = event->total}};
    write_change(&table, event, &all, false, has_calls ? " " : "");
    for (size_t i = 0; i < MIN(list.count, report->rows); i++)
        write_change(&table, event, &list.items[i], compares_totals(report, event),
                     calls_text(&list.items[i], has_calls).text);
    write_rest(report, list.count);
    return 0;
}
