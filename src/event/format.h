/* Where a term, such as umask, lies in an attribute. Sysfs writes that as "config:8-15,40-47". */
#pragma once

#include "event/processor.h"
#include "os/perf/kernel.h"

#include <stdbool.h>

struct format {
    int word; /* 0 for config, 1 for config1, 2 for config2 */
    uint64_t mask;
};

bool format_parse(struct format *format, const char *text);
/* False if the value has more bits than the field. */
bool format_store(struct format format, struct perf_event_attr *attr, uint64_t value);
uint64_t format_load(struct format format, const struct perf_event_attr *attr);

struct named_format {
    const char *name; /* NULL ends a table */
    const char *text;
};

/* The core PMU's fields as the vendor's manuals give them, for a CPU that sysfs does not show. */
const struct named_format *formats_of_family(enum processor_family family);
