#include "sample/hook.h"

#include "base/scope.h"
#include "event/attribute.h"
#include "os/clock.h"
#include "os/process/low_latency.h"
#include "os/process/signals.h"
#include "sample/channel.h"

#include <sched.h>
#include <sys/eventfd.h>

enum {
    STACK_SIZE = 256 << 10,
    REST_FACTOR = 3, /* a hook takes a quarter of its CPU at most, whatever the rate */
    BURST_NS = 2 * NS_PER_MS
};

struct hooked_cpu {
    struct sample_hook *hook;
    struct channel *channel;
    pthread_t thread;
    uint64_t seen; /* how far into the ring it has looked */
    uint64_t rested_ns;
};

struct sample_hook {
    struct sampler *sampler;
    sample_hook_function *function;
    void *context;
    _Atomic bool is_stopping;
    ARRAY(struct hooked_cpu) cpus;
};

/* The hook's own context switches could cause the kernel's events, each leading to the next. */
static bool can_hook(const struct sampler *sampler, const struct counter *counter)
{
    const struct sampled_event *event = &sampler->events.items[counter->event];
    return !event->is_only_read && !attribute_needs_kernel(&event->attr);
}

/* It only looks, and leaves the records to the drain. Those that were drained stay in the ring
 * until the kernel comes round again. */
static bool find_newest_sample(struct hooked_cpu *cpu, struct sample_id *origin, bool *is_filling)
{
    const struct ring *ring = &cpu->channel->ring;
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    uint64_t drained = __atomic_load_n(&ring->page->data_tail, __ATOMIC_RELAXED);
    struct ring view = {.data = ring->data, .size = ring->size, .tail = EXCHANGE(cpu->seen, head)};
    if (head - view.tail > view.size / 2)
        view.tail = drained;
    *is_filling = head - drained > view.size / WAKE_SHARE;
    bool has_sample = false;
    for (struct perf_event_header header; view.tail < head && head - view.tail <= view.size;) {
        memcpy(&header, &(uint64_t){ring_peek(&view, 0)}, sizeof header);
        if (header.type == PERF_RECORD_SAMPLE) {
            uint32_t ids[2];
            memcpy(ids, &(uint64_t){ring_peek(&view, SAMPLE_IDS_FROM_START)}, sizeof ids);
            *origin = (struct sample_id){.pid = ids[0],
                                         .tid = ids[1],
                                         .time = ring_peek(&view, SAMPLE_TIME_FROM_START),
                                         .cpu = cpu->channel->cpu};
            has_sample = true;
        }
        view.tail += MAX(header.size, sizeof header);
    }
    return has_sample;
}

/* With O_ASYNC, each sample also wakes whoever polls the ring, only to find it not yet full. So the
 * hook asks for drains instead, unless the ring has samples that do not wake it. */
static void ask_for_signals(const struct hooked_cpu *cpu)
{
    struct sampler *sampler = cpu->hook->sampler;
    LOCK(sampler);
    bool sees_all = true;
    ARRAY_EACH (counter, &cpu->channel->counters)
        sees_all &=
            can_hook(sampler, *counter) && !signals_send_from((*counter)->fd, SIGURG, gettid());
    ARRAY_EACH (counter, &cpu->channel->counters)
        if (sees_all)
            channel_stop_polling(sampler, *counter);
}

static void pin_to(int cpu)
{
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    AUTO_FREE cpu_set_t *only = calloc(1, size);
    if (!only)
        return;
    CPU_SET_S(cpu, size, only);
    sched_setaffinity(0, size, only);
}

static void *run_on_cpu(void *context)
{
    struct hooked_cpu *cpu = context;
    struct sample_hook *hook = cpu->hook;
    low_latency_raise_priority();
    /* With privilege it preempts at once, however busy the CPU is. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    pin_to(cpu->channel->cpu);
    ask_for_signals(cpu);
    for (sigset_t wanted = signals_only(SIGURG); !hook->is_stopping; sigwaitinfo(&wanted, NULL)) {
        struct sample_id origin;
        bool wants_drain;
        uint64_t start = clock_now_ns();
        if (find_newest_sample(cpu, &origin, &wants_drain) && start + BURST_NS >= cpu->rested_ns) {
            uint64_t used_before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
            wants_drain |= hook->function(hook->context, &origin);
            uint64_t taken = clock_now_ns() - start;
            if (taken > BURST_NS) /* it may only have been preempted */
                taken = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - used_before;
            cpu->rested_ns = MAX(cpu->rested_ns, start) + (1 + REST_FACTOR) * taken;
        }
        if (wants_drain)
            eventfd_write(hook->sampler->request_fd, 1);
    }
    return NULL;
}

static bool has_hookable_event(const struct sampler *sampler, const struct channel *channel)
{
    ARRAY_EACH (counter, &channel->counters)
        if (can_hook(sampler, *counter))
            return channel->cpu >= 0 && !channel->is_tracking && channel->ring.page;
    return false;
}

/* The CPUs' channels never change, so this needs no lock, and may be called during a drain. */
static int start_threads(struct sample_hook *hook)
{
    struct sampler *sampler = hook->sampler;
    AUTO(signals_restore) sigset_t earlier = signals_block_all();
    AUTO(pthread_attr_destroy) pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (!ARRAY_RESERVE(&hook->cpus, sampler->channels.count))
        return -ENOMEM;
    ARRAY_EACH (channel, &sampler->channels) {
        if (!has_hookable_event(sampler, *channel))
            continue;
        struct hooked_cpu *cpu = &hook->cpus.items[hook->cpus.count];
        *cpu = (struct hooked_cpu){hook, *channel};
        TRY(-pthread_create(&cpu->thread, &attributes, run_on_cpu, cpu));
        hook->cpus.count++;
    }
    return 0;
}

int sample_hook_start(struct sample_hook **started, struct sampler *sampler,
                      sample_hook_function *function, void *context)
{
    struct sample_hook *hook = *started = calloc(1, sizeof *hook);
    if (!hook)
        return -ENOMEM;
    *hook = (struct sample_hook){sampler, function, context};
    int code = sampler->options.is_per_thread ? 0 : start_threads(hook);
    if (!hook->cpus.count)
        sample_hook_stop(TAKE(*started));
    return code;
}

void sample_hook_stop(struct sample_hook *hook)
{
    if (!hook)
        return;
    hook->is_stopping = true;
    ARRAY_EACH (cpu, &hook->cpus)
        pthread_kill(cpu->thread, SIGURG);
    ARRAY_EACH (cpu, &hook->cpus)
        pthread_join(cpu->thread, NULL);
    array_free(&hook->cpus);
    free(hook);
}
