/* Small text files and folders under /sys and /proc. Paths are printf formats. Failures are
 * negative errno values. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define PMU_FOLDER "/sys/bus/event_source/devices"
#define CPU_FOLDER "/sys/devices/system/cpu"

/* Reads up to size - 1 bytes as a string, without the final line end. Returns its length. */
PRINTF_LIKE(3) ssize_t sysfs_read(char *text, size_t size, const char *path, ...);
PRINTF_LIKE(2) int sysfs_read_number(int64_t *value, const char *path, ...);
PRINTF_LIKE(1) bool sysfs_exists(const char *path, ...);

/* For a long file. On failure it gives NULL and sets errno. */
PRINTF_LIKE(1) FILE *sysfs_open(const char *path, ...);

/* Calls `visit` for each name in the folder, until one returns non-zero, and returns that. */
typedef int sysfs_visitor(const char *name, void *context);
PRINTF_LIKE(3) int sysfs_list(sysfs_visitor *visit, void *context, const char *path, ...);

/* In text of "Key: value" lines, such as /proc/PID/status, the start of the value, or NULL. */
const char *sysfs_field(const char *text, const char *key);
/* The number there, or 0. */
uint64_t sysfs_field_number(const char *text, const char *key, int base);

/* False for the PMUs whose name alone tells that they are no core's, which saves a look. */
bool sysfs_may_be_core_pmu(const char *name);
