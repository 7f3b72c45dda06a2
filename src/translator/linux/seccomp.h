/* A seccomp filter that the program installs also applies to the translator's own system calls.
 * Each new filter is therefore tested against those calls, to learn which ones the translator must
 * avoid. */
#pragma once

#include <stdbool.h>

/* The program's filters would keep a new translator from starting. */
extern bool seccomp_forbids_translator;
/* The same for the further calls that substitute.h needs. */
extern bool seccomp_forbids_substitutes;

/* For seccomp, and for prctl with PR_SET_SECCOMP. */
long seccomp_install(long number, const long arguments[6]);
