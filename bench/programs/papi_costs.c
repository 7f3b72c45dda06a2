/* PAPI's side of self_costs, for instructions and cycles: papi_costs CALLS. */
#include "time_calls.h"

#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

#define EVENTS "perf::INSTRUCTIONS,perf::CYCLES"

static void check(int code, const char *step)
{
    if (code < 0) {
        fprintf(stderr, "%s: %s\n", step, PAPI_strerror(code));
        exit(1);
    }
}

static void run_region(void)
{
    check(PAPI_hl_region_begin("solve"), "PAPI_hl_region_begin");
    check(PAPI_hl_region_end("solve"), "PAPI_hl_region_end");
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    long calls = strtol(argv[1], NULL, 10);
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    check(PAPI_library_init(PAPI_VER_CURRENT), "PAPI_library_init");
    printf("papi_open %ju\n", (uintmax_t)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns));

    int set = PAPI_NULL;
    long long values[2];
    check(PAPI_create_eventset(&set), "PAPI_create_eventset");
    check(PAPI_add_named_event(set, "perf::INSTRUCTIONS"), "instructions");
    check(PAPI_add_named_event(set, "perf::CYCLES"), "cycles");
    check(PAPI_start(set), "PAPI_start");
    printf("papi_read %.1f\n", TIME_CALLS(calls, PAPI_read(set, values)));
    check(PAPI_stop(set, values), "PAPI_stop");

    setenv("PAPI_EVENTS", EVENTS, 1);
    printf("papi_region %.1f\n", TIME_CALLS(calls, run_region()));
    /* At exit PAPI would write a report of every call. */
    fflush(stdout);
    _Exit(0);
}
