/* What the saved counts measure. */
#include <tallyho.h>

int main(void)
{
    for (int i = 0; i < 3; i++) {
        tly_region_begin("outer");
        tly_region_begin("inner");
        for (volatile int j = 0; j < 1000 * (i + 1); j++) {
        }
        tly_region_end("inner");
        tly_region_end("outer");
    }
    return 0;
}
