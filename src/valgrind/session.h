/* One run of tallyho-valgrind. The translators' requests are answered one at a time, and the last
 * dumps come after the last answer, so nothing here needs a lock. */
#pragma once

#include "record/exact.h"
#include "valgrind/events.h"

/* One program in one process: exec begins another. */
struct process {
    pid_t pid, parent;
    const char *command;
    char *out_file, *log_file;
    int part_count;
    bool has_dumped;
    id_list threads;                  /* a thread's number is its place, from 1 */
    ARRAY(size_t) tasks;              /* those that may have counts to dump, from 0 */
    text_list descriptions;           /* for its next dump */
    uint64_t totals[VALGRIND_EVENTS]; /* of its dumps */
    bool is_replaced;                 /* by exec, so it has no last dump */
};

struct session {
    const struct valgrind_options *options;
    struct valgrind_events events;
    struct exact_recorder *recorder;
    struct exact_engine *engine;
    pid_t first_pid;
    ARRAY(struct process) processes;
    struct map process_numbers; /* by their first task */
    size_t tasks_seen;
    ARRAY(size_t) new_tasks;            /* those of them that no process has yet */
    ARRAY(struct trigger_point) points; /* of the last mapping, which may take several answers */
    pid_t points_asker;
    struct map marked_names;  /* by a function's address */
    struct map matched_globs; /* by their address */
    struct intern texts;
    tly_error failure; /* the first that came while answering */
};

/* Runs the program, and writes its files. `wait_status` is set if it has run to its end. */
int session_run(const struct valgrind_options *options, int *wait_status, tly_error *error);

/* dump.c */

/* Forgets the counts of one thread or, if `tid` is 0, of all. */
int dump_zero(struct session *session, struct process *process, pid_t tid, tly_error *error);
/* Writes them as the process's next part. A `trigger` of NULL is its end. */
int dump_write(struct session *session, struct process *process, pid_t tid, const char *trigger,
               tly_error *error);

/* log.c */

/* Writes the header, if the process has a log of its own or `is_new_program`. */
int log_begin(const struct session *session, struct process *process, bool is_new_program,
              tly_error *error);
int log_warn(const struct session *session, const struct process *process, const char *text,
             tly_error *error);
int log_summary(const struct session *session, const struct process *process, tly_error *error);

/* marks.c */

/* Answers a REQUEST_MAPPING with the functions that --toggle-collect and its kin name. */
int marks_find(struct session *session, struct request *request, const char *path,
               tly_error *error);
/* The option that made a dump at that function. NULL if memory ran out. */
const char *marks_trigger(struct session *session, enum valgrind_mark kind, uint64_t function);
int marks_warn_of_unmatched(const struct session *session, const struct process *process,
                            tly_error *error);
