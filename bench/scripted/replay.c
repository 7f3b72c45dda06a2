/* replay EVENTS < TRACE: prints the truth, our estimate, its interval and perf's figure for each.
 */
#include "scripted/kernel/replay.h"

#include "base/scope.h"

#include <inttypes.h>

int main(int argc, char **argv)
{
    size_t event_count = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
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
    struct replayed results[REPLAY_MOST_EVENTS];
    replay(&trace, event_count, results);
    for (const struct replayed *each = results; each < results + event_count; each++)
        printf("%.0f %" PRIu64 " %" PRIu64 " %" PRIu64 " %.0f\n", each->truth, each->ours.value,
               each->ours.low, each->ours.high, each->by_kernel);
    return 0;
}
