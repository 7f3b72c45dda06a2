/* Works for as many rounds as the file in its first argument says. Unless the second is 0, it adds
 * some that change once in so many seconds. Each run adds its date to the file "dates". */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) void bench_sized(long rounds)
{
    for (volatile long i = 0; i < rounds; i++)
        continue;
}

__attribute__((noinline)) void bench_dated(long step)
{
    for (volatile long i = -10000; i < step * 10000; i++)
        continue;
}

int main(int count, char **words)
{
    assert(count == 3);
    long rounds, unit = atol(words[2]), now = time(NULL);
    FILE *size = fopen(words[1], "r"), *log = fopen("dates", "a");
    assert(size && fscanf(size, "%ld", &rounds) == 1 && log && fprintf(log, "%ld\n", now) > 0);
    bench_sized(rounds);
    bench_dated(unit ? now / unit % 16 : 0);
    return 0;
}
