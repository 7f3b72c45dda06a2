#include "cli/exact_options.h"

#define FIELD(name) offsetof(struct exact_choice, name)
#define LEVELS "x86-64-v2|x86-64-v3|x86-64-v4"

static int parse_level(void *field, const char *argument, tly_error *error)
{
    struct exact_choice *choice = field;
    int place = option_choice(LEVELS, argument, error);
    TRY(place);
    choice->cpu_level = CPU_LEVEL_V2 + place;
    choice->is_explicit = true;
    return 0;
}

static int parse_pinned_random(void *field, const char *argument, tly_error *error)
{
    struct exact_choice *choice = field;
    choice->is_explicit = true;
    return option_flag(&choice->pins_random, argument, error);
}

static int parse_pins(void *field, const char *argument, tly_error *error)
{
    struct exact_choice *choice = field;
    choice->is_explicit = true;
    return pin_choice_parse(&choice->pinned, argument, true, error);
}

static int parse_unpinned(void *field, const char *argument, tly_error *error)
{
    struct exact_choice *choice = field;
    choice->is_explicit = true;
    return pin_choice_parse(&choice->pinned, argument, false, error);
}

int option_model(void *field, const char *argument, tly_error *error)
{
    return exact_choose_model(field, argument, error);
}

const struct command_option exact_options[] = {
    {"exact", 0, NULL, option_flag, FIELD(is_explicit), "count instructions exactly, with no PMU"},
    {"simulate", 0, "[=MODEL]", option_model, 0, "like --exact, and simulate cycles and misses"},
    {"cpu-level", 0, LEVELS, parse_level, 0, "like --exact, with the same CPU features everywhere"},
    {"pin", 0, PIN_NAMES, parse_pins, 0, "like --exact, and make these the same on every run"},
    {"no-pin", 0, PIN_NAMES, parse_unpinned, 0, "like --exact, but leave these as they are"},
    {"pin-random", 0, NULL, parse_pinned_random, 0, "like --exact, and make getrandom predictable"},
    {0},
};

const struct command_option virtual_pmu_options[] = {
    {"simulate", 0, "[=MODEL]", option_model, 0,
     "the model for cycles and misses: host, or a file"},
    {"cpu-level", 0, LEVELS, parse_level, 0, "show the same CPU features everywhere"},
    {"pin", 0, PIN_NAMES, parse_pins, 0, "make these the same on every run"},
    {"no-pin", 0, PIN_NAMES, parse_unpinned, 0, "leave these as they are"},
    {"pin-random", 0, NULL, parse_pinned_random, 0, "make getrandom predictable"},
    {0},
};

void exact_tell_pmu_use(const struct exact_choice *choice, uint32_t used_sources)
{
    const char *const start = "tallyho: the command's own hardware counts are";
    if (used_sources & ENGINE_SOURCE_SIMULATED)
        fprintf(stderr, "%s %ssimulated by the model %s, and not measured on this CPU\n", start,
                used_sources & ENGINE_SOURCE_EXACT
                    ? "exact for instructions and their kinds; the others are "
                    : "",
                choice->model.label);
    else if (used_sources)
        fprintf(stderr, "%s exact, and cover user mode only\n", start);
}
