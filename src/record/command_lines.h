/* Reads each process's command line once it has started a program, and adds it to the recording. */
#pragma once

#include "record/output.h"

/* A zeroed one is empty, once `output` is set. */
struct command_lines {
    struct output *output;
    /* The kernel reports an exec before the new program has its arguments. */
    ARRAY(struct awaited_command {
        pid_t pid;
        char name[16];
        uint64_t since_ns;
    }) awaited;
    uint64_t time; /* of the last record, which later ones must not precede */
};

/* These return 0, or describe a failure in the output's error. */
/* Writes a thread's name, with the command line if it is the first thread of a program. */
int command_lines_name(struct command_lines *lines, const struct sample_id *origin,
                       const char *name, uint16_t misc);
/* Writes those that can be read by now: of one process or, if `pid` is 0, of all. */
int command_lines_read(struct command_lines *lines, pid_t pid);
/* When to try again, or 0 if none is awaited. */
uint64_t command_lines_next_read_ns(const struct command_lines *lines);
void command_lines_forget(struct command_lines *lines, pid_t pid);
