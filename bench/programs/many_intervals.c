/* many_intervals N: exports N intervals of its own counts, with no pause between them. */
#include "measure/measure.h"
#include "render/counts/prometheus.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned long left;

static int export(void *exporter, const row_list *rows, uint64_t elapsed_ns, tly_error *error)
{
    (void)elapsed_ns;
    return left-- ? prometheus_update(exporter, rows, error) : -ECANCELED;
}

int main(int argc, char **argv)
{
    left = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    static char path[64];
    snprintf(path, sizeof path, "/dev/shm/tallyho-bench-%d.prom", getpid());
    static struct prometheus exporter;
    static struct event_list events;
    exporter.path = path;
    pid_t self = getpid();
    struct measure_request request = {.target = {TARGET_PROCESSES, .ids = {&self, 1}},
                                      .events = &events,
                                      .split = SPLIT_CPU,
                                      .interval_ns = 1};
    int code = event_list_parse(&events, "task-clock,page-faults", NULL, NULL);
    if (!code)
        code = measure_run(&request, &(struct measure_sink){export, export, &exporter},
                           &(struct measure_outcome){0}, NULL);
    unlink(path);
    return code != -ECANCELED;
}
