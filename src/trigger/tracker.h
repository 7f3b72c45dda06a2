/* Follows the target's threads, and keeps their breakpoints on the locations as programs and
 * libraries come and go. Shared by the files of this folder. */
#pragma once

#include "base/map.h"
#include "base/scope.h"
#include "object/zydis.h"
#include "os/proc/tasks.h"
#include "target/resumer.h"
#include "trigger/space.h"
#include "trigger/traps.h"
#include "trigger/trigger.h"

#include <pthread.h>

/* The outermost call of a --function on a stack. Zeroed outside. */
struct frame {
    uint64_t return_address, stack_after_return;
    uint64_t landing; /* where an exception or a jump is about to take the thread, or 0 */
    uint64_t deepest; /* the stack pointer, while it is suspended */
    /* In Go, these replace the addresses in the stack. */
    uint64_t goroutine, depth;
};

typedef ARRAY(struct frame) frame_list;

struct tracked_process {
    pid_t pid;
    struct space space;
    size_t thread_count;
    frame_list suspended;     /* the calls on stacks that no thread is running */
    size_t goroutines_inside; /* of a call, running or not */
    bool switches_stacks;     /* a call outside Go has been suspended */
    bool is_stop_due;         /* a trap was hit as following ended */
    bool is_selected; /* it is the target's own program, and not one that --children leaves out */
};

struct call_counter {
    size_t location;
    uint64_t address;
    int fd;
    bool is_uprobe;
};

/* The mapping in which a thread's frame was last found. */
struct stack_mapping {
    uint64_t start, end;
    bool is_first; /* the process began on it */
};

struct stack_check {
    int fd;              /* a clock that stops the thread, or negative */
    uint64_t strayed_ns; /* its count when the thread was found on another stack, or 0 */
};

struct tracked_thread {
    pid_t tid;
    struct tracked_process *process;
    char name[TASK_NAME_SIZE];
    trap_set traps;
    ARRAY(struct call_counter) counters;
    struct frame frame;
    struct stack_mapping stack;
    struct stack_check stack_check;
    struct {
        uint64_t resolver, return_address;
    } choosing;       /* the IFUNC that it is running */
    bool is_open;     /* counting is enabled for it */
    uint64_t calls[]; /* by location, of counters that are closed */
};

struct tracker {
    pthread_mutex_t lock; /* the follower's thread and the caller's share all that follows */
    location_list locations;
    struct code_files files;
    struct map threads; /* tid to struct tracked_thread */
    struct toggle toggle;
    const struct event_list *events;
    struct call_sampler call_sampler;
    struct resumer *resumer;
    struct zydis zydis;
    const char *children;
    bool has_triggers; /* and not only calls to count */
    bool awaits_exec;  /* the first task is still running our code */
    bool is_by_thread; /* counting is toggled for each thread separately */
    bool is_enabled;   /* by the delay and the control descriptor */
    bool is_started;   /* by --start-at and --stop-at */
    bool has_selected, has_opened;
    bool has_stops;       /* a breakpoint was hit while its thread was being counted */
    bool may_overcount;   /* a thread could have left a function unseen */
    bool has_lost_call;   /* one surely did, or came back unseen */
    bool may_miss_switch; /* a call was under way on a stack that is only looked at now and then */
    bool may_be_stale;    /* a library could have been unloaded unseen */
    const char *omission; /* why a task was let go, or NULL */
    enum target_kind target_kind;
    enum split_kind split;
    subtotal_list ended; /* the calls of threads that have ended */
    struct intern names;
    tly_error failure;
};

#define THREAD_OF(entry) ((struct tracked_thread *)(uintptr_t)(entry)->value)

/* tracker.c */
struct follow_observer tracker_observer(struct tracker *tracker);
bool tracker_has_role(const struct tracker *tracker, enum location_role role);
/* Whether --children, which must have been given, takes this program. */
bool tracker_selects(struct tracker *tracker, const char *name, const char *first_argument);
/* Looks at the mappings of the thread's process again, and arms its threads if they changed. */
void tracker_scan(struct tracker *tracker, struct tracked_thread *thread);
/* Arms every thread of the process, or of all if it is NULL. */
void tracker_arm_all(struct tracker *tracker, const struct tracked_process *process);
/* Enables or disables counting for a thread, or for all, after its conditions have changed. */
void tracker_update_toggle(struct tracker *tracker, struct tracked_thread *thread);
void tracker_update_toggles(struct tracker *tracker);
void tracker_free(struct tracker *tracker);

/* arming.c: assigns the thread's hardware breakpoints to the locations that matter now. */
void thread_arm(struct tracker *tracker, struct tracked_thread *thread);

/* hits.c: acts on the traps that the stopped thread has hit. */
void thread_take_hits(struct tracker *tracker, struct tracked_thread *thread);

/* stack.c. The first two need a thread that is inside a call. */
bool stack_is_beneath_frame(struct tracked_thread *thread, uint64_t address);
/* Whether both the address and the call are on the stack that the thread began with. */
bool stack_is_threads_own(struct tracked_thread *thread, uint64_t address, uint64_t thread_pointer);
/* After the thread's toggle has moved; when its clock has stopped it; and at its end or exec. */
void stack_check_switch(struct tracker *tracker, struct tracked_thread *thread);
void stack_check_take(struct tracker *tracker, struct tracked_thread *thread);
void stack_check_close(struct tracker *tracker, struct tracked_thread *thread);

/* status.c: how the triggers affect the status and reason of the counts. */
struct trigger_status {
    tly_status status;
    const char *reason; /* or NULL; it lives as long as the tracker */
};

struct trigger_status trigger_status_of(struct tracker *tracker, bool is_last);
void trigger_status_apply(struct tracker *tracker, const struct trigger_status *outcome,
                          struct subtotal *subtotal);

/* calls.c */
/* These return 0 or -errno. */
int calls_open_breakpoint(const struct tracker *tracker, struct tracked_thread *thread,
                          const struct resolved_location *resolved);
int calls_open_uprobe(const struct tracker *tracker, struct tracked_thread *thread,
                      const struct resolved_location *resolved);
void calls_close(const struct tracker *tracker, struct tracked_thread *thread,
                 struct call_counter *counter);
void calls_switch(const struct tracked_thread *thread);
/* Corrects the counts of the breakpoints at that address. */
void calls_add_at(struct tracked_thread *thread, uint64_t address, int change);
/* Keeps a call from counting twice because of a signal that is about to reach the thread. */
void calls_note_signal(struct tracked_thread *thread, int signal);
/* Appends the thread's calls so far. False if memory ran out. */
bool calls_subtotal_thread(struct tracker *tracker, struct tracked_thread *thread, bool has_ended,
                           subtotal_list *subtotals);
/* Adds the meter that reports the calls. */
int calls_meter_open(struct counting *counting, struct tracker *tracker, tly_error *error);
/* Takes the value from each count of calls whose function was not found or could not be tracked. */
void calls_mark_missed(struct tracker *tracker, subtotal_list *subtotals);
