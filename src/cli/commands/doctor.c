#include "base/scope.h"
#include "cli/command.h"
#include "render/machine/diagnosis.h"

struct doctor_settings {
    bool json;
};

static int run_doctor(void *opaque, char **operands, tly_error *error)
{
    const struct doctor_settings *settings = opaque;
    if (operands[0])
        return FAIL(error, EINVAL, "doctor takes no arguments, but was given '%s'", operands[0]);
    AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
    TRY(diagnosis_make(&diagnosis, error));
    if (settings->json)
        diagnosis_write_json(stdout, &diagnosis);
    else
        diagnosis_write_text(stdout, &diagnosis);
    return diagnosis.has_wrong_count;
}

static const struct command_option options[] = {
    {"json", 0, NULL, option_flag, offsetof(struct doctor_settings, json),
     "write one JSON object per line"},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Show what you can measure on this machine",
    .usage = "[--json]",
    .groups = {{NULL, options, 0}},
    .settings_size = sizeof(struct doctor_settings),
    .failure_status = EXIT_ERROR,
    .run = run_doctor,
};
