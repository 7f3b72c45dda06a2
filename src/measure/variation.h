/* Says why exact counts differ from run to run. */
#pragma once

#include "base/text.h"
#include "exact/pins.h"

struct variation_cause {
    uint32_t source;
    const char *name;   /* for JSON */
    const char *advice; /* a sentence */
};

enum {
    MAX_VARIATION_CAUSES = 10
};

/* The causes of those enum variation_source bits, the likeliest first. Returns how many there are,
 * which is at least 1. */
size_t variation_causes(uint32_t sources, struct variation_cause causes[MAX_VARIATION_CAUSES]);
/* The same in one line, for a row's reason. */
struct long_text variation_text(uint32_t sources);
