/* libpfm4, which has the vendors' event tables. It takes milliseconds to start, so it is loaded
 * when a name first needs it. */
#pragma once

#include "os/perf/kernel.h"

/* Its header would declare the kernel's attribute itself if that had not come first. */
#include <perfmon/pfmlib_perf_event.h>
#include <stdbool.h>

#define LIBPFM_FILE "libpfm.so.4"

struct libpfm {
    __typeof__(pfm_initialize) *initialize;
    __typeof__(pfm_strerror) *strerror;
    __typeof__(pfm_get_pmu_info) *get_pmu_info;
    __typeof__(pfm_get_event_next) *get_event_next;
    __typeof__(pfm_get_event_info) *get_event_info;
    __typeof__(pfm_get_event_attr_info) *get_event_attr_info;
    __typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
};

/* NULL if it is not installed. */
const struct libpfm *libpfm_load(void);

/* Steps `pmu`, which starts zeroed, to the next that the library has tables for. */
bool libpfm_next_pmu(const struct libpfm *library, pfm_pmu_info_t *pmu);
/* Steps `event`, which starts zeroed, to the PMU's next. */
bool libpfm_next_event(const struct libpfm *library, const pfm_pmu_info_t *pmu,
                       pfm_event_info_t *event);
