#include "render/machine/diagnosis.h"

#include "base/text_table.h"
#include "render/format/json.h"

#include <string.h>

static const char *const status_names[] = {
    [CHECK_OK] = "ok",         [CHECK_LIMITED] = "limited", [CHECK_UNSUPPORTED] = "unsupported",
    [CHECK_DENIED] = "denied", [CHECK_WRONG] = "wrong",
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

/* The first ability that failed for the same cause, if that is an earlier result. */
static const struct check_result *first_alike(const struct diagnosis *diagnosis,
                                              const struct check_result *result)
{
    for (const struct check_result *other = diagnosis->results.items; other < result; other++)
        if (other->kind == CHECK_ABILITY && other->status != CHECK_OK &&
            !strcmp(other->words.message, result->words.message) &&
            !strcmp(other->words.hint, result->words.hint))
            return other;
    return NULL;
}

void diagnosis_write_text(FILE *out, const struct diagnosis *diagnosis)
{
    static const char *const titles[] = {"What can be measured", "Limits", "Counts of known work"};
    write_machine_text(out, diagnosis);
    const struct text_table table = {out, {{2, -20}, {1, -12}, {0}, {0}}};
    ARRAY_EACH (result, &diagnosis->results) {
        if (result == diagnosis->results.items || result[-1].kind != result->kind)
            fprintf(out, "\n%s\n", titles[result->kind]);
        const struct check_result *alike = first_alike(diagnosis, result);
        TABLE_ROW(&table, result->check, status_names[result->status], alike ? "as for " : "",
                  alike ? alike->check : result->words.message);
        if (!alike && result->words.hint[0])
            TABLE_ROW(&table, "", "", "fix: ", result->words.hint);
    }
}

static void write_machine_json(struct json *json, const struct diagnosis *diagnosis)
{
    const struct access *access = &diagnosis->access;
    JSON_OBJECT(json, NULL);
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
}

void diagnosis_write_json(FILE *out, const struct diagnosis *diagnosis)
{
    static const char *const kinds[] = {"ability", "limit", "proof"};
    struct json json = {.out = out};
    write_machine_json(&json, diagnosis);
    ARRAY_EACH (result, &diagnosis->results) {
        JSON_OBJECT(&json, NULL);
        json_string(&json, "check", result->check);
        json_string(&json, "kind", kinds[result->kind]);
        json_string(&json, "status", status_names[result->status]);
        json_string(&json, "detail", result->words.message);
        if (result->words.hint[0])
            json_string(&json, "fix", result->words.hint);
        if (result->expected) {
            json_signed(&json, "expected", result->expected);
            json_signed(&json, "measured", result->measured);
        }
    }
}
