/* What to tell someone who types a command or an option that only perf has. */
#pragma once

/* `command` is NULL if `typed` is itself a command. Gives NULL if there is nothing to say. */
const char *perf_habit_advice(const char *command, const char *typed);
