#include "event/negotiation.h"

#include "event/attribute.h"
#include "os/sysfs.h"

enum {
    HIGHEST_PRECISION = 3
};

struct negotiation {
    struct latitude latitude;
    attribute_opener *open;
    const void *context;
};

struct latitude latitude_of(const struct event *event, const struct event_part *part)
{
    return (struct latitude){
        .may_omit_kernel = !event->names_modes && !attribute_needs_kernel(&part->attr),
        .may_choose_guests = part->is_core && !event->names_guests && !part->attr.exclude_host,
        .wants_most_precise = event->wants_most_precise,
        .may_lack_modes = !part->is_core && part->attr.type >= PERF_TYPE_MAX,
    };
}

/* Apple's PMUs must leave guests out, and AMD's IBS can't. */
static int settle_guests(const struct negotiation *talks, struct perf_event_attr *attr)
{
    int fd = talks->open(attr, talks->context);
    if (!talks->latitude.may_choose_guests || fd != (attr->exclude_guest ? -EINVAL : -EOPNOTSUPP))
        return fd;
    struct perf_event_attr other = *attr;
    other.exclude_guest = !attr->exclude_guest;
    int other_fd = talks->open(&other, talks->context);
    if (other_fd < 0)
        return fd;
    *attr = other;
    return other_fd;
}

static int settle_precision(const struct negotiation *talks, struct perf_event_attr *attr)
{
    bool may_choose = talks->latitude.wants_most_precise && attr->sample_period;
    for (unsigned level = may_choose ? HIGHEST_PRECISION : 0; level > attr->precise_ip; level--) {
        struct perf_event_attr precise = *attr;
        precise.precise_ip = level;
        int fd = settle_guests(talks, &precise);
        if (fd >= 0)
            *attr = precise;
        /* ENOENT is AMD's answer for an event that IBS does not stand in for. */
        if (fd != -EOPNOTSUPP && fd != -EINVAL && fd != -ENOENT)
            return fd;
    }
    return settle_guests(talks, attr);
}

/* AMD's driver hands precise events on to IBS, which can't tell the modes apart. */
static bool goes_to_ibs(const struct perf_event_attr *attr)
{
    return attr->precise_ip && sysfs_exists(PMU_FOLDER "/ibs_op");
}

int negotiate(struct perf_event_attr *attr, struct latitude latitude, attribute_opener *open,
              const void *context)
{
    const struct negotiation talks = {latitude, open, context};
    if (!attr->sample_period) /* precision is of samples, and x86 refuses it without them */
        attr->precise_ip = 0;
    int fd = settle_precision(&talks, attr);
    if (fd != -EACCES || !latitude.may_omit_kernel || attr->exclude_kernel)
        return fd;

    struct perf_event_attr user_mode = *attr;
    attribute_omit_kernel(&user_mode);
    fd = settle_precision(&talks, &user_mode);
    if (fd >= 0 || fd == -EACCES)
        *attr = user_mode;
    return fd == -EINVAL && (latitude.may_lack_modes || goes_to_ibs(attr)) ? -EACCES : fd;
}

static int open_on_self(const struct perf_event_attr *attr, const void *unused)
{
    (void)unused;
    return kernel_perf_open(attr, 0, -1, -1, 0);
}

int negotiate_trial(struct perf_event_attr attr, struct latitude latitude)
{
    attr.disabled = true;
    int fd = negotiate(&attr, latitude, open_on_self, NULL);
    TRY(fd);
    kernel_perf_close(fd);
    return 0;
}
