/* Holds the Python stacks that were read right after their samples, until the recorder handles
 * those samples. */
#pragma once

#include "python/walker.h"
#include "sample/hook.h"

struct python_reading {
    struct python_stack stack;
    uint64_t runtime; /* its address in the process */
    bool is_prompt;   /* the thread had not moved on */
    /* Otherwise, its C stack at that moment, around the innermost evaluator. It may be empty. */
    const uint8_t *window;
    uint64_t window_start, window_size;
};

/* A zeroed one is ready once `functions` is set. It must not move. */
struct readings {
    struct python_functions *functions;
    struct sample_hook *hook;
    bool has_started;
    pthread_mutex_t lock;       /* of the next two */
    struct map runtime_numbers; /* by process */
    ARRAY(struct python_runtime) runtimes;
    struct cpu_readings *cpus;
    size_t cpu_count;
};

/* From now on, reads the stacks of this process and its forks. Returns 0 or -ENOMEM. */
int readings_follow(struct readings *readings, struct sampler *sampler, pid_t pid,
                    struct python_runtime runtime);
/* Each CPU's samples must come in order. The reading holds until the next call. */
bool readings_take(struct readings *readings, const struct sample_id *origin,
                   struct python_reading *reading);
/* Call it before the sampler is freed. It leaves `readings` as it began. */
void readings_stop(struct readings *readings);
