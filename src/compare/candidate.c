#include "compare/candidate.h"

#include "base/scope.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <wordexp.h>

/* Those such as echo, test and true are left out, for programs of their names do the same. */
static bool is_word_of_shell(const char *word)
{
    static const char words[] =
        ".|:|alias|bg|break|builtin|case|cd|chdir|command|continue|declare|eval|exec|exit|export|"
        "fc|fg|for|getopts|hash|if|jobs|let|local|read|readonly|return|set|shift|source|times|trap|"
        "type|typeset|ulimit|umask|unalias|unset|until|wait|while|";
    for (const char *at = words; *at; at = strchr(at, '|') + 1)
        if (strlen(word) == strcspn(at, "|") && text_starts_with(at, word))
            return true;
    return false;
}

bool candidate_needs_shell(const char *command)
{
    const char *start = command + strspn(command, " \t");
    if (strpbrk(command, "|&;<>(){}$`*?[#~!\n") || strcspn(start, "=") < strcspn(start, " \t"))
        return true;
    wordexp_t words;
    if (wordexp(command, &words, WRDE_NOCMD))
        return false;
    bool is_builtin = words.we_wordc && is_word_of_shell(words.we_wordv[0]);
    wordfree(&words);
    return is_builtin;
}

static bool add_word(struct candidate *candidate, const char *word)
{
    char *copy = (char *)intern_string(&candidate->strings, word);
    return copy && ARRAY_PUSH(&candidate->argv, copy);
}

int candidate_set_command(struct candidate *candidate, const char *command, bool uses_shell,
                          tly_error *error)
{
    candidate->command = command;
    candidate->uses_shell = uses_shell;
    candidate->argv.count = 0;
    if (!command[strspn(command, WHITE_SPACE)])
        return FAIL(error, EINVAL, "a command is empty");
    bool has_room = true;
    if (uses_shell) {
        has_room = add_word(candidate, CANDIDATE_SHELL) && add_word(candidate, "-c") &&
                   add_word(candidate, command);
    } else {
        wordexp_t words;
        if (wordexp(command, &words, WRDE_NOCMD))
            return FAIL(error, EINVAL, "the quotes in '%s' do not match", command);
        for (size_t i = 0; i < words.we_wordc; i++)
            has_room &= add_word(candidate, words.we_wordv[i]);
        wordfree(&words);
    }
    return has_room && ARRAY_PUSH(&candidate->argv, NULL) ? 0 : FAIL_MEMORY(error);
}

struct run {
    struct candidate *candidate;
    const struct event_list *events;
    const struct exact_benchmarks *benchmarks;
};

static int add_run(void *context, const row_list *rows, uint64_t elapsed_ns, tly_error *error)
{
    (void)elapsed_ns;
    struct candidate *candidate = ((struct run *)context)->candidate;
    size_t place = 0;
    /* The command's own time says nothing about work that it did not wait for. */
    const char *background = NULL;
    ARRAY_EACH (row, rows)
        if (strstr(row_missed_work(row) ?: "", NOTE_BACKGROUND))
            background = PARTIAL_REASON NOTE_BACKGROUND;
    ARRAY_EACH (each, rows) {
        struct row row = *each;
        if (row.split.kind != SPLIT_NONE)
            continue;
        if (!row_keep_strings(&row, &candidate->strings) ||
            (place == candidate->series.count &&
             !ARRAY_PUSH(&candidate->series,
                         (struct series){row.count.event, row.count.unit, row.count.source,
                                         row.is_user_only,
                                         candidate->functions.event
                                             ? !strcmp(row.count.event, candidate->functions.event)
                                             : row.meaning == EVENT_INSTRUCTIONS})))
            return FAIL_MEMORY(error);
        struct series *series = &candidate->series.items[place++];
        if (!status_has_value(row.count.status))
            series->missing = row.count.reason ?: tly_status_name(row.count.status);
        series->partial = series->partial ?: background ?: row_missed_work(&row);
        if (!ARRAY_PUSH(&series->values, row_value(&row)))
            return FAIL_MEMORY(error);
    }
    return 0;
}

static int add_benchmarks(void *context, const struct exact_benchmarks *benchmarks,
                          tly_error *error)
{
    struct run *run = context;
    struct candidate *candidate = run->candidate;
    run->benchmarks = benchmarks;
    candidate->has_read_clock |= benchmarks->has_read_clock;
    candidate->matched_patterns |= benchmarks->matched_patterns;
    return benchmarks_add_run(&candidate->benchmarks, benchmarks, run->events, &candidate->series,
                              error);
}

static int add_block(void *context, const struct exact_block *block, tly_error *error)
{
    const struct run *run = context;
    return function_counts_add_block(&run->candidate->functions, block, error);
}

static int add_charge(void *context, const struct exact_charge *charge, tly_error *error)
{
    const struct run *run = context;
    return function_counts_add_charge(&run->candidate->functions, charge, error);
}

static int add_path_cost(void *context, uint64_t account, uint32_t path, uint64_t cost)
{
    const struct run *run = context;
    return benchmarks_add_cost(&run->candidate->benchmarks, run->benchmarks, account, path, cost);
}

static int add_tree(void *context, const struct exact_tree *tree, tly_error *error)
{
    const struct run *run = context;
    return function_counts_add_tree(&run->candidate->functions, tree, add_path_cost, context,
                                    error);
}

static int fail_run(const struct candidate *candidate, int status, int complaints, tly_error *error)
{
    int code = FAIL(error, ECANCELED, "'%s' exited with status %d", candidate->command, status);
    char tail[sizeof error->hint - 32] = "";
    off_t size = lseek(complaints, 0, SEEK_END);
    if (pread(complaints, tail, sizeof tail - 1, MAX(0, size - (off_t)sizeof tail + 1)) > 0)
        error_hint(error, "it said: %s", text_trim(tail));
    return code;
}

/* Each run opens it anew, so a pipe would feed only the first. */
static int open_input(const char *path, tly_error *error)
{
    struct stat status;
    if (!stat(path, &status) && (S_ISFIFO(status.st_mode) || S_ISDIR(status.st_mode)))
        return FAIL(error, EINVAL, "the input %s is a %s; give a file that each run can read anew",
                    path, S_ISDIR(status.st_mode) ? "folder" : "pipe");
    int input = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return input >= 0 ? input : FAIL_SYSTEM(error, errno, "cannot open the input %s", path);
}

static void forget_profile(struct candidate *candidate)
{
    function_counts_free(&candidate->functions);
    ARRAY_EACH (benchmark, &candidate->benchmarks.list)
        map_free(&benchmark->costs);
}

int candidate_run(struct candidate *candidate, const struct measure_request *request,
                  enum run_purpose purpose, tly_error *error)
{
    AUTO_CLOSE int input = open_input(candidate->input ?: "/dev/null", error);
    TRY(input);
    /* grep, tar and cmp skip work when they find that their output is /dev/null. A pipe would make
     * the command wait for its reader, and kill a background job once we had gone. */
    AUTO_CLOSE int discard = open("/dev/zero", O_WRONLY | O_CLOEXEC);
    AUTO_CLOSE int complaints = memfd_create("stderr", MFD_CLOEXEC);
    if (discard < 0 || complaints < 0)
        return FAIL_SYSTEM(error, errno, "cannot run '%s'", candidate->command);
    struct measure_request own = *request;
    own.target.argv = candidate->argv.items;
    own.exact.notes_variation = true;
    own.target.launch.streams = (int[]){input, discard, complaints};
    const struct event *first = request->events->events.items;
    uint64_t counts = event_engine_counts(first, own.exact.simulates);
    bool is_simulated = counts >= AMOUNT_BIT(FIRST_SIMULATED) && !first->subtracted_counts;
    if (purpose == RUN_PROFILED) {
        forget_profile(candidate);
        own.exact.profiled_counts = is_simulated ? counts : COUNT_BIT(INSTRUCTIONS);
        if (!own.exact.simulates)
            own.exact.profiled_counts |= AMOUNT_BIT(REP_BYTES);
    }
    candidate->functions.event = is_simulated ? first->name : NULL;
    bool is_measured = purpose != RUN_UNMEASURED;
    struct measure_sink sink = {.totals = is_measured ? add_run : NULL,
                                .context = &(struct run){candidate, request->events},
                                .benchmarks = is_measured ? add_benchmarks : NULL,
                                .block = add_block,
                                .charge = add_charge,
                                .tree = add_tree};
    struct measure_outcome outcome;
    int code = measure_run(&own, &sink, &outcome, error);
    function_counts_close_objects(&candidate->functions);
    TRY(code);
    if (outcome.interruption)
        return FAIL(error, EINTR, "interrupted");
    candidate->variation_sources |= outcome.variation_sources;
    if (is_measured && !ARRAY_PUSH(&candidate->dates.values, request->exact.pinned.pins.date))
        return FAIL_MEMORY(error);
    if (outcome.exit_status && !request->ignores_failure)
        return fail_run(candidate, outcome.exit_status, complaints, error);
    if (outcome.exit_status && is_measured) {
        candidate->failed_runs++;
        candidate->failed_status = outcome.exit_status;
    }
    return 0;
}

int candidate_run_hook(const struct candidate *candidate, enum hook hook, tly_error *error)
{
    const char *command = candidate->hooks[hook] ?: "";
    if (!command[strspn(command, WHITE_SPACE)])
        return 0;
    AUTO(candidate_free) struct candidate helper = {0};
    AUTO(event_list_free) struct event_list events = {0};
    TRY(candidate_set_command(&helper, command, true, error));
    TRY(event_list_parse(&events, "duration_time", NULL, error));
    return candidate_run(&helper, &(struct measure_request){.events = &events}, RUN_UNMEASURED,
                         error);
}

bool candidate_varies(const struct candidate *candidate)
{
    ARRAY_EACH (series, &candidate->series)
        if (series_varies(series))
            return true;
    return false;
}

void candidate_keep_runs(struct candidate *candidate, size_t first, size_t count)
{
    ARRAY_EACH (series, &candidate->series)
        series_keep_runs(series, first, count);
    series_keep_runs(&candidate->dates, first, count);
    benchmarks_keep_runs(&candidate->benchmarks, first, count);
}

void candidate_forget_runs(struct candidate *candidate)
{
    series_list_free(&candidate->series);
    benchmarks_free(&candidate->benchmarks);
    function_counts_free(&candidate->functions);
    allowances_free(&candidate->allowances);
    array_free(&candidate->dates.values);
    candidate->benchmarks = (struct benchmarks){0};
    candidate->allowances = (struct allowances){0};
    candidate->failed_runs = candidate->variation_sources = 0;
}

void candidate_free(struct candidate *candidate)
{
    candidate_forget_runs(candidate);
    surroundings_free(&candidate->surroundings);
    array_free(&candidate->argv);
    array_free(&candidate->parameters);
    intern_free(&candidate->strings);
}
