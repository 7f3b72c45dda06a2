/* It keeps a copy of its argument, whose length therefore moves all that it allocates later. */
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) static size_t bench_copy(void)
{
    size_t sum = 0;
    char *from = calloc(700, 1), *to = calloc(700, 1);
    memset(from, 1, 699);
    for (int i = 0; i < 5000; i++)
        sum += strlen(memcpy(to, from, 300 + i % 400));
    return sum;
}

int main(int argc, char **argv)
{
    char *volatile path = strdup(argv[argc - 1]);
    return !bench_copy() || !path;
}
