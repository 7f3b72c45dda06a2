/* What `stat` does with more events than counters. */
#pragma once

#include "cli/command.h"
#include "measure/measure.h"

struct turn_settings {
    text_list sets;
    const char *turn;
    bool reruns;
    ARRAY(unsigned) set_of;
};

/* --set, --turn and --rerun, over a struct turn_settings. */
extern const struct command_option turn_options[];

/* Appends the events of each --set. */
int turn_settings_add_sets(struct turn_settings *settings, struct event_list *events,
                           const struct event_lookups *lookups, tly_error *error);
/* Call it once the request is otherwise complete. */
int turn_settings_apply(struct turn_settings *settings, struct measure_request *request,
                        tly_error *error);
void turn_settings_free(struct turn_settings *settings);
