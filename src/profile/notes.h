/* What every view must say before its figures: what was lost, cut short or left out. */
#pragma once

#include "profile/profile.h"

typedef void note_writer(void *context, const char *sentence);

/* Calls `write` with each of the profile's notes and its objects that have no names, and then with
 * a sentence for each shortfall in the event's statistics. Either may be NULL. */
void notes_visit(const struct profile *profile, const struct profile_event *event,
                 note_writer *write, void *context);

/* A writer whose context is a FILE. */
note_writer note_print;
