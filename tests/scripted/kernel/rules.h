/* What Linux refuses whatever the PMU. Each gives 0 or a negative errno value. */
#pragma once

#include "scripted/kernel/script.h"

bool rules_predate(unsigned version);
/* These come before the PMU's driver sees the event... */
int rules_check_request(const struct scripted_event *event);
/* ...and these after. */
int rules_check_place(const struct scripted_event *event);
int rules_check_locked_memory(size_t more_pages);
int rules_check_ioctl(unsigned long request);
/* Whether perf_event_paranoid lets this user do what needs `level`. */
bool rules_allow(int level);
