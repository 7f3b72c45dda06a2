/* atomic_turns N: adds to an atomic counter N times, and checks the sum. */
#include <stdatomic.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    static _Atomic long sum;
    long turns = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (long turn = 0; turn < turns; turn++)
        sum += 3;
    return sum != 3 * turns;
}
