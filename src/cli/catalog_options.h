/* --catalog and --cpu-id, for every command that takes events' names. */
#pragma once

#include "catalog/catalog.h"
#include "cli/command.h"
#include "event/event.h"

/* Over a struct catalog, which the command frees. */
extern const struct command_option catalog_options[];

/* Appends the events of each -e, with the catalog's names known. */
int catalog_parse_events(struct catalog *catalog, const text_list *texts, struct event_list *events,
                         tly_error *error);
/* Refuses those options if the command line names no events or metrics to look up. */
int catalog_check_used(const struct catalog *catalog, bool has_names, tly_error *error);
