/* Captures what a command writes to the terminal, which would ruin the screen, and prints the end
 * of it when `top` exits. Redirected streams are not affected. */
#pragma once

#include "base/error.h"

#include <stdio.h>

enum {
    HELD_OUTPUT_SIZE = 64 << 10
};

struct held_output {
    int read_end, write_end;
    uint64_t size; /* of all that came */
    char ring[HELD_OUTPUT_SIZE];
};

/* Even if it fails, call held_output_close. */
int held_output_open(struct held_output *output, tly_error *error);
/* For launch_options.prepare, with the held_output. It also keeps the command off the keyboard. */
int held_output_redirect(void *output);
/* Takes some of what is waiting, and never blocks. */
void held_output_take(struct held_output *output);
void held_output_show(const struct held_output *output, FILE *out);
void held_output_close(struct held_output *output);
