/* What the files of the report share. */
#pragma once

#include "base/text_table.h"
#include "render/report/call_tree.h"
#include "render/report/report.h"

/* A function in the baseline and in the profile. Where it is absent, its weights are zero. */
struct difference {
    const char *name, *object;
    struct table_row before, after;
};

typedef ARRAY(struct difference) difference_list;

/* Which functions of the profile and the baseline are the same. A zeroed one is filled when it is
 * first needed, and serves all the events. */
struct function_join {
    struct call_tree joined;
    number_list before, after; /* the joined numbers of the baseline's and the profile's */
};

void function_join_free(struct function_join *join);

/* What the rows of the view are. */
enum table_subject report_subject(const struct report *report);

/* The baseline's event of the same name, or NULL. */
const struct profile_event *baseline_event(const struct report *report,
                                           const struct profile_event *event);
/* The functions of either, the largest change of the view's column first. Returns 0 or -ENOMEM. */
int differences_list(difference_list *list, const struct report *report,
                     const struct profile_event *event, struct function_join *join);

/* The rows of the memory and branch views, heaviest first. The caller frees them. NULL if memory
 * ran out. */
struct profile_bucket *histogram_sorted(const struct profile_histogram *histogram);

/* One event's part of a view. Each returns 0 or -ENOMEM. */
int write_difference(const struct report *report, const struct profile_event *event,
                     struct function_join *join);
int write_groups(const struct report *report, const struct profile_event *event);
int write_tree(const struct report *report, const struct profile_event *event);
int write_waits(const struct report *report, const struct profile_event *event);
int write_memory(const struct report *report, const struct profile_event *event);
int write_branches(const struct report *report, const struct profile_event *event);

struct json;
/* Adds members to the event's open object. Returns 0 or -ENOMEM. */
int write_waits_as_json(struct json *json, const struct report *report,
                        const struct profile_event *event);

/* "12.34%" */
struct long_text share_text(uint64_t part, uint64_t whole);
/* A sum of the event's periods: "1.25 s" or "1,250". */
struct long_text amount_text(const struct profile_event *event, uint64_t amount);

enum {
    CALLS_WIDTH = 11
};

/* The heading and the cells of a table's column of times or counts. */
const char *count_heading(const struct report *report, const struct profile_event *event);
struct long_text count_text(const struct report *report, const struct profile_event *event,
                            struct weight weight);
/* `line`, which may be NULL, with less detail if it is wider than `width` and that is not 0. */
struct long_text command_line_text(const char *line, int width);

/* A table on the report's output, with these columns. */
#define REPORT_TABLE(report, ...)                                                                  \
    ((struct text_table){(report)->out, {__VA_ARGS__}, (report)->width})
/* An object or the like, and then a name. */
#define NAME_COLUMNS                                                                               \
    {2, -20},                                                                                      \
    {                                                                                              \
        2                                                                                          \
    }
/* Says how many rows of a table of `count` were left out, if any were. */
void write_rest(const struct report *report, size_t count);
