#include "render/caveats.h"

#include "base/text.h"

#include <stdarg.h>

PRINTF_LIKE(3) static void say(caveat_writer *write, void *context, const char *format, ...)
{
    char sentence[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    write(context, sentence);
}

static void visit_books(const struct profile_event *event, caveat_writer *write, void *context)
{
    const struct profile_books *books = &event->books;
    if (books->lost)
        say(write, context, "Samples of %s that were lost: %s%s.", event->name,
            books->lost_is_lower_bound ? "at least " : "", text_grouped(books->lost).text);
    if (books->throttles)
        say(write, context, "Times that the kernel paused the sampling of %s as too costly: %s.",
            event->name, text_grouped(books->throttles).text);
    if (books->cut)
        say(write, context, "Stacks of %s that are cut short of their root: %s.", event->name,
            text_grouped(books->cut).text);
    if (books->filtered)
        say(write, context, "Samples of %s that the filters left out: %s.", event->name,
            text_grouped(books->filtered).text);
}

void caveats_visit(const struct profile *profile, const struct profile_event *event,
                   caveat_writer *write, void *context)
{
    for (size_t i = 0; profile && i < profile->notes.count; i++)
        write(context, profile->notes.items[i]);
    if (event)
        visit_books(event, write, context);
}

void caveat_print(void *context, const char *sentence)
{
    text_write_printable(context, sentence);
    putc('\n', context);
}
