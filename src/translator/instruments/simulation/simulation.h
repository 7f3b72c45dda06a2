/* What the simulator does for other instruments. */
#pragma once

#include "translator/core/thread.h"

/* Gives the calling thread a processor as new, if one is simulated. Touched pages stay so. */
void simulation_restart(struct thread *thread);
