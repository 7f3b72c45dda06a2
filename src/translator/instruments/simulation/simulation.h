/* What the simulator does for other instruments. */
#pragma once

#include "translator/core/thread.h"

/* Of the calling thread, if they are simulated. */
void simulation_empty_caches(struct thread *thread);
