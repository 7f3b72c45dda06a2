/* Works for as many rounds as the file in its first argument says. Unless the second is 0, it adds
 * some that change once in so many seconds. Each run adds its date to the file "dates". */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int count, char **words)
{
    assert(count == 3);
    long rounds, unit = atol(words[2]), now = time(NULL);
    FILE *size = fopen(words[1], "r"), *log = fopen("dates", "a");
    assert(size && fscanf(size, "%ld", &rounds) == 1 && log && fprintf(log, "%ld\n", now) > 0);
    if (unit)
        rounds += now / unit % 16 * 10000;
    for (volatile long i = 0; i < rounds; i++)
        continue;
    return 0;
}
