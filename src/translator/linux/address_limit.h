/* The translator reserves far more address space than a program would allow itself with
 * `ulimit -v`. So a limit that the command sets is raised by that much, and reads as it was set. */
#pragma once

/* Takes prlimit64's arguments. */
long address_limit_call(const long arguments[6]);
