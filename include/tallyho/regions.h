/* Counts for named parts of a program. Include <tallyho.h> instead. */
#ifndef TALLYHO_REGIONS_H
#define TALLYHO_REGIONS_H

#include <stdio.h>
#include <tallyho/types.h>

/* Binds a marker when the program is loaded, and not in its first region. */
#if defined(__GNUC__) && !defined(__clang__)
#define TLY_MARKER TLY_API __attribute__((noplt))
#else
#define TLY_MARKER TLY_API
#endif

/* Mark a region of the calling thread. They do nothing unless the program runs under `tallyho stat`
 * or has called tly_regions_collect. A name is any text of 1 to 255 bytes, and is copied. Regions
 * nest 256 deep, and an outer one includes the inner ones but not their markers.
 * A call leaves out the calls of the same region inside it, so that the sum has everything once.
 * A marker that does not pair up gives -EINVAL, and the results say so too, so there is no need to
 * check. Any thread may call them; a signal handler may not. */
TLY_MARKER int tly_region_begin(const char *name);
TLY_MARKER int tly_region_end(const char *name);

/* clang has no such attribute, but a pointer in the program's data is bound at load too. */
#ifdef __clang__
__attribute__((unused)) static int (*volatile tly_bound_begin)(const char *) = tly_region_begin;
__attribute__((unused)) static int (*volatile tly_bound_end)(const char *) = tly_region_end;
#define tly_region_begin(...) tly_bound_begin(__VA_ARGS__)
#define tly_region_end(...) tly_bound_end(__VA_ARGS__)
#endif

/* Counts these events in the regions of every thread, from now until the process ends. Gives -EBUSY
 * the second time, and under `tallyho stat` once a marker has run. `error` may be NULL. */
TLY_API int tly_regions_collect(const char *events, tly_error *error);

typedef struct tly_region {
    const char *name;
    int pid, tid;            /* -1 for the sum over all threads */
    uint64_t calls;          /* that have ended */
    double min, max, stddev; /* of one call; NaN unless the count is TLY_COUNTED */
} tly_region;

/* Calls `visit` with each count of each collected region: for each thread, ended ones included, and
 * then for their sum. The arguments last for the call only. Any thread may call these at any time,
 * though a call that is just ending may then be in some figures and not yet in others. Both give
 * -EINVAL unless tly_regions_collect has succeeded. */
TLY_API int tly_regions_read(void (*visit)(const tly_region *, const tly_count *, void *context),
                             void *context);
/* Writes the sums as a table for people. */
TLY_API int tly_regions_print(FILE *out);

#ifdef __cplusplus
namespace tly
{

/* A region from here to the end of the scope: `tly::region guard("solve");`. The name must last as
 * long as the guard. */
class region
{
  public:
    explicit region(const char *name) : name_(name)
    {
        tly_region_begin(name_);
    }
    ~region()
    {
        tly_region_end(name_);
    }
    region(const region &) = delete;
    region &operator=(const region &) = delete;

  private:
    const char *name_;
};

} /* namespace tly */
#endif

#endif
