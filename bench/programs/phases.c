/* phases SEED: moves between spells in user mode and spells in the kernel. */
#include "base/random.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static char buffer[1 << 16];
    uint64_t seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    int zeros = open("/dev/zero", O_RDONLY);
    for (int phase = 0; phase < 16; phase++) {
        for (uint64_t left = 20 + random_below(&seed, 1200); left; left--) {
            if (phase % 2 && read(zeros, buffer, sizeof buffer) < 0)
                return 1;
            for (volatile int spins = phase % 2 ? 0 : 5000; spins; spins--)
                continue;
        }
    }
    return 0;
}
