/* Lists of metrics and formulas, as -M takes them, through to their values. */
#include "fuzz/fuzz.h"

#include "fuzz/metrics.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct catalog catalog = {.folder = "catalog"};
    AUTO_FREE char *text = fuzz_text(cursor_over(bytes, size));
    fuzz_compute_metrics(text, &catalog);
    return 0;
}
