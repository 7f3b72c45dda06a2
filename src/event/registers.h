/* An event as the vendor's manual describes it: register values, and the fields of the first. */
#pragma once

#include "event/event.h"
#include "event/vendor.h"

struct event_registers {
    struct vendor_registers raw;
    struct {
        char name[32];
        uint64_t value;
    } fields[32];
    size_t field_count;
};

/* There are none for an event that the kernel translates itself, such as a portable one. */
struct event_registers event_registers_of(const struct event *event, const struct event_part *part,
                                          const char *cpu_id);
