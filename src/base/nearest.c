#include "base/nearest.h"

#include "base/array.h"
#include "base/text.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void nearest_offer(struct nearest *nearest, const char *name)
{
    size_t length = strlen(nearest->typed), farthest = length / 4 + 1;
    bool may_be_near = (size_t)labs((long)strlen(name) - (long)length) <= farthest;
    size_t distance = may_be_near ? text_distance(nearest->typed, name) : SIZE_MAX;
    if (length > 3 && !strncasecmp(name, nearest->typed, length)) /* it may have been cut short */
        distance = MIN(distance, farthest);
    if (distance > farthest)
        return;
    size_t position = 0;
    for (; position < nearest->count && nearest->best[position].distance <= distance; position++)
        if (!strcasecmp(nearest->best[position].name, name))
            return;
    if (position == LENGTH_OF(nearest->best))
        return;
    nearest->count = MIN(nearest->count + 1, LENGTH_OF(nearest->best));
    memmove(&nearest->best[position + 1], &nearest->best[position],
            (nearest->count - position - 1) * sizeof *nearest->best);
    snprintf(nearest->best[position].name, sizeof nearest->best[position].name, "%s", name);
    nearest->best[position].distance = distance;
}

void nearest_hint(const struct nearest *nearest, tly_error *error)
{
    if (!nearest->count || !nearest->best[0].distance)
        return;
    const char *first = nearest->best[0].name;
    if (nearest->count == 1)
        error_hint(error, "did you mean %s?", first);
    else if (nearest->count == 2)
        error_hint(error, "did you mean %s or %s?", first, nearest->best[1].name);
    else
        error_hint(error, "did you mean %s, %s or %s?", first, nearest->best[1].name,
                   nearest->best[2].name);
}
