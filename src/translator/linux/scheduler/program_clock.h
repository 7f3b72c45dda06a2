/* The time that the program sees, and that its timed waits go by. Under PIN_CLOCK it passes with
 * the instructions that the process runs, and jumps when all its threads wait. Otherwise it is the
 * real time. Call these with the turn. */
#pragma once

#include "translator/core/thread.h"
#include "translator/runtime/clock.h"

/* An address in the dynamic linker, which reads the processor's counter in every program. */
extern uint64_t program_clock_linker;

/* For a new program, whose clock goes on from that of the task that called exec. */
void program_clock_start(const struct arena_task *caller);
void program_clock_after_fork(void);

/* In nanoseconds, on the program's CLOCK_MONOTONIC. */
uint64_t program_clock_now(void);
/* From a length of time to a moment, and back. UINT64_MAX means never, and the past is 0 away. */
uint64_t program_clock_after(uint64_t length);
uint64_t program_clock_until(uint64_t moment);
/* Whether the clock measures elapsed time, so that the two functions below take it. */
bool program_clock_elapses(clockid_t clock);
/* The moment at which that clock will show that time. */
uint64_t program_clock_moment(clockid_t clock, struct timespec time);
/* CLOCK_REALTIME or CLOCK_MONOTONIC, whichever is nearer to showing that time. */
clockid_t program_clock_nearest(struct timespec time);
/* What the kernel's own clock of that name will show at that moment. */
struct timespec program_clock_for_kernel(clockid_t clock, uint64_t moment);

void program_clock_add_work(uint64_t instructions);
void program_clock_advance_to(uint64_t moment);
/* For time that the process has spent spinning, and that is to pass really too. */
void program_clock_skip(uint64_t length);
/* Lets the command's other processes know the time, and learns it from them. */
void program_clock_publish(struct thread *thread);
void program_clock_follow_others(void);
/* The process has really waited that long, for something other than a deadline. */
void program_clock_add_wait(uint64_t length);
/* A wait or the alarm has expired. That tells the time as a reading does, to threads that have
 * worked meanwhile. */
void program_clock_note_expiry(void);
/* The program has set one of the kernel's timers, which go by the real time. */
void program_clock_note_timer(void);
void program_clock_follow_timers(void);
/* The program has learnt when a file was modified. */
void program_clock_note_file(struct timespec modified);

/* Answers a system call that reads a clock. False for any other. */
bool program_clock_answer(struct thread *thread, long number, long arguments[6], long *result);
/* The processor's counter. Call it without the turn. */
uint64_t program_clock_ticks(struct thread *thread);
