/* This process's mappings of rings. Both functions need the image's lock, and not the PMU's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The instrument's `unmapped` hook. */
void pmu_unmapped(uint64_t start, uint64_t end, bool is_for_good);
/* For the child of a fork, which has none of them. */
void pmu_forget_mappings(void);
