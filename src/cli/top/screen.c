#include "cli/top/screen.h"

#include "base/scope.h"

#include <curses.h>
#include <locale.h>
#include <string.h>

static const char help[] =
    "q quit  f/o/t functions/objects/threads  s sort  a all time  e event  p pause";

int screen_open(struct top_screen *screen, FILE *terminal, tly_error *error)
{
    setlocale(LC_CTYPE, ""); /* for the widths of characters; numbers stay as they are */
    sigaction(SIGTSTP, NULL, &screen->on_suspend);
    errno = 0;
    screen->curses = newterm(NULL, terminal, terminal);
    if (!screen->curses && errno == ENOMEM)
        return FAIL_MEMORY(error);
    if (!screen->curses || !tigetstr("cup")) {
        int failure =
            FAIL(error, ENOTTY, "cannot draw on a terminal of type '%s'", getenv("TERM") ?: "");
        error_hint(error, "set TERM to the right type, such as xterm");
        return failure;
    }
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(25);
    curs_set(0);
    return 0;
}

/* Returns the first row after the key, which is the top unless the key scrolls or means nothing. */
static size_t press(struct top_screen *screen, int key, size_t event_count)
{
    struct view *view = &screen->view;
    size_t page = LINES / 2;
    switch (key) {
    case 'f':
        view->subject = BY_FUNCTION;
        return 0;
    case 'o':
        view->subject = BY_OBJECT;
        return 0;
    case 't':
        view->subject = BY_THREAD;
        return 0;
    case 's':
        view->sorts_by_total = !view->sorts_by_total;
        return 0;
    case 'a':
        view->is_overall = !view->is_overall;
        return 0;
    case 'e':
        view->event = (view->event + 1) % event_count;
        return 0;
    case KEY_HOME:
        return 0;
    case KEY_UP:
    case KEY_PPAGE:
        return view->first_row - MIN(view->first_row, key == KEY_UP ? 1 : page);
    case KEY_DOWN:
    case KEY_NPAGE:
        return view->first_row + (key == KEY_DOWN ? 1 : page);
    default:
        screen->is_paused ^= key == 'p' || key == ' ';
        screen->wants_to_quit |= key == 'q';
        return view->first_row;
    }
}

bool screen_read_keys(struct top_screen *screen, size_t event_count)
{
    bool has_read = false;
    for (int key; (key = getch()) != ERR; has_read = true)
        screen->view.first_row = press(screen, key, event_count);
    return has_read;
}

/* Inserting, unlike adding, cuts a long line at the edge and does not wrap it. */
static void draw_line(int row, const char *text, attr_t attributes)
{
    move(row, 0);
    clrtoeol();
    insstr(text);
    mvchgat(row, 0, -1, attributes, 0, NULL);
}

int screen_draw(struct top_screen *screen, const struct top_tables *tables,
                const struct profile *profile, tly_error *error)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return FAIL_MEMORY(error);
    int result = view_write(out, &screen->view, tables, profile, LINES);
    if (fclose(out) || result < 0)
        return FAIL_MEMORY(error);

    erase();
    attr_t attributes = A_BOLD;
    char *rest = text;
    for (int row = 0; rest && row < LINES - 1; row++) {
        const char *line = strsep(&rest, "\n");
        draw_line(row, line, attributes);
        attributes = !*line && rest && *rest ? A_REVERSE : A_NORMAL; /* the titles follow a gap */
    }
    draw_line(LINES - 1,
              screen->is_paused ? "Paused; sampling continues. Press p to resume." : help, A_DIM);
    refresh();
    return 0;
}

void screen_close(struct top_screen *screen)
{
    if (!screen->curses)
        return;
    /* ncurses leaves its handler in place, and that would use the deleted screen. */
    sigaction(SIGTSTP, &screen->on_suspend, NULL);
    endwin();
    delscreen(TAKE(screen->curses));
}
