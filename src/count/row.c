#include "count/row.h"

bool row_keep_strings(struct row *row, struct intern *strings)
{
    const char **texts[] = {&row->count.event,   &row->count.unit,   &row->count.reason,
                            &row->split.command, &row->split.region, &row->split.cgroup};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        if (*texts[i] && !(*texts[i] = intern_string(strings, *texts[i])))
            return false;
    return true;
}
