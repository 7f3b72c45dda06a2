#pragma once

#include <stdbool.h>

/* True if the CPU says that it is a virtual one. Only x86 tells a program so. */
bool hypervisor_is_announced(void);
