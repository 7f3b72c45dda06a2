/* Counts for named parts of a program. Include <tallyho.h> instead. */
#ifndef TALLYHO_REGIONS_H
#define TALLYHO_REGIONS_H

#include <stdio.h>
#include <tallyho/types.h>

/* Makes the dynamic linker bind the markers at load time, so that lazy binding is not counted in
 * the first region. */
#if defined(__GNUC__) && !defined(__clang__)
#define TLY_MARKER TLY_API __attribute__((noplt))
#else
#define TLY_MARKER TLY_API
#endif

/* These markers begin and end a region of the calling thread. They do nothing unless the program
 * runs under `tallyho stat` or has called tly_regions_collect. A name is any text of 1 to 255
 * bytes, and is copied.
 *
 * Regions nest up to 256 deep. An outer region includes the inner ones, but not the cost of their
 * markers. If a region is entered recursively, each call excludes the calls nested in it, so the
 * sum counts everything once. An unmatched marker returns -EINVAL, and is also reported in the
 * results, so you need not check. Any thread may call the markers, but a signal handler may not. */
TLY_MARKER int tly_region_begin(const char *name);
TLY_MARKER int tly_region_end(const char *name);

/* clang has no such attribute, but a pointer in the program's data is bound at load too. */
#ifdef __clang__
__attribute__((unused)) static int (*volatile tly_bound_begin)(const char *) = tly_region_begin;
__attribute__((unused)) static int (*volatile tly_bound_end)(const char *) = tly_region_end;
#define tly_region_begin(...) tly_bound_begin(__VA_ARGS__)
#define tly_region_end(...) tly_bound_end(__VA_ARGS__)
#endif

/* Counts these events in every thread's regions, from now until the process ends. Returns -EBUSY if
 * it has been called before, or if a marker has already run under `tallyho stat`. `error` may be
 * NULL. */
TLY_API int tly_regions_collect(const char *events, tly_error *error);

typedef struct tly_region {
    const char *name;
    int pid, tid;            /* -1 for the sum over all threads */
    uint64_t calls;          /* completed passes through the region */
    double min, max, stddev; /* of one call; NaN unless the count is TLY_COUNTED */
} tly_region;

/* Calls `visit` with each count of each region: first for each thread, including those that have
 * ended, and then for the sum over threads. The arguments of `visit` are valid only during that
 * call.
 *
 * Any thread may call this or tly_regions_print at any time, but a region that is just ending may
 * be included in some figures and not yet in others. Both return -EINVAL unless tly_regions_collect
 * has succeeded. */
TLY_API int tly_regions_read(void (*visit)(const tly_region *, const tly_count *, void *context),
                             void *context);
/* Prints the sums over threads as a table. */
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
