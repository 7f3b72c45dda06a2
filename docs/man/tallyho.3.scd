tallyho(3)

# NAME

tallyho - count performance events from inside a program

# SYNOPSIS

```
#include <tallyho.h>

tly_session *tly_open(const char *events, const tly_options *options);
int tly_start(tly_session *session);
int tly_stop(tly_session *session);
int tly_wait(tly_session *session);
size_t tly_event_count(const tly_session *session);
int tly_read(tly_session *session, tly_count *counts, size_t n);
int tly_read_parts(tly_session *session,
        void (*visit)(const tly_part *, const tly_count *, void *),
        void *context);
int tly_print(tly_session *session, FILE *out);
const tly_error *tly_session_error(const tly_session *session);
void tly_close(tly_session *session);
const char *tly_status_name(tly_status status);
const char *tly_source_name(tly_source source);

int tly_region_begin(const char *name);
int tly_region_end(const char *name);
int tly_regions_collect(const char *events, tly_error *error);
int tly_regions_read(
        void (*visit)(const tly_region *, const tly_count *, void *),
        void *context);
int tly_regions_print(FILE *out);

typedef void tly_callback(const tly_overflow *overflow, void *context);
int tly_notify(tly_session *session, const char *event, uint64_t period,
        tly_callback *callback, void *context);
int tly_notify_with(tly_session *session, const char *event,
        const tly_notify_options *options);
int tly_notify_period(tly_session *session, const char *event,
        uint64_t period);
int tly_notify_fd(tly_session *session);
int tly_notify_dispatch(tly_session *session);
int tly_notify_totals(tly_session *session, const char *event,
        uint64_t *due, uint64_t *delivered);
```

Compile and link with the flags from *pkg-config --cflags --libs tallyho*.

```
#include <tallyho/tools.h>

tly_measurement *tly_measure(char *const *command,
        const tly_measure_options *options, tly_error *error);
const tly_result *tly_measurement_result_at(
        const tly_measurement *measurement, size_t index);
int tly_measurement_exit_status(const tly_measurement *measurement);
int tly_measurement_print(const tly_measurement *measurement, FILE *out);
void tly_measurement_close(tly_measurement *measurement);
```

For these, use *pkg-config --cflags --libs tallyho-tools*.

# SESSIONS

*tly_open*() creates a stopped session for the comma-separated _events_; see
*tallyho-events*(7). With NULL _options_, the session counts the calling thread.
For another target, zero a *tly_options*, set its _size_, and set one of
_command_, _pid_, _tid_, _cpus_ and _cgroup_. *tly_open*() returns NULL only if
memory ran out, and every function treats NULL as a failed session.

*tly_start*() and *tly_stop*() resume and pause the counts, which are never
reset. *tly_wait*() waits for the end of a command, process or thread, and
returns a command's exit status.

*tly_read*() gives the first _n_ events, in the order named. A count has a
_value_ only if its _status_ is *TLY_COUNTED* or *TLY_ESTIMATED*; otherwise its
_reason_ has the cause and the fix. Its unscaled count, _raw_, never decreases.
The counted thread reads clocks, context switches and, where the kernel allows,
hardware counters with no system call. A multiplexed count has a 95% confidence
interval, _low_ to _high_, which is very wide unless the session is read every
10 ms or so.

On a machine with no PMU, a program that *tallyho-run*(1) starts gets exact and
simulated counts in place of hardware ones. A count's _source_ says which.

*tly_read_parts*() visits the counts of each thread, process or CPU, as selected
by the option _split_. *tly_print*() writes a table, or the session's error.
*tly_close*() frees the session and the strings of its counts.

# REGIONS

*tly_region_begin*() and *tly_region_end*() mark a part of the calling thread's
work. Names have 1 to 255 bytes and are copied. Regions nest 256 deep. In C++,
*tly::region* marks a scope. The markers' own cost is taken out of
instructions, branches and all exact and simulated counts. Markers that don't
pair up are reported with the results.

Under *tallyho-stat*(1) every region is reported, and no other call is needed.
Otherwise the markers do nothing until *tly_regions_collect*() has named the
events, which it can do once in a process. *tly_regions_read*() then visits each
count of each region, by thread and in sum, with its _calls_, _min_, _max_ and
_stddev_. *tly_regions_print*() writes the sums as a table.

# NOTIFICATIONS

*tly_notify*() calls _callback_ each time that one of the session's events has
counted another _period_, across any stops and starts. Only the counted thread
may call it. The *tly_overflow* has the _event_, the instruction pointer _ip_,
the _tid_, all the session's _counts_, and the number of periods _missed_ since
the last call.

*tly_notify_with*() takes a zeroed *tly_notify_options* with its _size_,
_callback_ and _period_ set, and any of:

_later_period_
	The period after the first notification.

_jitter_percent_, _seed_
	Vary each period uniformly at random by up to this percentage.

_delivery_
	*TLY_DELIVER_IN_THREAD*, the default, runs the callback in the counted
	thread, in a handler of *SIGURG*. It may call async-signal-safe functions,
	*tly_read*(), *tly_start*(), *tly_stop*() and *tly_notify_period*(), and
	must return. Install any handler of your own for *SIGURG* first; it will
	still get its signals.

	*TLY_DELIVER_BY_FD* uses no signal. Each time that *tly_notify_fd*() is
	reported readable, call *tly_notify_dispatch*(), which runs the callbacks
	and returns their number. It can't be combined with the options above.

*tly_notify_period*() begins a new period at once. *tly_notify_totals*() gives
the number of periods that have ended, and the number of callbacks made.

# MEASURING A COMMAND

*tly_measure*() runs _command_, waits for it to end, and counts it as
*tallyho-stat*(1) does. Zero a *tly_measure_options*, set its _size_, and give
_events_, _metrics_ or both. The fields _is_exact_, _cpu_level_, _pin_, _pins_random_,
_functions_, _start_at_, _stop_at_, _children_, _delay_ms_, _split_ and _catalog_
mean the same as the options of *stat* with those names. _model_ is the
argument of *--simulate*, or "" for the built-in model. It returns NULL, and
fills _error_, if the options are wrong or the command could not start.

*tly_measurement_result_at*() gives each event and metric in turn, and NULL past
the end. A result's _value_ is NaN if it was not counted, and its _count_ has the
status and the reason. *tly_measurement_exit_status*() gives the command's exit
status, *tly_measurement_print*() writes a table, and *tly_measurement_close*()
frees the results and their strings.

# SAMPLES AND PROFILES

The header _<tallyho/sample.h>_ documents the *tly_sampler* functions, which
collect samples in batches. _<tallyho/tools.h>_ documents the *tly_profile*
functions of *libtallyho-tools*, which read recordings.

# RETURN VALUE

Functions that return *int* give 0 or more, or a negative *errno* value. A
session keeps its first error, with a message and a hint, for
*tly_session_error*(), and returns no counts after that. The library never exits or
aborts, and prints only when asked to.

*-EPERM*
	A child of *fork*(2) tried to change its parent's session.

*-EINVAL*
	A bad option, period or name, or a marker that does not pair up.

*-ENOENT*
	An unknown event, or one with no notification.

*-ENOTSUP*
	The event cannot notify on this machine.

*-EBUSY*
	Regions are already being collected, another thread tried to change the
	period of a running session, or the program has replaced the library's
	handler of *SIGURG*.

*-EBADF*
	The program closed or replaced one of the library's descriptors.

*-ECHILD*
	The program reaped the command before *tly_wait*() could. The session has not
	failed, and its counts are final.

# THREADS AND SIGNALS

Use a session from one thread at a time. For a session of the calling thread,
any thread or signal handler may also call *tly_read*(), except during
*tly_notify*() and *tly_close*(), and one thread may call
*tly_notify_dispatch*(). Any thread may call the functions for regions; a signal
handler may not.

A child of *fork*(2) may read and close its parent's sessions. Sessions end at
*execve*(2), and outlive their threads. The library stays mapped after
*dlclose*(3).

# ENVIRONMENT

*TALLYHO_REGIONS*
	Set by *tallyho-stat*(1), to tell the markers where to report. Setuid
	programs ignore it.

# EXAMPLE

```
tly_session *session = tly_open("instructions,page-faults", NULL);
tly_start(session);
work();
tly_print(session, stdout);
tly_close(session);
```

# SEE ALSO

*tallyho*(1), *tallyho-stat*(1), *tallyho-run*(1), *tallyho-events*(7),
*perf_event_open*(2)
