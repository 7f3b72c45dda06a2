#include "cli/trigger_options.h"

#include "base/text.h"

#include <string.h>

static int option_delay(void *field, const char *argument, tly_error *error)
{
    int64_t *delay_ms = field;
    uint64_t number;
    if (!strcmp(argument, "-1"))
        *delay_ms = -1;
    else if (text_to_u64(argument, &number) && number <= INT64_MAX)
        *delay_ms = (int64_t)number;
    else
        return FAIL(error, EINVAL, "'%s' is neither a number of milliseconds nor -1", argument);
    return 0;
}

#define FIELD(name) offsetof(struct trigger_options, name)

const struct command_option trigger_options[] = {
    {"function", 0, "NAME", option_texts, FIELD(functions),
     "count only while this function and its callees run; may be repeated"},
    {"start-at", 0, "LOCATION", option_texts, FIELD(starts),
     "start at a function or 0xADDRESS, or at write:, read: or access:VARIABLE"},
    {"stop-at", 0, "LOCATION", option_texts, FIELD(stops),
     "stop at such a location, until the next start"},
    {"children", 0, "PATTERN", option_text, FIELD(children),
     "count only the processes whose command matches, such as 'cc1*'"},
    {"delay", 'D', "MS", option_delay, FIELD(delay_ms),
     "start after this many milliseconds; -1 waits for --control"},
    {"control", 0, "CHANNEL", option_text, FIELD(control),
     "take enable and disable from fd:CONTROL[,ACK] or fifo:CONTROL[,ACK]"},
    {0},
};
