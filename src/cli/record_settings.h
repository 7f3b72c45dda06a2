/* The options that record and top share: the events, how to sample them, and the target. */
#pragma once

#include "base/scope.h"
#include "cli/catalog_options.h"
#include "cli/target_options.h"
#include "record/recorder.h"

struct record_settings {
    text_list event_texts;
    struct event_list events;
    struct catalog catalog;
    struct record_options options;
    struct target_spec target;
};

/* Over a struct record_settings. The details are fields that only a saved recording can show. */
extern const struct command_option sampling_options[], detail_options[];

/* Resolves the target and the events, once the options have been parsed. */
int record_settings_finish(struct record_settings *settings, char **operands, tly_error *error);
void record_settings_free(struct record_settings *settings);

DEFINE_GUARD(guard_record_settings, struct record_settings *, record_settings_free)
