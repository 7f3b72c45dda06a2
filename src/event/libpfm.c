#include "event/libpfm.h"

#include <dlfcn.h>
#include <pthread.h>

static struct libpfm functions;
static bool is_loaded;

static void load(void)
{
    void *handle = dlopen(LIBPFM_FILE, RTLD_LAZY | RTLD_LOCAL);
#define FIND(name) (functions.name = dlsym(handle, "pfm_" #name))
    is_loaded = handle && FIND(initialize) && FIND(strerror) && FIND(get_pmu_info) &&
                FIND(get_event_next) && FIND(get_event_info) && FIND(get_event_attr_info) &&
                FIND(get_os_event_encoding) && functions.initialize() == PFM_SUCCESS;
}

const struct libpfm *libpfm_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return is_loaded ? &functions : NULL;
}

bool libpfm_next_pmu(const struct libpfm *library, pfm_pmu_info_t *pmu)
{
    /* The installed library may know more PMUs than the header that we were built with. */
    for (int number = (int)pmu->pmu + 1; number < 2 * PFM_PMU_MAX; number++) {
        *pmu = (pfm_pmu_info_t){.size = sizeof *pmu};
        if (library->get_pmu_info(number, pmu) == PFM_SUCCESS)
            return true;
    }
    return false;
}

bool libpfm_next_event(const struct libpfm *library, const pfm_pmu_info_t *pmu,
                       pfm_event_info_t *event)
{
    int index = event->name ? library->get_event_next(event->idx) : pmu->first_event;
    *event = (pfm_event_info_t){.size = sizeof *event};
    return index >= 0 && library->get_event_info(index, PFM_OS_NONE, event) == PFM_SUCCESS;
}
