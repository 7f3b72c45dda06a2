/* The terminal side of `top`: drawing a view, and the keys that change it. */
#pragma once

#include "cli/top/view.h"

#include <signal.h>

struct top_screen {
    struct screen *curses;       /* NULL once it is closed */
    struct sigaction on_suspend; /* from before it was opened */
    struct view view;
    bool is_paused, wants_to_quit;
};

/* Takes over the terminal. There is one screen in a process. */
int screen_open(struct top_screen *screen, FILE *terminal, tly_error *error);
/* Acts on the keys that are waiting. True if there were any, so that a redraw is due. */
bool screen_read_keys(struct top_screen *screen, size_t event_count);
int screen_draw(struct top_screen *screen, const struct top_tables *tables,
                const struct profile *profile, tly_error *error);
/* Gives the terminal back as it was. Does nothing the second time. */
void screen_close(struct top_screen *screen);
