#include "render/machine/diagnosis.h"

#include "render/format/json.h"

#include <string.h>

static const char *const status_names[] = {
    [FINDING_OK] = "ok",
    [FINDING_LIMITED] = "limited",
    [FINDING_UNSUPPORTED] = "unsupported",
    [FINDING_DENIED] = "denied",
    [FINDING_WRONG] = "wrong",
};

static void write_machine_text(FILE *out, const struct diagnosis *diagnosis)
{
    const struct access *access = &diagnosis->access;
    fprintf(out, "Linux %s on %s %s\n", diagnosis->system.release, diagnosis->system.machine,
            diagnosis->processor.text);
    fprintf(out, "User %u%s, with %s", diagnosis->user,
            access->is_in_user_namespace ? " of a user namespace" : "",
            access->has_cap_sys_admin ? "CAP_SYS_ADMIN"
            : access->has_cap_perfmon ? "CAP_PERFMON"
                                      : "no capability for perf events");
    if (access->has_perf_event)
        fprintf(out, "; perf_event_paranoid is %d", access->paranoid);
    fputc('\n', out);
}

/* The first ability that failed for the same cause, if that is an earlier finding. */
static const struct finding *first_alike(const struct diagnosis *diagnosis,
                                         const struct finding *finding)
{
    ARRAY_EACH (other, &diagnosis->abilities)
        if (other->status != FINDING_OK && !strcmp(other->detail, finding->detail) &&
            !strcmp(other->fix, finding->fix))
            return other == finding ? NULL : other;
    return NULL;
}

static void write_section_text(FILE *out, const struct diagnosis *diagnosis, const char *title,
                               const finding_list *findings)
{
    fprintf(out, "\n%s\n", title);
    ARRAY_EACH (finding, findings) {
        const struct finding *alike = first_alike(diagnosis, finding);
        int indent = fprintf(out, "  %-20s %-12s", finding->check, status_names[finding->status]);
        if (alike)
            fprintf(out, "as for %s\n", alike->check);
        else
            fprintf(out, "%s\n", finding->detail);
        if (!alike && finding->fix[0])
            fprintf(out, "%*sfix: %s\n", indent, "", finding->fix);
    }
}

void findings_write_text(FILE *out, const struct diagnosis *diagnosis)
{
    write_machine_text(out, diagnosis);
    write_section_text(out, diagnosis, "What can be measured", &diagnosis->abilities);
    write_section_text(out, diagnosis, "Limits", &diagnosis->limits);
    write_section_text(out, diagnosis, "Counts of known work", &diagnosis->proofs);
}

static void write_machine_json(struct json *json, const struct diagnosis *diagnosis)
{
    const struct access *access = &diagnosis->access;
    json_open_object(json, NULL);
    json_string(json, "tallyho", TLY_VERSION);
    json_string(json, "kernel", diagnosis->system.release);
    json_string(json, "architecture", diagnosis->system.machine);
    json_string(json, "cpu_id", diagnosis->processor.text);
    json_unsigned(json, "uid", diagnosis->user);
    if (access->has_perf_event)
        json_signed(json, "paranoid", access->paranoid);
    else
        json_null(json, "paranoid");
    json_bool(json, "cap_perfmon", access->has_cap_perfmon);
    json_bool(json, "cap_sys_admin", access->has_cap_sys_admin);
    json_bool(json, "user_namespace", access->is_in_user_namespace);
    json_bool(json, "blocked_by_seccomp", access->is_blocked_by_seccomp);
    json_close_object(json);
}

static void write_section_json(struct json *json, const char *kind, const finding_list *findings)
{
    ARRAY_EACH (finding, findings) {
        json_open_object(json, NULL);
        json_string(json, "check", finding->check);
        json_string(json, "kind", kind);
        json_string(json, "status", status_names[finding->status]);
        json_string(json, "detail", finding->detail);
        if (finding->fix[0])
            json_string(json, "fix", finding->fix);
        if (finding->expected) {
            json_signed(json, "expected", finding->expected);
            json_signed(json, "measured", finding->measured);
        }
        json_close_object(json);
    }
}

void findings_write_json(FILE *out, const struct diagnosis *diagnosis)
{
    struct json json = {.out = out};
    write_machine_json(&json, diagnosis);
    write_section_json(&json, "ability", &diagnosis->abilities);
    write_section_json(&json, "limit", &diagnosis->limits);
    write_section_json(&json, "proof", &diagnosis->proofs);
}
