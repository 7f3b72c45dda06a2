/* What /proc and /sys say where a pin is on. These are for the table of substitute.c. */
#pragma once

#include "translator/linux/substitute.h"

/* Under PIN_CPUS: an idle machine with one package, one node and no quota. */
void pinned_cpuinfo(struct substitute *file);
void pinned_cpu_times(struct substitute *file);
void pinned_load(struct substitute *file);
void pinned_cpu_folder(struct substitute *file);
void pinned_node_folder(struct substitute *file);
void pinned_cgroups(struct substitute *file);

/* Under PIN_ENVIRONMENT: only the program's own mappings. Rust's and node's start-up code reads
 * them all, and the translator's depend on the user, on its version and on what it measures. */
void pinned_mappings(struct substitute *file);
