// As in paths.c, `work` runs one branch for each unit that its caller asks for.
extern "C" __attribute__((noipa)) void work(long branches)
{
    __asm__ volatile("1: loop 1b" : "+c"(branches));
}

struct guard {
    __attribute__((always_inline)) ~guard()
    {
        work(3);
    }
};

__attribute__((noipa)) void thrower(int round)
{
    if (round % 2)
        throw round;
}

__attribute__((noipa)) void guarded(int round)
{
    guard kept;
    thrower(round);
}

int main()
{
    for (int round = 0; round < 10; round++) {
        try {
            guarded(round);
        } catch (int) {
            work(100);
        }
        work(1);
    }
}
