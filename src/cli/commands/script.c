#include "render/export/script.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/reading.h"
#include "os/file/output_file.h"

#include <string.h>

struct settings {
    const char *input, *output;
    struct script_fields fields;
    struct reading_settings reading;
};

/* As in perf, a plain name replaces the usual fields, and +NAME or -NAME changes them. */
static int option_fields(void *field, const char *argument, tly_error *error)
{
    struct script_fields *fields = field;
    AUTO_FREE char *copy = strdup(argument);
    if (!copy)
        return FAIL_MEMORY(error);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        item = text_trim(item);
        bool has_sign = *item == '+' || *item == '-';
        int place = option_choice(SCRIPT_FIELD_NAMES, item + has_sign, error);
        TRY(place);
        unsigned bit = 1U << place;
        fields->added = *item == '-' ? fields->added & ~bit : fields->added | bit;
        fields->removed |= has_sign ? bit : ~0U;
    }
    return 0;
}

static const struct command_option options[] = {
    {"input", 'i', "FILE", option_text, offsetof(struct settings, input),
     "the recording (default " DEFAULT_RECORDING "; - is standard input)"},
    {"output", 'o', "FILE", option_text, offsetof(struct settings, output),
     "write to FILE instead of standard output"},
    {"fields", 'F', "LIST", option_fields, offsetof(struct settings, fields),
     "print only these fields, or add +FIELD and remove -FIELD"},
    {"force", 'f', NULL, option_ignored},
    {0}};

static int check_fields(const struct settings *settings, tly_error *error)
{
    const struct profile_options *names = &settings->reading.options;
    unsigned added = settings->fields.added, hidden = settings->fields.removed & ~added;
    if (added & (SCRIPT_SYM | SCRIPT_DSO) && hidden & SCRIPT_IP)
        return FAIL(error, EINVAL, "the fields sym and dso are shown only with the field ip");
    if ((added & SCRIPT_SYMOFF || names->inlining || names->root || names->debuginfod) &&
        hidden & (SCRIPT_SYM | SCRIPT_IP))
        return FAIL(error, EINVAL,
                    "symoff, --inline, --no-inline, --symfs and --debuginfod have no effect "
                    "without the fields ip and sym");
    return 0;
}

static int run(void *context, char **operands, tly_error *error)
{
    struct settings *settings = context;
    if (operands[0] && (operands[1] || settings->input))
        return FAIL(error, EINVAL, "script reads one recording at a time");
    TRY(check_fields(settings, error));
    const char *path = settings->input ?: operands[0] ?: DEFAULT_RECORDING;
    TRY(reading_begin(&settings->reading, path, settings->output, error));
    AUTO(output_file_close) struct output_file file = {0};
    TRY(output_file_open(&file, settings->output ?: "-", OUTPUT_RESULTS, error));

    AUTO(profile_free) struct profile profile = {0};
    if (isatty(fileno(file.out)))
        settings->reading.options.progress = NULL;
    int status = render_script(file.out, path, settings->fields, &profile,
                               &settings->reading.options, error);
    reading_end(&settings->reading);
    /* What was there before stays if the recording gave nothing. */
    if (status < 0 && ftello(file.out) > 0)
        TRY(output_file_publish(&file, error));
    TRY(status);
    TRY(output_file_finish(&file, error));
    print_notes(&profile);
    return 0;
}

const struct command script_command = {
    .name = "script",
    .summary = "Print every sample of a recording, as perf script does",
    .usage = "[-i FILE] [-F FIELDS]",
    .examples = "  perf record -o - -- make | tallyho script -i -\n"
                "  tallyho script -F +pid\n"
                "  tallyho script | stackcollapse-perf.pl\n",
    .groups = {{NULL, options}, {"Names", naming_options, offsetof(struct settings, reading)}},
    .settings_size = sizeof(struct settings),
    .failure_status = EXIT_ERROR,
    .run = run,
};
