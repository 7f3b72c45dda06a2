/* churn ROUNDS: arithmetic whose length is in proportion to ROUNDS. */
#include <stdlib.h>

__attribute__((noinline)) static void churn(unsigned long rounds)
{
    for (unsigned long state = 1; rounds; rounds--) {
        state = state * 6364136223846793005 + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

int main(int argc, char **argv)
{
    churn(strtoul(getenv("CHURN") ?: argc > 1 ? argv[1] : "0", NULL, 10));
    return 0;
}
