#include "measure/translated.h"

#include "base/scope.h"
#include "exact/meter.h"
#include "measure/measure.h"
#include "os/perf/access.h"

#include <string.h>

static int check_request(const struct measure_request *request, tly_error *error)
{
    if (request->target.kind != TARGET_COMMAND)
        return FAIL(error, EINVAL, "--exact must start the command, so it takes no other target");
    if (request->split == SPLIT_CPU)
        return FAIL(error, EINVAL, "--exact counts by thread or process, not by CPU");
    return 0;
}

bool translated_is_chosen(const struct measure_request *request)
{
    if (request->exact.is_explicit || request->exact.is_forbidden)
        return request->exact.is_explicit;
    ARRAY_EACH (event, &request->events->events)
        if (exact_count_of(event) < 0)
            return false;
    return !check_request(request, NULL) && !access_has_core_pmu() && !exact_check(NULL);
}

int translated_open(struct translated *translated, struct counting *counting,
                    const struct measure_request *request, int64_t regions, tly_error *error)
{
    TRY(check_request(request, error));
    struct exact_options options = {.pins_layout = request->exact.is_explicit,
                                    .pins_random = request->exact.pins_random,
                                    .keeps_profile = request->exact.keeps_profile,
                                    .cpu_level = request->exact.cpu_level,
                                    .regions = regions};
    translated->target = request->target;
    TRY(exact_open(&translated->engine, &options, &translated->target, error));

    size_t count = request->events->events.count;
    AUTO_FREE bool *elsewhere = malloc(count + 1);
    if (!elsewhere)
        return FAIL_MEMORY(error);
    memset(elsewhere, true, count);
    TRY(counting_open(counting, request->events, elsewhere, &translated->target,
                      (struct counters_options){0}, error));
    counting->is_background_running = exact_is_in_use;
    counting->background_context = translated->engine;
    const char *note = options.pins_layout ? NULL
                                           : USER_ONLY_REASON
                           ": there is no PMU here, so the exact engine counted; "
                           "--exact also makes its counts repeatable";
    TRY(exact_meter_open(&translated->meter, translated->engine, request->events, request->split,
                         note, error));
    return counting_add_meter(counting, translated->meter, error);
}

void translated_close(struct translated *translated)
{
    exact_close(TAKE(translated->engine));
}
