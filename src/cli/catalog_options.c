#include "cli/catalog_options.h"

#include "event/processor.h"

#include <dirent.h>

static int parse_folder(void *field, const char *argument, tly_error *error)
{
    DIR *folder = opendir(argument);
    if (!folder)
        return FAIL_SYSTEM(error, errno, "can't read the folder '%s'", argument);
    closedir(folder);
    return option_text(field, argument, error);
}

static int parse_id(void *field, const char *argument, tly_error *error)
{
    if (processor_family_of(argument) != PROCESSOR_UNKNOWN)
        return option_text(field, argument, error);
    int code = FAIL(error, EINVAL, "'%s' does not identify a CPU", argument);
    error_hint(error, "identifiers look like GenuineIntel-6-8F, AuthenticAMD-25-11, Arm's "
                      "0x00000000410fd0c0 or POWER's 0x004e1202");
    return code;
}

const struct command_option catalog_options[] = {
    {"catalog", 0, "DIR", parse_folder, offsetof(struct catalog, folder),
     "add events and metrics from a copy of Linux's pmu-events"},
    {"cpu-id", 0, "ID", parse_id, offsetof(struct catalog, cpu_id),
     "use the events of this CPU, such as GenuineIntel-6-8F"},
    {0},
};

int catalog_parse_events(struct catalog *catalog, const text_list *texts, struct event_list *events,
                         tly_error *error)
{
    struct event_lookups lookups = catalog_lookups(catalog);
    ARRAY_EACH (text, texts)
        TRY(event_list_parse(events, *text, &lookups, error));
    return 0;
}

int catalog_check_used(const struct catalog *catalog, bool has_names, tly_error *error)
{
    bool is_idle = (catalog->folder || catalog->cpu_id) && !has_names;
    return is_idle ? FAIL(error, EINVAL, "--catalog and --cpu-id have no effect without -e") : 0;
}
