#include "count/result/row.h"

const char *tly_status_name(tly_status status)
{
    static const char *const names[] = {
        [TLY_NOT_COUNTED] = "not-counted", [TLY_COUNTED] = "counted",
        [TLY_ESTIMATED] = "estimated",     [TLY_UNSUPPORTED] = "unsupported",
        [TLY_DENIED] = "denied",           [TLY_INCONSISTENT] = "inconsistent",
    };
    return (size_t)status < LENGTH_OF(names) ? names[status] : "unknown";
}

const char *tly_source_name(tly_source source)
{
    static const char *const names[] = {
        [TLY_SOURCE_HARDWARE] = "hardware",   [TLY_SOURCE_SOFTWARE] = "software",
        [TLY_SOURCE_EXACT] = "exact",         [TLY_SOURCE_RUSAGE] = "rusage",
        [TLY_SOURCE_SIMULATED] = "simulated",
    };
    return (size_t)source < LENGTH_OF(names) ? names[source] : "unknown";
}

tly_status status_worse(tly_status a, tly_status b)
{
    static const int badness[] = {
        [TLY_COUNTED] = 0, [TLY_ESTIMATED] = 1,   [TLY_NOT_COUNTED] = 2,
        [TLY_DENIED] = 3,  [TLY_UNSUPPORTED] = 4, [TLY_INCONSISTENT] = 5,
    };
    return badness[b] > badness[a] ? b : a;
}
