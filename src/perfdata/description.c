#include "perfdata/description.h"

#include "base/array.h"
#include "base/command_line.h"
#include "base/scope.h"
#include "os/perf/tracefs.h"
#include "os/proc/sysfs.h"

#include <endian.h>
#include <string.h>
#include <sys/utsname.h>

static void put_u32(FILE *out, uint32_t value)
{
    fwrite(&value, sizeof value, 1, out);
}

static void put_u64(FILE *out, uint64_t value)
{
    fwrite(&value, sizeof value, 1, out);
}

static int put_string(FILE *out, const char *text)
{
    size_t length = strlen(text), size = roundup(length + 1, sizeof(uint64_t));
    put_u32(out, size);
    fwrite(text, 1, length, out);
    fwrite(&(uint64_t){0}, 1, size - length, out);
    return 1;
}

/* This process's own. */
static int put_command_line(FILE *out)
{
    AUTO_FCLOSE FILE *in = fopen("/proc/self/cmdline", "re");
    AUTO(array_free) ARRAY(char) words = {0};
    for (int byte; in && (byte = getc(in)) != EOF;)
        if (!ARRAY_PUSH(&words, (char)byte))
            return 0;
    if (!ARRAY_RESERVE(&words, words.count + 1))
        return 0;
    words.count = command_line_hide_secrets(words.items, words.count);
    uint32_t count = 0;
    ARRAY_EACH (byte, &words)
        count += !*byte;
    put_u32(out, count);
    for (const char *word = words.items; count--; word += strlen(word) + 1)
        put_string(out, word);
    return 1;
}

static int put_events(FILE *out, const struct description *description)
{
    put_u32(out, description->event_count);
    put_u32(out, sizeof(struct perf_event_attr));
    for (size_t i = 0; i < description->event_count; i++) {
        fwrite(&description->events[i].attr, sizeof(struct perf_event_attr), 1, out);
        put_u32(out, 1);
        put_string(out, description->events[i].name);
        put_u64(out, i + 1);
    }
    return 1;
}

static bool has_branches(const struct description *description)
{
    for (size_t i = 0; i < description->event_count; i++)
        if (description->events[i].attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            return true;
    return false;
}

/* Tracepoints' formats */

static int put_trace_file(FILE *out, const struct tracefs *tracefs, const char *name,
                          tly_error *error)
{
    char text[1 << 16];
    ssize_t size = sysfs_read(text, sizeof text, "%s/%s", tracefs->events, name);
    if (size < 0)
        return FAIL_SYSTEM(error, (int)size, "cannot read %s in tracefs", name);
    put_u64(out, size + 1);
    fprintf(out, "%s\n", text);
    return 0;
}

/* Each is written as a system of its own. */
static int put_tracepoint(FILE *out, const struct tracefs *tracefs, const char *name,
                          tly_error *error)
{
    int system_length = (int)strcspn(name, ":");
    const char *event = name + system_length + !!name[system_length];
    char path[512];
    snprintf(path, sizeof path, "%.*s/%.*s/format", system_length, name, (int)strcspn(event, ":/"),
             event);
    fprintf(out, "%.*s%c", system_length, name, 0);
    put_u32(out, 1);
    return put_trace_file(out, tracefs, path, error);
}

static int put_tracing_data(FILE *out, const struct description *description, tly_error *error)
{
    const struct recorded_event *events = description->events;
    uint32_t count = 0;
    for (size_t i = 0; i < description->event_count; i++)
        count += events[i].attr.type == PERF_TYPE_TRACEPOINT;
    if (!count)
        return 0;
    AUTO(tracefs_close) struct tracefs tracefs;
    int code = tracefs_open(&tracefs);
    if (code < 0)
        return FAIL_SYSTEM(error, code, "cannot read the tracepoints' formats");
    fprintf(out, "\x17\x08\x44tracing0.6%c%c%c", 0, BYTE_ORDER == BIG_ENDIAN ? 1 : 0,
            (int)sizeof(long));
    put_u32(out, getpagesize());
    static const char *const headers[] = {"header_page", "header_event"};
    for (size_t i = 0; i < LENGTH_OF(headers); i++) {
        fprintf(out, "%s%c", headers[i], 0);
        TRY(put_trace_file(out, &tracefs, headers[i], error));
    }
    put_u32(out, 0); /* ftrace's own events */
    put_u32(out, count);
    for (size_t i = 0; i < description->event_count; i++)
        if (events[i].attr.type == PERF_TYPE_TRACEPOINT)
            TRY(put_tracepoint(out, &tracefs, events[i].name, error));
    put_u32(out, 0); /* the kernel's symbols */
    put_u32(out, 0); /* printk's formats */
    put_u64(out, 0); /* tasks' names */
    return 1;
}

int description_write(const struct description *description, enum perfdata_feature feature,
                      FILE *out, tly_error *error)
{
    static const struct perfdata_compression compression = {0, 1, COMPRESSION_LEVEL, 1,
                                                            2 * WRITE_BATCH_SIZE};
    struct utsname machine;
    uname(&machine);
    switch (feature) {
    case PERFDATA_FEATURE_TRACING_DATA:
        return put_tracing_data(out, description, error);
    case PERFDATA_FEATURE_HOSTNAME:
        return put_string(out, machine.nodename);
    case PERFDATA_FEATURE_OS_RELEASE:
        return put_string(out, machine.release);
    case PERFDATA_FEATURE_VERSION:
        return put_string(out, "tallyho " TLY_VERSION);
    case PERFDATA_FEATURE_ARCH:
        return put_string(out, machine.machine);
    case PERFDATA_FEATURE_CPU_COUNT:
        put_u32(out, sysconf(_SC_NPROCESSORS_CONF));
        put_u32(out, sysconf(_SC_NPROCESSORS_ONLN));
        return 1;
    case PERFDATA_FEATURE_COMMAND_LINE:
        return put_command_line(out);
    case PERFDATA_FEATURE_EVENT_DESCRIPTIONS:
        return put_events(out, description);
    case PERFDATA_FEATURE_BRANCH_STACK:
        return has_branches(description);
    case PERFDATA_FEATURE_COMPRESSED:
        return description->is_compressed && fwrite(&compression, sizeof compression, 1, out);
    default:
        return 0;
    }
}
