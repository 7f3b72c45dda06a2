/* A seccomp filter that the program installs also judges the translator's own system calls. So each
 * is tried on those calls, to learn which of them to do without. */
#pragma once

#include <stdbool.h>

/* The program's filters would keep a new translator from starting. */
extern bool seccomp_forbids_translator;

/* For seccomp, and for prctl with PR_SET_SECCOMP. */
long seccomp_install(long number, const long arguments[6]);
