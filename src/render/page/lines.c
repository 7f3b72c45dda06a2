#include "render/page/lines.h"

#include "object/object.h"
#include "render/annotate/source_files.h"
#include "render/format/json.h"

#include <string.h>

enum {
    CONTEXT_LINES = 3 /* as many as details.js shows */
};

static ssize_t add_line(struct page_lines *lines, uint32_t function, const char *path,
                        uint32_t number)
{
    struct page_line line = {lines->functions->items[function], NO_FILE};
    if (path && number) {
        ssize_t file = INTERN_ITEM(&lines->files, path, strlen(path), &lines->named_by,
                                   object_of(lines->profile, function)->object);
        TRY(file);
        line.file = file;
        line.line = number;
    }
    return INTERN_ITEM(&lines->keys, &line, sizeof line, &lines->lines, line);
}

int page_lines_start(struct page_lines *lines)
{
    for (size_t i = 0; i < lines->profile->functions.count; i++) {
        const struct profile_function *function = &lines->profile->functions.items[i];
        ssize_t line = add_line(lines, i, function->file, function->line);
        if (line < 0 || !ARRAY_PUSH(&lines->of_function, line))
            return -ENOMEM;
    }
    return 0;
}

static struct page_line_cost *cost_of(page_line_costs *costs, struct map *positions, ssize_t line,
                                      uint32_t thread)
{
    struct page_line_cost first = {line, thread};
    return line < 0 ? NULL : MAP_ITEM(positions, (uint64_t)line << 32 | thread, costs, first);
}

/* Inlined code counts at the line that called it. */
static ssize_t line_at(struct page_lines *lines, uint32_t number)
{
    struct profile_instruction instruction = lines->profile->instructions.items[number];
    struct object *object = object_of(lines->profile, instruction.function)->object;
    struct source_frame host = {0};
    if (object && instruction.address != NO_ADDRESS)
        object_source_frames(object, instruction.address, &host, 1);
    return add_line(lines, instruction.function, host.file, host.line);
}

static int weigh_instructions(struct page_lines *lines, const struct profile_event *event,
                              page_line_costs *costs)
{
    AUTO(map_free) struct map positions = {0};
    ARRAY_EACH (hit, &event->hits) {
        struct page_line_cost *cost =
            cost_of(costs, &positions, line_at(lines, hit->instruction), 0);
        if (!cost)
            return -ENOMEM;
        cost->self += hit->weight.period;
        cost->total += hit->weight.period;
    }
    ARRAY_EACH (site, &event->call_sites.rows) {
        struct page_line_cost *cost = cost_of(costs, &positions, line_at(lines, site->key[0]), 0);
        if (!cost)
            return -ENOMEM;
        cost->total += site->weight.period;
        cost->calls += site->amount;
    }
    return 0;
}

/* A line's total counts a sample once, however often the line is on its stack. */
static int weigh_stacks(struct page_lines *lines, const struct profile_event *event,
                        page_line_costs *costs)
{
    AUTO(map_free) struct map positions = {0};
    AUTO_FREE const void **last_seen_in = calloc(lines->lines.count + 1, sizeof *last_seen_in);
    if (!last_seen_in)
        return -ENOMEM;
    ARRAY_EACH (entry, &event->entries) {
        struct profile_stack stack = profile_stack(lines->profile, entry->stack);
        for (size_t i = 0; i < stack.depth; i++) {
            uint32_t line = lines->of_function.items[stack.functions[i]];
            if (EXCHANGE(last_seen_in[line], entry) == entry)
                continue;
            struct page_line_cost *cost = cost_of(costs, &positions, line, entry->thread);
            if (!cost)
                return -ENOMEM;
            cost->self += i ? 0 : entry->weight.period;
            cost->total += entry->weight.period;
        }
    }
    return 0;
}

int page_lines_weigh(struct page_lines *lines, const struct profile_event *event,
                     page_line_costs *costs)
{
    return (event->has_calls ? weigh_instructions : weigh_stacks)(lines, event, costs);
}

static int by_file_and_line(const void *left, const void *right)
{
    const struct page_line *a = left, *b = right;
    return ORDER_OF(a->file, b->file) ?: ORDER_OF(a->line, b->line);
}

/* `line` is the file's first in a sorted list that ends with another file. */
static void write_text(struct json *json, const struct source_file *file,
                       const struct page_line *line)
{
    JSON_OBJECT(json, "text");
    size_t next = 1;
    for (uint32_t own = line->file; line->file == own; line++) {
        next = MAX(next, line->line - MIN(line->line, CONTEXT_LINES));
        for (; next <= MIN((size_t)line->line + CONTEXT_LINES, file->lines.count); next++)
            json_string(json, FORMATTED("%zu", next), source_file_line(file, next).text);
    }
}

int page_lines_write_files(const struct page_lines *lines, struct json *json, bool with_text)
{
    AUTO_FREE struct page_line *sorted = calloc(lines->lines.count + 1, sizeof *sorted);
    if (!sorted)
        return -ENOMEM;
    for (size_t i = 0; i < lines->lines.count; i++)
        sorted[i] = lines->lines.items[i];
    sorted[lines->lines.count].file = NO_FILE;
    qsort(sorted, lines->lines.count, sizeof *sorted, by_file_and_line);

    JSON_ARRAY(json, "files");
    for (const struct page_line *line = sorted; line->file != NO_FILE; line++) {
        if (line > sorted && line[-1].file == line->file)
            continue;
        const char *path = lines->files.by_number.items[line->file].bytes;
        struct object *object = lines->named_by.items[line->file];
        JSON_OBJECT(json, NULL);
        json_string(json, "path", with_text ? path : basename(path));
        if (!with_text || !object)
            continue;
        AUTO(source_files_free) struct source_files sources = {0};
        const struct source_file *file = source_files_get(&sources, path, object_owner(object));
        if (!file)
            return -ENOMEM;
        json_string(json, "warning", source_file_warning(file, path, object).text);
        write_text(json, file, line);
    }
    return 0;
}

void page_lines_free(struct page_lines *lines)
{
    array_free(&lines->lines);
    array_free(&lines->of_function);
    array_free(&lines->named_by);
    intern_free(&lines->files);
    intern_free(&lines->keys);
}
