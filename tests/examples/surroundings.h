/* What a fragment of C or C++ in the docs may take for granted. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <tallyho.h>
#include <tallyho/tools.h>
#include <unistd.h>

static inline void work(void)
{
    for (volatile int i = 0; i < 1000000; i = i + 1)
        continue;
}

static inline void solve(void)
{
    work();
}
