/* What record and top are both told: what to sample, how, and where. */
#pragma once

#include "base/scope.h"
#include "cli/catalog_options.h"
#include "cli/record_options.h"
#include "cli/target_options.h"

struct record_settings {
    text_list event_texts;
    struct event_list events;
    struct catalog catalog;
    struct record_options options;
    struct target_spec target;
};

/* Resolves the target and the events, once the options have been parsed. */
int record_settings_finish(struct record_settings *settings, char **operands, tly_error *error);
void record_settings_free(struct record_settings *settings);

DEFINE_GUARD(guard_record_settings, struct record_settings *, record_settings_free)
