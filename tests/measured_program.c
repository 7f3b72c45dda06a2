/* Part of each of tests/programs in a sanitized build. They are often traced, and LeakSanitizer
 * fails a traced program. */
#include <sanitizer/lsan_interface.h>

__attribute__((visibility("default"))) int __lsan_is_turned_off(void)
{
    return 1;
}
