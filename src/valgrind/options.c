#include "valgrind/options.h"

#include "base/nearest.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>

#define TOOLS "callgrind|cachegrind"

static int parse_yes_or_no(void *field, const char *argument, tly_error *error)
{
    int choice = option_choice("yes|no", argument, error);
    *(bool *)field = !choice;
    return MIN(choice, 0);
}

/* For what is off here, and can't be turned on. */
static int parse_no(void *field, const char *argument, tly_error *error)
{
    (void)field;
    return option_choice("no|none|0", argument, NULL) < 0
               ? FAIL(error, ENOTSUP, "tallyho-valgrind can't do that")
               : 0;
}

static int parse_number(void *field, const char *argument, tly_error *error)
{
    return text_to_u64(argument, field) && *(uint64_t *)field <= INT32_MAX
               ? 0
               : FAIL(error, EINVAL, "'%s' is not a number", argument);
}

static int parse_unused_number(void *field, const char *argument, tly_error *error)
{
    (void)field;
    return parse_number(&(uint64_t){0}, argument, error);
}

static int parse_quiet(void *field, const char *argument, tly_error *error)
{
    (void)argument, (void)error;
    --*(int *)field;
    return 0;
}

static int parse_verbose(void *field, const char *argument, tly_error *error)
{
    (void)argument, (void)error;
    ++*(int *)field;
    return 0;
}

static int parse_toggle(void *field, const char *argument, tly_error *error)
{
    struct valgrind_options *options = field;
    options->collects_at_start = false;
    return option_texts(&options->marks[MARK_TOGGLE], argument, error);
}

static int parse_system_time(void *field, const char *argument, tly_error *error)
{
    int choice = option_choice("no|yes|msec|usec|nsec", argument, error);
    *(bool *)field = choice;
    return MIN(choice, 0);
}

static int parse_geometry(void *field, const char *argument, tly_error *error)
{
    AUTO_FREE char *copy = strdup(argument);
    char *rest = copy;
    uint64_t numbers[3];
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        if (!rest || parse_number(&numbers[i], text_trim(strsep(&rest, ",")), NULL) < 0 ||
            !numbers[i] || (rest && i + 1 == LENGTH_OF(numbers)))
            return FAIL(error, EINVAL, "'%s' is not SIZE,WAYS,LINE-SIZE, such as 32768,8,64",
                        argument);
    *(struct cache_geometry *)field = (struct cache_geometry){numbers[0], numbers[1], numbers[2]};
    return 0;
}

#define FIELD(name) offsetof(struct valgrind_options, name)
#define SWITCH(name, field, help)                                                                  \
    {                                                                                              \
        name, 0, "yes|no", parse_yes_or_no, FIELD(field), help                                     \
    }
#define GEOMETRY "SIZE,WAYS,LINE-SIZE"

static const struct command_option common_options[] = {
    {"tool", 0, TOOLS, option_ignored, 0, "the tool to stand in for"},
    {"quiet", 'q', NULL, parse_quiet, FIELD(verbosity), "print only warnings and errors"},
    {"log-file", 0, "FILE", option_text, FIELD(log_file), "write the summary here"},
    {"log-fd", 0, "N", parse_number, FIELD(log_descriptor), "or to this descriptor (2)"},
    SWITCH("trace-children", traces_children, "follow exec (no)"),
    {"trace-children-skip", 0, "GLOB,...", option_text, FIELD(skipped_children),
     "but not into these programs"},
    SWITCH("cache-sim", simulates_caches, "simulate the caches (no)"),
    SWITCH("branch-sim", simulates_branches, "simulate a branch predictor (no)"),
    {"I1", 0, GEOMETRY, parse_geometry, FIELD(caches[CACHE_I1]), "instruction cache (32768,8,64)"},
    {"D1", 0, GEOMETRY, parse_geometry, FIELD(caches[CACHE_D1]), "data cache (32768,8,64)"},
    {"LL", 0, GEOMETRY, parse_geometry, FIELD(caches[CACHE_LL]), "last level (8388608,16,64)"},
    {"error-exitcode", 0, "N", parse_unused_number, 0, "no effect: these tools find no errors"},
    {"version", 0, NULL, option_flag, FIELD(wants_version), "print the version"},
    {"help", 'h', NULL, option_flag, FIELD(wants_help), "print this"},
    {"verbose", 'v', NULL, parse_verbose, FIELD(verbosity)},
    {"L2", 0, GEOMETRY, parse_geometry, FIELD(caches[CACHE_LL])},
    SWITCH("simulate-cache", simulates_caches, NULL),
    {0}};

static const struct command_option callgrind_options[] = {
    {"callgrind-out-file", 0, "FILE", option_text, FIELD(out_file), "(callgrind.out.%p)"},
    SWITCH("instr-atstart", instruments_at_start, "count before the program asks to (yes)"),
    SWITCH("collect-atstart", collects_at_start, "collect before a thread toggles (yes)"),
    {"toggle-collect", 0, "GLOB", parse_toggle, 0, "toggle on entering and leaving a function"},
    {"zero-before", 0, "GLOB", option_texts, FIELD(marks[MARK_ZERO_BEFORE]),
     "zero the counts on entering one"},
    {"dump-before", 0, "GLOB", option_texts, FIELD(marks[MARK_DUMP_BEFORE]),
     "dump them on entering one"},
    {"dump-after", 0, "GLOB", option_texts, FIELD(marks[MARK_DUMP_AFTER]),
     "dump them on leaving one"},
    SWITCH("separate-threads", separates_threads, "a file for each thread (no)"),
    SWITCH("combine-dumps", combines_dumps, "one file for all of a process's dumps (no)"),
    SWITCH("dump-line", dumps_lines, "give costs by line (yes)"),
    SWITCH("dump-instr", dumps_instructions, "give costs by instruction (no)"),
    SWITCH("compress-strings", compresses_names, "write each name only once (yes)"),
    {"collect-systime", 0, "yes|no", parse_system_time, FIELD(counts_system_calls),
     "count system calls, though not their time (no)"},
    {0}};

static const struct command_option cachegrind_options[] = {
    {"cachegrind-out-file", 0, "FILE", option_text, FIELD(out_file), "(cachegrind.out.%p)"},
    SWITCH("instr-at-start", instruments_at_start, "count before the program asks to (yes)"),
    {0}};

/* These tune Valgrind's own workings, or details of a file that change no total. */
static const char ignored_options[] =
    "fair-sched vgdb vgdb-poll vgdb-prefix vgdb-error smc-check read-inline-info read-var-info "
    "keep-debuginfo num-callers max-threads max-stackframe main-stacksize valgrind-stacksize "
    "num-transtab-sectors sim-hints kernel-variant run-libc-freeres run-cxx-freeres suppressions "
    "default-suppressions error-limit show-below-main sigill-diagnostics child-silent-after-fork "
    "time-stamp command-line-only enable-debuginfod allow-mismatched-debuginfo px-default "
    "px-file-backed vex-iropt-register-updates vex-guest-chase vex-guest-max-insns "
    "compress-pos collect-jumps trace-jump skip-plt skip-direct-rec separate-recs "
    "separate-callers fn-skip obj-skip";
static const char refused_options[] =
    "simulate-wb simulate-hwpref cacheuse collect-bus dump-every-bb dump-bb xml track-fds";

static const struct option_group groups[] = {{"Options", common_options},
                                             {"Callgrind", callgrind_options},
                                             {"Cachegrind", cachegrind_options}};

static bool is_of_tool(const struct option_group *group, enum client_tool tool)
{
    return group->options !=
           (tool == CLIENTS_OF_CALLGRIND ? cachegrind_options : callgrind_options);
}

static const struct command_option *find_option(const struct option_group *group, const char *word)
{
    for (const struct command_option *option = group->options; option->name; option++)
        if (option_is_spelt(option, word))
            return option;
    return NULL;
}

static const struct command_option *find_listed(const char *word)
{
    static const struct command_option ignored = {"", 0, "VALUE", option_ignored},
                                       refused = {"", 0, "no", parse_no};
    size_t length = strcspn(word, "=");
    return word[1] != '-'                                                   ? NULL
           : text_index_in(ignored_options, ' ', word + 2, length - 2) >= 0 ? &ignored
           : text_index_in(refused_options, ' ', word + 2, length - 2) >= 0 ? &refused
                                                                            : NULL;
}

static int fail_unknown(const char *word, tly_error *error)
{
    struct long_text typed = text_format("%.*s", (int)strcspn(word, "="), word);
    int code = FAIL(error, EINVAL, "unknown option %s", word);
    error_hint(error, "'tallyho-valgrind --help' lists the options");
    struct nearest nearest = {.typed = typed.text};
    for (const struct option_group *group = groups; group < groups + LENGTH_OF(groups); group++) {
        if (find_option(group, word))
            return FAIL(error, EINVAL, "%s is an option of %s only", typed.text, group->title);
        for (const struct command_option *option = group->options; option->name; option++)
            nearest_offer(&nearest, FORMATTED("--%s", option->name));
    }
    nearest_hint(&nearest, error);
    return code;
}

static int parse_word(struct valgrind_options *options, const char *word, tly_error *error)
{
    /* --TOOL:OPTION is for that tool alone. */
    size_t tool_length = strcspn(word, ":=");
    struct long_text name = text_format("%s", word);
    if (text_starts_with(word, "--") && word[tool_length] == ':') {
        if (!text_starts_with(word, options->tool == CLIENTS_OF_CALLGRIND ? "--callgrind:"
                                                                          : "--cachegrind:"))
            return 0;
        name = text_format("--%s", word + tool_length + 1);
    }
    const struct command_option *option = *word == '-' ? find_listed(name.text) : NULL;
    for (size_t i = 0; !option && i < LENGTH_OF(groups); i++)
        option = is_of_tool(&groups[i], options->tool) ? find_option(&groups[i], name.text) : NULL;
    if (!option)
        return fail_unknown(word, error);
    const char *value = strchr(word, '=');
    if (option->argument && (!value || !value[1]))
        return FAIL(error, EINVAL, "%s needs a value: %.*s=%s", word, (int)strcspn(word, "="), word,
                    option->argument);
    if (!option->argument && value)
        return FAIL(error, EINVAL, "%s takes no value", word);
    int code = option->parse((char *)options + option->offset, value ? value + 1 : NULL, error);
    if (code < 0)
        error_prefix(error, "%s", word);
    return code;
}

static int choose_tool(struct valgrind_options *options, const text_list *words, tly_error *error)
{
    const char *tool = NULL;
    ARRAY_EACH (word, words) {
        tool = text_starts_with(*word, "--tool=") ? strchr(*word, '=') + 1 : tool;
        options->wants_help |= !strcmp(*word, "--help") || !strcmp(*word, "-h");
        options->wants_version |= !strcmp(*word, "--version");
    }
    int choice = tool ? option_choice(TOOLS, tool, NULL) : -1;
    options->tool = choice ? CLIENTS_OF_CACHEGRIND : CLIENTS_OF_CALLGRIND;
    options->out_file = choice ? "cachegrind.out.%p" : "callgrind.out.%p";
    if (choice >= 0 || options->wants_help || options->wants_version)
        return 0;
    int code = tool ? FAIL(error, ENOTSUP, "there is no tool '%s' here", tool)
                    : FAIL(error, ENOTSUP, "Valgrind's default tool, memcheck, is not here");
    error_hint(error, "give --tool=callgrind or --tool=cachegrind; other tools need Valgrind");
    return code;
}

/* Cachegrind simulated the caches by default until 3.21, so its older users give only their sizes.
 */
static bool names_caches(const text_list *words)
{
    ARRAY_EACH (word, words)
        if (text_index_in("--I1 --D1 --LL --L2", ' ', *word, strcspn(*word, "=")) >= 0)
            return true;
    return false;
}

int valgrind_options_parse(struct valgrind_options *options, char **arguments, tly_error *error)
{
    *options = (struct valgrind_options){
        .verbosity = 1,
        .log_descriptor = STDERR_FILENO,
        .instruments_at_start = true,
        .collects_at_start = true,
        .dumps_lines = true,
        .compresses_names = true,
        .caches = {{32 << 10, 8, 64}, {32 << 10, 8, 64}, {8 << 20, 16, 64}},
        .variable = strdup(getenv("VALGRIND_OPTS") ?: ""),
    };
    AUTO(array_free) text_list words = {0};
    for (char *rest = options->variable, *word; (word = strsep(&rest, WHITE_SPACE));)
        TRY(*word ? option_texts(&words, word, error) : 0);
    for (; *arguments && **arguments == '-' && strcmp(*arguments, "--") != 0; arguments++)
        TRY(option_texts(&words, *arguments, error));
    options->command = arguments + (*arguments && !strcmp(*arguments, "--"));
    TRY(choose_tool(options, &words, error));
    if (options->wants_help || options->wants_version)
        return 0;
    options->simulates_caches = options->tool == CLIENTS_OF_CACHEGRIND && names_caches(&words);
    ARRAY_EACH (word, &words)
        TRY(parse_word(options, *word, error));
    return *options->command ? 0 : FAIL(error, EINVAL, "no program was given");
}

void valgrind_options_free(struct valgrind_options *options)
{
    for (int kind = 0; kind < MARK_KINDS; kind++)
        array_free(&options->marks[kind]);
    free(options->variable);
}

void valgrind_print_help(void)
{
    puts("Usage: tallyho-valgrind --tool=" TOOLS " [OPTION]... PROGRAM [ARGUMENT]...\n"
         "Write the files of Callgrind or Cachegrind, with Tallyho's translator.");
    for (const struct option_group *group = groups; group < groups + LENGTH_OF(groups); group++) {
        printf("\n%s:\n", group->title);
        for (const struct command_option *option = group->options; option->name; option++)
            if (option->help)
                printf("  %-4s%-31s %s\n", option->letter ? FORMATTED("-%c,", option->letter) : "",
                       FORMATTED("--%s%s%s", option->name, option->argument ? "=" : "",
                                 option->argument ?: ""),
                       option->help);
    }
    puts("\nIn a FILE, %p is the process ID and %q{NAME} is a variable. VALGRIND_OPTS is read "
         "first.\n'man tallyho-valgrind' lists the options that are accepted and have no effect.");
}

char *valgrind_glob(const char *glob, size_t length)
{
    char *pattern = calloc(length + 1, 2), *end = pattern;
    for (size_t i = 0; pattern && i < length; i++) {
        if (glob[i] == '[' || glob[i] == '\\')
            *end++ = '\\';
        *end++ = glob[i];
    }
    return pattern;
}

static int expand_into(FILE *out, const char *pattern, int pid, int sequence, tly_error *error)
{
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || *++at == '%') {
            fputc(*at, out);
        } else if (*at == 'p' || *at == 'n') {
            fprintf(out, "%d", *at == 'p' ? pid : sequence);
        } else if (text_starts_with(at, "q{") && strchr(at, '}')) {
            struct long_text variable = text_format("%.*s", (int)strcspn(at + 2, "}"), at + 2);
            const char *value = getenv(variable.text);
            if (!value)
                return FAIL(error, EINVAL, "%s: the variable %s is not set", pattern,
                            variable.text);
            fputs(value, out);
            at = strchr(at, '}');
        } else {
            return FAIL(error, EINVAL, "%s: a %% must be followed by p, n, q{NAME} or %%", pattern);
        }
    }
    return 0;
}

int valgrind_expand(char **name, const char *pattern, int pid, int sequence, tly_error *error)
{
    size_t size;
    AUTO_FCLOSE FILE *out = open_memstream(name, &size);
    TRY(out ? expand_into(out, pattern, pid, sequence, error) : FAIL_MEMORY(error));
    return fflush(out) ? FAIL_MEMORY(error) : 0;
}
