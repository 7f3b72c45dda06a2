/* The recorded processes: their threads, and what each has mapped. */
#pragma once

#include "object/object.h"
#include "object/spaces.h"
#include "record/command_lines.h"
#include "record/jits.h"
#include "record/mapped_code.h"
#include "record/output.h"

struct processes {
    struct output *output;
    struct spaces spaces;
    struct map threads;       /* those alive, to their process */
    struct map thread_counts; /* by process */
    struct roots roots;
    struct jits jits;
    struct command_lines command_lines;
};

/* `processes` is zeroed, and must not move. */
void processes_init(struct processes *processes, struct output *output);
/* Reads what the processes have added to their JITs' files, and the command lines that are due. */
int processes_poll(struct processes *processes);
/* When to call that next, or 0 if it can wait for more records. */
uint64_t processes_next_poll_ns(const struct processes *processes);

/* Each of these notes the change and writes its record. A mapped file is opened at once, before it
 * can be replaced. */
int processes_map(struct processes *processes, const struct code_mapping *mapping);
/* Records that the memory holds `code`, ignoring the mapping's own addresses and path. */
int processes_map_module(struct processes *processes, struct code_mapping mapping,
                         struct mapping code);
int processes_name_thread(struct processes *processes, const struct sample_id *origin,
                          const char *name, uint16_t misc);
/* Any of the kernel's records but a sample. */
int processes_take_record(struct processes *processes, size_t event,
                          const struct perf_event_attr *attr,
                          const struct perf_event_header *record);

/* Synthesises the records of threads and mappings that existed before the recording began. */
int processes_describe_target(struct processes *processes, const struct target *target,
                              bool with_data);
int processes_describe_kernel(struct processes *processes);

/* Whether a thread that has been described is surely the target's. */
bool target_has_thread(const struct target *target, pid_t tid);

/* The file that was opened for a mapping of this path and ID, or NULL. */
struct object *processes_object(struct processes *processes, const char *path,
                                const struct build_id *id);

void processes_free(struct processes *processes);
