/* The figures and names in the report's tables. */
#include "os/clock.h"
#include "render/report/parts.h"

#include <string.h>

enum {
    OBJECT_WIDTH = 20,
    LEAST_NAME_WIDTH = 24
};

struct short_text share_text(uint64_t part, uint64_t whole)
{
    struct short_text share = {"-"};
    if (whole)
        snprintf(share.text, sizeof share.text, "%.2f%%", 100.0 * part / whole);
    return share;
}

struct short_text amount_text(const struct profile_event *event, uint64_t amount)
{
    if (strcmp(event->unit, "ns") != 0)
        return text_grouped(amount);
    struct short_text time;
    bool is_long = amount >= NS_PER_SECOND;
    snprintf(time.text, sizeof time.text, "%.*f %s", is_long ? 3 : 2,
             (double)amount / (is_long ? NS_PER_SECOND : NS_PER_MS), is_long ? "s" : "ms");
    return time;
}

/* Returns how many characters it wrote. */
static size_t write_within(FILE *out, const char *text, size_t width)
{
    char kept[4096];
    size_t size = 0, characters = 0, last = 0;
    for (; text[size] && characters < width && size < sizeof kept - 8; characters++) {
        last = size;
        size += text_character_length(text + size) ?: 1;
    }
    snprintf(kept, sizeof kept, "%.*s%s", (int)(text[size] ? last : size), text,
             text[size] ? "~" : "");
    text_write_printable(out, kept);
    return characters;
}

void write_name(const struct report *report, size_t column, const char *name)
{
    if (report->width)
        write_within(report->out, name, MAX(report->width, column + LEAST_NAME_WIDTH) - column);
    else
        text_write_printable(report->out, name);
}

void write_function(const struct report *report, size_t column, const char *object,
                    const char *name)
{
    size_t written = write_within(report->out, object, report->width ? OBJECT_WIDTH : SIZE_MAX);
    fprintf(report->out, "%*s  ", (int)(OBJECT_WIDTH - MIN(written, OBJECT_WIDTH)), "");
    write_name(report, column + OBJECT_WIDTH + 2, name);
    putc('\n', report->out);
}

void write_rest(const struct report *report, size_t count)
{
    if (count > report->rows)
        fprintf(report->out, "  ... and %s more; --all shows them\n",
                text_grouped(count - report->rows).text);
}
