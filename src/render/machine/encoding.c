#include "render/machine/encoding.h"

#include "base/text.h"
#include "event/pmu.h"
#include "event/registers.h"
#include "render/format/json.h"

#include <inttypes.h>

struct settings {
    struct setting {
        const char *name;
        uint64_t value;
    } items[12];
};

/* The attribute's other fields that a name can set. */
static struct settings settings_of(const struct perf_event_attr *attr)
{
    return (struct settings){{
        {"exclude_user", attr->exclude_user},
        {"exclude_kernel", attr->exclude_kernel},
        {"exclude_hv", attr->exclude_hv},
        {"exclude_host", attr->exclude_host},
        {"exclude_guest", attr->exclude_guest},
        {"exclude_idle", attr->exclude_idle},
        {"pinned", attr->pinned},
        {"exclusive", attr->exclusive},
        {"precise_ip", attr->precise_ip},
        {"bp_type", attr->bp_type},
        {"sample_period", attr->freq ? 0 : attr->sample_period},
        {"sample_freq", attr->freq ? attr->sample_freq : 0},
    }};
}

static void write_registers_text(FILE *out, const struct event_registers *registers)
{
    if (!registers->raw.count)
        return;
    fputs("  raw     ", out);
    for (int i = 0; i < registers->raw.count; i++)
        fprintf(out, " 0x%" PRIx64, registers->raw.values[i]);
    fputs(registers->field_count ? "\n  fields  " : "", out);
    for (size_t i = 0; i < registers->field_count; i++)
        fprintf(out, " %s=%s%" PRIx64, registers->fields[i].name,
                registers->fields[i].value > 9 ? "0x" : "", registers->fields[i].value);
    fputc('\n', out);
}

static void write_part_text(FILE *out, const struct event_part *part)
{
    const struct perf_event_attr *attr = &part->attr;
    fprintf(out, "  pmu      %s\n", part->pmu);
    if (attr->type == PMU_TYPE_UNKNOWN)
        fputs("  type     (numbered by that machine's kernel)\n", out);
    else
        fprintf(out, "  type     %u\n", attr->type);
    fprintf(out, "  config   0x%" PRIx64 "\n", (uint64_t)attr->config);
    if (attr->config1)
        fprintf(out, "  config1  0x%" PRIx64 "\n", (uint64_t)attr->config1);
    if (attr->config2)
        fprintf(out, "  config2  0x%" PRIx64 "\n", (uint64_t)attr->config2);
    struct settings settings = settings_of(attr);
    bool has_any = false;
    for (size_t i = 0; i < LENGTH_OF(settings.items); i++) {
        if (!settings.items[i].value)
            continue;
        fprintf(out, "%s %s=%" PRIu64, has_any ? "" : "  flags   ", settings.items[i].name,
                settings.items[i].value);
        has_any = true;
    }
    fputs(has_any ? "\n" : "", out);
}

void encoding_write_text(FILE *out, const struct event *event, const char *cpu_id)
{
    text_write_printable(out, event->name);
    fputs(event->parts.count ? "\n" : "\n  has no perf_event attribute of its own\n", out);
    ARRAY_EACH (part, &event->parts) {
        struct event_registers registers = event_registers_of(event, part, cpu_id);
        write_part_text(out, part);
        write_registers_text(out, &registers);
    }
}

static void write_part_json(struct json *json, const struct event_part *part)
{
    const struct perf_event_attr *attr = &part->attr;
    json_string(json, "pmu", part->pmu);
    if (attr->type == PMU_TYPE_UNKNOWN)
        json_null(json, "type");
    else
        json_unsigned(json, "type", attr->type);
    json_unsigned(json, "config", attr->config);
    json_unsigned(json, "config1", attr->config1);
    json_unsigned(json, "config2", attr->config2);
    struct settings settings = settings_of(attr);
    for (size_t i = 0; i < LENGTH_OF(settings.items); i++)
        json_unsigned(json, settings.items[i].name, settings.items[i].value);
}

static void write_line_json(FILE *out, const struct event *event, const struct event_part *part,
                            const struct event_registers *registers)
{
    static const char *const absent[] = {"pmu", "type", "config", "config1", "config2"};
    struct json json = {.out = out};
    JSON_OBJECT(&json, NULL);
    json_string(&json, "event", event->name);
    if (part)
        write_part_json(&json, part);
    for (size_t i = 0; !part && i < LENGTH_OF(absent); i++)
        json_null(&json, absent[i]);
    json_open_array(&json, "raw");
    for (int i = 0; i < registers->raw.count; i++)
        json_unsigned(&json, NULL, registers->raw.values[i]);
    json_close_array(&json);
    JSON_OBJECT(&json, "fields");
    for (size_t i = 0; i < registers->field_count; i++)
        json_unsigned(&json, registers->fields[i].name, registers->fields[i].value);
}

void encoding_write_json(FILE *out, const struct event *event, const char *cpu_id)
{
    if (!event->parts.count)
        write_line_json(out, event, NULL, &(struct event_registers){0});
    ARRAY_EACH (part, &event->parts) {
        struct event_registers registers = event_registers_of(event, part, cpu_id);
        write_line_json(out, event, part, &registers);
    }
}
