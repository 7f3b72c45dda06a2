/* The notes that each view prints before its figures: what was lost, cut short or left out. */
#pragma once

#include "profile/profile.h"

typedef void note_writer(void *context, const char *sentence);

/* Calls `write` with the profile's notes, including those on objects with no symbols, and then with
 * notes on the event's lost, throttled, cut and filtered samples. Either may be NULL. */
void notes_visit(const struct profile *profile, const struct profile_event *event,
                 note_writer *write, void *context);

/* A writer whose context is a FILE. */
note_writer note_print;
