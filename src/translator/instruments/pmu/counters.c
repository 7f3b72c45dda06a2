#include "translator/instruments/pmu/counters.h"

#include "translator/instruments/pmu/needs.h"
#include "translator/instruments/pmu/record.h"
#include "translator/instruments/pmu/ring.h"
#include "translator/instruments/pmu/socket.h"
#include "translator/instruments/pmu/task_state.h"
#include "translator/instruments/pmu/totals.h"

/* A running block counts as a whole, and a signal takes the rest of it back. So a source can fall.
 */
static uint64_t stopwatch_peek(const struct stopwatch *watch, uint64_t source)
{
    uint64_t now = source + watch->offset;
    return watch->is_running && (int64_t)(now - watch->shown) > 0 ? now : watch->shown;
}

static uint64_t stopwatch_read(struct stopwatch *watch, uint64_t source)
{
    return watch->shown = stopwatch_peek(watch, source);
}

static struct arena_task *task_of(const struct counter *counter)
{
    return &arena->tasks[counter->task];
}

static uint64_t source_of(const struct counter *counter)
{
    struct event_code code = event_at(counter->event)->code;
    return code.is_clock ? task_cpu_ns(task_of(counter)) : totals_of(task_of(counter), code);
}

static void stopwatch_switch(struct stopwatch *watch, uint64_t source, bool is_running)
{
    if (watch->is_running == is_running)
        return;
    watch->offset = stopwatch_read(watch, source) - source;
    atomic_thread_fence(memory_order_release); /* for counter_peek */
    watch->is_running = is_running;
}

static void switch_counter(struct counter *counter, bool is_enabled)
{
    struct event *event = event_at(counter->event);
    bool is_running = is_enabled && (event->cpu < 0 || event->cpu == task_of(counter)->pmu.cpu);
    if (counter->watches[QUANTITY_ENABLED_NS].is_running == is_enabled &&
        counter_is_counting(counter) == is_running)
        return;
    event->has_missed_program |= task_of(counter)->pmu.is_native && !event->attr.remove_on_exec;
    /* Programs scale by the ratio of the times, so both go by one reading of the clock. */
    uint64_t now = task_cpu_ns(task_of(counter));
    stopwatch_switch(&counter->watches[QUANTITY_COUNT], source_of(counter), is_running);
    stopwatch_switch(&counter->watches[QUANTITY_ENABLED_NS], now, is_enabled);
    stopwatch_switch(&counter->watches[QUANTITY_RUNNING_NS], now, is_running);
    if (event_is_sampling(event))
        totals_ask_for_check(task_of(counter));
    ring_update_page(event);
}

struct counter *counter_beside(const struct counter *counter, uint32_t event)
{
    TASK_COUNTERS_EACH (other, task_of(counter))
        if (other->event == event)
            return other;
    return NULL;
}

/* A program that is only going to exec need not pay for what its successor counts. */
static void update(struct counter *counter)
{
    const struct event *event = event_at(counter->event);
    const struct counter *leader = counter_beside(counter, event->leader) ?: counter;
    bool is_enabled = counter->is_enabled && leader->is_enabled;
    bool defers_needs = !is_enabled && (counter->awaits_exec || leader->awaits_exec);
    if (EXCHANGE(counter->defers_needs, defers_needs) && !defers_needs)
        thread_current()->task->pmu.has_added_needs = true;
    if (!defers_needs)
        needs_add(task_of(counter), event);
    switch_counter(counter, is_enabled);
}

void counters_update_task(struct arena_task *task)
{
    TASK_COUNTERS_EACH (counter, task)
        update(counter);
}

void counters_update_group(const struct event *event)
{
    MEMBERS_EACH (member, event)
        EVENT_COUNTERS_EACH (counter, member)
            update(counter);
}

struct counter *counter_create(struct event *event, struct arena_task *task)
{
    struct pmu_slab *slab = pmu_slab();
    if (!slab->free_counter && slab->last_counter + 1 == MAX_COUNTERS)
        return NULL;
    uint32_t number = slab->free_counter ?: ++slab->last_counter;
    struct counter *counter = counter_at(number);
    slab->free_counter = counter->next_of_event;
    uint64_t period = event->attr.freq ? 1 : event->attr.sample_period;
    *counter = (struct counter){event_number(event),
                                task - arena->tasks,
                                EXCHANGE(event->first_counter, number),
                                EXCHANGE(task->pmu.first_counter, number),
                                !event->attr.disabled,
                                event->attr.enable_on_exec,
                                .period = period,
                                .overflow_count = period};
    return counter;
}

static void add_reading(struct reading *sum, struct reading more)
{
    for (int i = 0; i < QUANTITIES; i++)
        sum->of[i] += more.of[i];
}

static bool has_missed_program(const struct counter *counter)
{
    const struct counter *leader =
        counter_beside(counter, event_at(counter->event)->leader) ?: counter;
    return task_of(counter)->pmu.is_native && !event_at(counter->event)->attr.remove_on_exec &&
           (counter->is_enabled || counter->awaits_exec) &&
           (leader->is_enabled || leader->awaits_exec);
}

void counter_end(struct counter *counter)
{
    struct event *event = event_at(counter->event);
    uint32_t number = counter_number(counter), *link = &event->first_counter;
    event->has_missed_program |= has_missed_program(counter);
    switch_counter(counter, false);
    add_reading(&event->ended, counter_read(counter, true));
    while (*link != number)
        link = &counter_at(*link)->next_of_event;
    *link = counter->next_of_event;
    for (link = &task_of(counter)->pmu.first_counter; *link != number;)
        link = &counter_at(*link)->next_of_task;
    *link = counter->next_of_task;
    if (event->root_counter == number)
        event->root_counter = 0;
    counter->next_of_event = EXCHANGE(pmu_slab()->free_counter, number);
    if (!event->first_counter && !event->is_closed && ring_of(event))
        socket_wake(event);
}

uint64_t counter_count(struct counter *counter)
{
    return stopwatch_read(&counter->watches[QUANTITY_COUNT], source_of(counter));
}

uint64_t counter_peek(const struct counter *counter)
{
    return stopwatch_peek(&counter->watches[QUANTITY_COUNT], source_of(counter));
}

void counter_reset(struct counter *counter)
{
    uint64_t count = counter_count(counter);
    counter->watches[QUANTITY_COUNT].offset -= count;
    counter->watches[QUANTITY_COUNT].shown = 0;
    counter->overflow_count -= count;
}

void counter_set_period(struct counter *counter, uint64_t period)
{
    counter->period = period;
    counter->overflow_count = counter_count(counter) + period;
    totals_ask_for_check(task_of(counter));
}

/* Programs take a time of 0 to mean that nothing was counted, but a killed task's is not known. */
struct reading counter_read(struct counter *counter, bool with_times)
{
    struct reading reading = {{counter_count(counter)}};
    bool is_timing = with_times && counter->watches[QUANTITY_ENABLED_NS].is_running;
    uint64_t now = is_timing ? task_cpu_ns(task_of(counter)) : 0;
    for (int i = QUANTITY_ENABLED_NS; with_times && i < QUANTITIES; i++) {
        uint64_t time = stopwatch_read(&counter->watches[i], now);
        reading.of[i] = time ?: reading.of[QUANTITY_COUNT] != 0;
    }
    return reading;
}

struct reading event_read(const struct event *event, bool with_times)
{
    struct reading sum = event->ended;
    EVENT_COUNTERS_EACH (counter, event)
        add_reading(&sum, counter_read(counter, with_times));
    return sum;
}

bool event_is_void(const struct event *event)
{
    EVENT_COUNTERS_EACH (counter, event)
        if (task_of(counter)->pmu.is_native && has_missed_program(counter))
            return true;
    return event->has_missed_program;
}

/* A group is inherited as its leader says. */
void counters_inherit(const struct arena_task *parent, struct arena_task *child, bool is_thread)
{
    child->pmu.cpu = parent->pmu.cpu;
    TASK_COUNTERS_EACH (counter, parent) {
        struct event *event = event_at(counter->event);
        const struct perf_event_attr *leader = &event_at(event->leader)->attr;
        if (!leader->inherit || (leader->inherit_thread && !is_thread))
            continue;
        struct counter *copy = counter_create(event, child);
        if (!copy)
            stop_program("the command's threads have more counters than the PMU has room for");
        copy->is_enabled = counter->is_enabled;
        copy->awaits_exec = counter->awaits_exec;
        copy->period = copy->overflow_count = counter->period;
    }
    counters_update_task(child);
}

void counters_move(struct arena_task *from, struct arena_task *to)
{
    to->pmu = from->pmu;
    if (arena->pins.mask & PIN_CLOCK)
        to->pmu.cpu_ns = task_cpu_ns(from);
    from->pmu.first_counter = 0;
    TASK_COUNTERS_EACH (counter, to) {
        uint64_t count = counter_count(counter);
        counter->task = to - arena->tasks;
        counter->watches[QUANTITY_COUNT].offset = count - source_of(counter);
    }
}

void counters_pass_exec(struct arena_task *task)
{
    task->pmu.needs = task->pmu.met = (struct pmu_needs){0};
    for (struct counter *counter = counter_at(task->pmu.first_counter), *next; counter;
         counter = next) {
        next = counter_at(counter->next_of_task);
        counter->is_enabled |= EXCHANGE(counter->awaits_exec, false);
        counter->defers_needs = false;
        if (event_at(counter->event)->attr.remove_on_exec)
            counter_end(counter);
    }
    counters_update_task(task);
}

void counters_end_task(struct arena_task *task)
{
    TASK_COUNTERS_EACH (counter, task) {
        const struct event *event = event_at(counter->event);
        if (event->attr.inherit_stat && !event->is_kernels &&
            event->root_counter != counter_number(counter))
            final_counts_write(counter);
    }
    while (task->pmu.first_counter)
        counter_end(counter_at(task->pmu.first_counter));
}
