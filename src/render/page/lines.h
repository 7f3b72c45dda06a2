/* What each line of source cost, for the page. */
#pragma once

#include "render/report/call_tree.h"

#define NO_FILE UINT32_MAX

/* One line of one function. */
struct page_line {
    uint32_t function; /* in the call tree */
    uint32_t file, line;
};

struct page_line_cost {
    uint32_t line, thread;
    uint64_t self, total, calls;
};

typedef ARRAY(struct page_line_cost) page_line_costs;

/* Set the first two fields, and zero the rest. */
struct page_lines {
    const struct profile *profile;
    const number_list *functions; /* the call tree's numbers for the profile's */

    ARRAY(struct page_line) lines;
    number_list of_function; /* the line of each of the profile's functions */
    struct intern files;
    ARRAY(struct object *) named_by; /* by file; may be NULL */
    struct intern keys;
};

/* These return 0 or -ENOMEM. */
int page_lines_start(struct page_lines *lines);
/* An event that `has_calls` has its lines only for all threads together, as those of thread 0. */
int page_lines_weigh(struct page_lines *lines, const struct profile_event *event,
                     page_line_costs *costs);

struct json;
/* Writes the files' names. Pages get mailed, so their folders, and their text around each of the
 * lines, are written only if asked for. */
int page_lines_write_files(const struct page_lines *lines, struct json *json, bool with_text);

void page_lines_free(struct page_lines *lines);
