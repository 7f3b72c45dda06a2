/* Follows a command's quotes as the shell does, a character at a time. */
#pragma once

#include <stdbool.h>

/* How the shell reads the next character of a command. A zeroed one is at the start. */
struct quoting {
    char quote; /* that is open, or 0 */
    bool is_escaped;
    bool is_unknown; /* after a substitution, a here-document or a comment began */
};

/* Moves past the character at `at`. */
void quoting_follow(struct quoting *quoting, const char *at);
