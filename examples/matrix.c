/* Three benchmarks, for `make demo`. With -DBY_COLUMNS, `scale` swaps its loops: it then runs the
 * same instructions, but misses the caches.
 *
 *     cc -O1 -g -DBY_COLUMNS matrix.c && tallyho stat --simulate ./a.out */
#define BENCHMARK __attribute__((noinline))

enum {
    SIZE = 1024
};

static double matrix[SIZE][SIZE];

BENCHMARK static void bench_fill(void)
{
    for (int row = 0; row < SIZE; row++)
        for (int column = 0; column < SIZE; column++)
            matrix[row][column] = row + column;
}

BENCHMARK static void bench_scale(void)
{
    for (int outer = 0; outer < SIZE; outer++)
        for (int inner = 0; inner < SIZE; inner++)
#ifdef BY_COLUMNS
            matrix[inner][outer] *= 3;
#else
            matrix[outer][inner] *= 3;
#endif
}

BENCHMARK static double bench_sum(void)
{
    double sum = 0;
    for (int row = 0; row < SIZE; row++)
        for (int column = 0; column < SIZE; column++)
            sum += matrix[row][column];
    return sum;
}

int main(void)
{
    bench_fill();
    bench_scale();
    return bench_sum() != 3.0 * SIZE * SIZE * (SIZE - 1);
}
