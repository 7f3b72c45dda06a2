/* The lists that --pin and --no-pin take, and that a baseline records. */
#pragma once

#include "base/text.h"
#include "exact/pins.h"

/* A zeroed one pins nothing, and leaves everything open. */
struct pin_choice {
    struct pins pins;
    uint32_t named; /* the pins that a list has turned on or off */
    bool has_cpu_count;
};

/* Turns the pins of a list such as "threads,cpus=8" on or off. */
int pin_choice_parse(struct pin_choice *choice, const char *list, bool turns_on, tly_error *error);
/* Takes what no list has named from `defaults`. */
void pin_choice_complete(struct pin_choice *choice, struct pins defaults);

void pins_fix_date(struct pins *pins, uint32_t date);
/* A list that pin_choice_parse reads; "" for none. */
struct long_text pins_text(struct pins pins);
