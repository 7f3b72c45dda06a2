#include "event/negotiation.h"

#include "event/attribute.h"
#include "event/pmu.h"
#include "os/proc/sysfs.h"

enum {
    IBS_PERIOD_STEP = 16
};

struct negotiation {
    struct fallbacks fallbacks;
    attribute_opener *open;
    const void *context;
};

struct fallbacks fallbacks_of(const struct event *event, const struct event_part *part)
{
    return (struct fallbacks){
        .may_omit_kernel = !event->names_modes && !attribute_needs_kernel(&part->attr),
        .may_choose_guests = part->is_core && !event->names_guests && !part->attr.exclude_host,
        .best_precision = event->wants_most_precise ? HIGHEST_PRECISION : 0,
        .may_lack_modes = !part->is_core && part->attr.type >= PERF_TYPE_MAX,
    };
}

/* Apple's PMUs must leave guests out, and AMD's IBS can't. */
static int settle_guests(const struct negotiation *negotiation, struct perf_event_attr *attr)
{
    int fd = negotiation->open(attr, negotiation->context);
    if (!negotiation->fallbacks.may_choose_guests ||
        fd != (attr->exclude_guest ? -EINVAL : -EOPNOTSUPP))
        return fd;
    struct perf_event_attr other = *attr;
    other.exclude_guest = !attr->exclude_guest;
    int other_fd = negotiation->open(&other, negotiation->context);
    if (other_fd < 0)
        return fd;
    *attr = other;
    return other_fd;
}

static int settle_precision(const struct negotiation *negotiation, struct perf_event_attr *attr)
{
    unsigned best = attr->sample_period ? negotiation->fallbacks.best_precision : 0;
    for (unsigned level = best; level > attr->precise_ip; level--) {
        struct perf_event_attr precise = *attr;
        precise.precise_ip = level;
        int fd = settle_guests(negotiation, &precise);
        if (fd >= 0)
            *attr = precise;
        /* ENOENT is AMD's answer for an event that IBS does not stand in for. */
        if (fd != -EOPNOTSUPP && fd != -EINVAL && fd != -ENOENT)
            return fd;
    }
    return settle_guests(negotiation, attr);
}

bool goes_to_ibs(const struct perf_event_attr *attr)
{
    bool is_of_core = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_RAW;
    return is_of_core && attr->precise_ip && sysfs_exists(PMU_FOLDER "/ibs_op");
}

static bool is_of_ibs(const struct perf_event_attr *attr)
{
    return goes_to_ibs(attr) ||
           (attr->type >= PERF_TYPE_MAX &&
            (pmu_has_type("ibs_op", attr->type) || pmu_has_type("ibs_fetch", attr->type)));
}

static int settle_modes(struct perf_event_attr *attr, struct fallbacks fallbacks,
                        attribute_opener *open, const void *context)
{
    const struct negotiation negotiation = {fallbacks, open, context};
    if (!attr->sample_period) /* precision is of samples, and x86 refuses it without them */
        attr->precise_ip = 0;
    int fd = settle_precision(&negotiation, attr);
    if (fd != -EACCES || !fallbacks.may_omit_kernel || attr->exclude_kernel)
        return fd;

    struct perf_event_attr user_mode = *attr;
    attribute_omit_kernel(&user_mode);
    fd = settle_precision(&negotiation, &user_mode);
    if (fd >= 0 || fd == -EACCES)
        *attr = user_mode;
    return fd == -EINVAL && (fallbacks.may_lack_modes || goes_to_ibs(attr)) ? -EACCES : fd;
}

int negotiate(struct perf_event_attr *attr, struct fallbacks fallbacks, attribute_opener *open,
              const void *context)
{
    int fd = settle_modes(attr, fallbacks, open, context);
    /* The driver has rounded the period, and a sample must weigh what it really stands for. */
    if (fd >= 0 && !attr->freq && attr->sample_period % IBS_PERIOD_STEP && is_of_ibs(attr))
        attr->sample_period = MAX(attr->sample_period / IBS_PERIOD_STEP, 1) * IBS_PERIOD_STEP;
    return fd;
}

static int open_on_self(const struct perf_event_attr *attr, const void *unused)
{
    (void)unused;
    return kernel_perf_open(attr, 0, -1, -1, 0);
}

static int try_on_self(struct perf_event_attr *attr, struct fallbacks fallbacks)
{
    attr->disabled = true;
    int fd = negotiate(attr, fallbacks, open_on_self, NULL);
    TRY(fd);
    kernel_perf_close(fd);
    return 0;
}

unsigned negotiate_precision(struct perf_event_attr attr, struct fallbacks fallbacks)
{
    if (fallbacks.best_precision)
        try_on_self(&attr, fallbacks);
    return attr.precise_ip;
}

int negotiate_trial(struct perf_event_attr attr, struct fallbacks fallbacks)
{
    return try_on_self(&attr, fallbacks);
}
