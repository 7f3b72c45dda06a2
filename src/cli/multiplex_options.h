/* The multiplexing options of `stat`: --set, --turn and --rerun. */
#pragma once

#include "cli/command.h"
#include "measure/measure.h"

struct multiplex_settings {
    text_list sets;
    const char *slice;
    bool reruns;
    ARRAY(unsigned) set_of;
};

/* --set, --turn and --rerun, over a struct multiplex_settings. */
extern const struct command_option multiplex_options[];

/* Appends the events of each --set. */
int multiplex_settings_add_sets(struct multiplex_settings *settings, struct event_list *events,
                                const struct event_lookups *lookups, tly_error *error);
/* Call it once the request is otherwise complete. */
int multiplex_settings_apply(struct multiplex_settings *settings, struct measure_request *request,
                             tly_error *error);
void multiplex_settings_free(struct multiplex_settings *settings);
