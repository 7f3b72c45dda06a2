/* What `encode` prints: each part of an event, as an attribute and as the vendor's registers. */
#pragma once

#include "event/event.h"

#include <stdio.h>

/* `cpu_id` is NULL for this machine's CPU. */
void encoding_write_text(FILE *out, const struct event *event, const char *cpu_id);
void encoding_write_json(FILE *out, const struct event *event, const char *cpu_id);
