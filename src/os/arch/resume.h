#pragma once

#include <sys/types.h>

/* The ptrace request that lets a stopped thread run on as if it had never stopped. */
int resume_request(pid_t tid);
