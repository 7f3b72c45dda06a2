/* replay EVENTS WAY < TRACE: prints each estimate's truth, value, interval and perf's figure. */
#include "scripted/kernel/replay.h"

#include "base/scope.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    size_t event_count = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
    if (!event_count || event_count > REPLAY_MOST_EVENTS)
        return 2;
    AUTO(array_free) trace_rows trace = {0};
    for (char line[512]; fgets(line, sizeof line, stdin);) {
        struct trace_row row;
        char *at = line;
        for (int i = 0; i < REPLAY_COLUMNS; i++)
            row.counts[i] = strtoull(at, &at, 10);
        if (!ARRAY_PUSH(&trace, row))
            return 1;
    }
    AUTO(array_free) replayed_list results = {0};
    replay(&trace, event_count, argv[2], &results);
    ARRAY_EACH (each, &results)
        printf("%.9g %.9g %.9g %.9g %.9g\n", each->truth, each->value, each->low, each->high,
               each->by_kernel);
    return 0;
}
