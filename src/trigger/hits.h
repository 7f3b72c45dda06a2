/* A hit is a thread's stop at a trigger's breakpoint. Shared by the files that handle one. */
#pragma once

#include "os/arch/call_state.h"
#include "trigger/tracker.h"

struct hit {
    struct tracker *tracker;
    struct tracked_thread *thread;
    struct call_state state;
    uint64_t address;
    unsigned access; /* HW_BREAKPOINT_X, or all that was done to a variable */
};

/* hits.c */
bool hit_has_reached(const struct hit *hit, enum location_role role);

/* frames.c: takes the thread into or out of a --function. */
void frames_follow(const struct hit *hit);
/* Moves the thread's frame to its process's list, where any thread may resume it. */
void frames_suspend(struct tracker *tracker, struct tracked_thread *thread);

/* goroutines.c */
/* At the start of a function. False unless it runs in a goroutine. */
bool goroutine_enter(const struct hit *hit);
void goroutine_follow(const struct hit *hit);

/* updates.c: returns 1 if the x86 instruction that ends at `end` reads memory and writes it back,
 * and 0 if it only writes. It opens `zydis` if that is closed. */
int updates_look_before(struct zydis *zydis, pid_t tid, uint64_t end, tly_error *error);
