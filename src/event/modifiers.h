/* perf's modifiers: the letters after an event's name or a group's brace. */
#pragma once

#include "event/event.h"

struct modifiers {
    bool user, kernel, hypervisor;
    bool guest, host;
    bool not_idle;
    bool pinned, exclusive;
    bool most_precise, reads_group;
    unsigned precision;
};

/* Whether the text has only letters that perf takes as modifiers. */
bool modifiers_are_plausible(const char *letters);
/* Adds to what `modifiers` holds. */
int modifiers_parse(struct modifiers *modifiers, const char *letters, tly_error *error);
void modifiers_apply(const struct modifiers *modifiers, struct event *event);
