#include "measure/variation.h"

#include "base/array.h"

static const struct variation_cause known[] = {
    {VARIES_BY_ADDRESSES, "addresses",
     "Its addresses are random, because personality() is forbidden. In Docker, --security-opt "
     "seccomp=unconfined fixes that."},
    {VARIES_BY_THREADS, "threads", "Its threads run in any order. --pin threads fixes that."},
    {VARIES_BY_CLOCK, "clock", "It reads the clock. --pin clock fixes that."},
    {VARIES_BY_GETRANDOM, "getrandom",
     "It calls getrandom, perhaps to seed a hash table. --pin-random fixes that, but makes its "
     "secrets predictable."},
    {VARIES_BY_START_BYTES, "AT_RANDOM",
     "Go's runtime seeds its maps and its scheduler from AT_RANDOM. --pin-random fixes that, but "
     "makes its secrets predictable."},
    {VARIES_BY_RANDOM_DEVICE, "urandom",
     "It opens /dev/urandom or /dev/random, which no option pins. Give it a fixed seed."},
    {VARIES_BY_DATE, "date", "It reads the date. --pin date fixes that."},
    {VARIES_BY_TIMER, "timer",
     "It sets a timerfd, a POSIX timer or a timer of CPU time, which no option pins. Give it a "
     "fixed amount of work."},
    {VARIES_BY_PIPE, "pipe",
     "It reads from a pipe, in pieces whose sizes depend on timing. Give it a file instead."},
    {VARIES_BY_PROCESS, "process",
     "It waits for another process, which may be early or late. Measure one process at a time."},
};

_Static_assert(LENGTH_OF(known) == MAX_VARIATION_CAUSES, "the caller has room for all");

size_t variation_causes(uint32_t sources, struct variation_cause causes[MAX_VARIATION_CAUSES])
{
    size_t count = 0;
    for (size_t i = 0; i < LENGTH_OF(known); i++)
        if (sources & known[i].source)
            causes[count++] = known[i];
    if (!count)
        causes[count++] = (struct variation_cause){
            0, "unknown",
            "It may depend on its process ID, on a file that changes, on rdrand, or on AT_RANDOM, "
            "which --pin-random fixes."};
    return count;
}

struct long_text variation_text(uint32_t sources)
{
    struct variation_cause causes[MAX_VARIATION_CAUSES];
    struct long_text text = {"the count varies from run to run."};
    for (size_t i = 0, count = variation_causes(sources, causes); i < count; i++)
        text = text_format("%s %s", text.text, causes[i].advice);
    return text;
}
