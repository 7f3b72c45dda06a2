/* The one place that chooses the architecture. */
#pragma once

#if defined(__x86_64__)
#include "translator/x86_64/machine.h"
#endif
