#include "cli/perf_habits.h"

#include "base/array.h"

#include <string.h>

static const struct {
    const char *commands, *spellings, *advice;
} habits[] = {
    {"", "evlist buildid-list", "'tallyho report --format json' lists a recording's events"},
    {"", "mem c2c", "use 'tallyho record --memory', and then 'tallyho report --memory'"},
    {"", "sched lock", "'tallyho record --off-cpu' and 'report --off-cpu' show where threads wait"},
    {"", "probe", "-e calls:FUNCTION counts or samples calls, with nothing to set up"},
    {"", "trace ftrace", "-e takes tracepoints, such as 'syscalls:sys_enter_*'"},
    {"", "archive buildid-cache", "a recording carries its functions' names, so it can be moved"},
    {"", "flamegraph timechart", "use 'tallyho report -o profile.html'"},
    {"", "bench", "'tallyho compare' tells which of two commands is faster"},
    {"", "events metrics", "see 'tallyho list' and 'man tallyho-events'"},

    {"stat record top", "--all-user --all-kernel", "put :u or :k after an event, as in cycles:u"},
    {"stat record top", "-u --uid", "give that user's processes to -p, or their cgroup to -G"},
    {"stat record top", "-v --verbose",
     "'tallyho encode EVENT' shows the attribute, and 'tallyho doctor' what can be measured"},
    {"stat", "-i --no-inherit", "--per-process and --per-thread give each its own rows"},
    {"stat", "--per-core --per-die --per-socket --per-node --per-cache",
     "use --per-cpu, or choose the CPUs with -C"},
    {"stat", "--log-fd", "use -o - for standard output, or -o /dev/fd/N"},
    {"stat", "--no-big-num", "--csv, --json and -x give plain numbers"},
    {"stat", "--no-scale", "--json and --csv give an estimate's unscaled count as 'raw'"},
    {"stat", "--metric-only", "the rows of --json and --csv that have 'metric' are the metrics"},
    {"stat", "--table", "-r gives the range, and 'tallyho compare' judges two commands"},
    {"stat", "record report", "--json -o FILE saves counts, and 'tallyho merge FILE' shows them"},
    {"stat", "--sync", "use --pre sync"},
    {"stat", "-g --group", "put the events in braces, as in -e '{cycles,instructions}'"},
    {"record", "-i --no-inherit", "'tallyho report --pid' and '--thread' leave out the others"},
    {"record top", "dwarf fp lbr", "-g takes no argument; --call-graph does"},
    {"record", "--switch-events", "use --off-cpu"},
    {"record", "-W --weight", "use --memory"},
    {"record", "-s --stat --per-thread", "'tallyho report --sort thread' gives each thread"},
    {"report annotate diff", "--tui --gtk", "'tallyho report -o profile.html' can be explored"},
    {"report annotate script", "-k --vmlinux --kallsyms",
     "kernel names come from the recording, or from the running kernel"},
    {"report script", "--header --header-only --stats",
     "'tallyho report --json' has the command and the events"},
    {"report", "-G", "--tree starts from the callers, and --inverted from the callees"},
    {"report", "-S --symbols --symbol-filter", "use --function PATTERN"},
    {"report", "-t --field-separator -F --fields", "--format json has every field, for scripts"},
    {"report", "--mem-mode", "use --memory"},
    {"report", "-b --branch-stack", "use --branches"},
    {"compare", "-N -S --shell", "commands run through sh only if one of them uses shell syntax"},
    {"compare", "-m -M --min-runs --max-runs", "use --runs N or --time SECONDS"},
    {"compare", "--export-json", "use --json -o FILE, or --export-csv FILE"},
    {"compare", "--show-output", "redirect it in the command, as in './program >log 2>&1'"},
    {"top", "-s --sort", "the keys f, o, t and s choose the rows and their order"},
    {"top", "--stdio", "for text, use 'tallyho record' and then 'tallyho report'"},
};

static bool has_word(const char *words, const char *word)
{
    size_t wanted = strcspn(word, "=");
    for (size_t length;; words += length + 1) {
        length = strcspn(words, " ");
        if (length == wanted && !strncmp(words, word, length))
            return true;
        if (!words[length])
            return false;
    }
}

const char *perf_habit_advice(const char *command, const char *typed)
{
    for (size_t i = 0; i < LENGTH_OF(habits); i++)
        if (has_word(habits[i].commands, command ?: "") && has_word(habits[i].spellings, typed))
            return habits[i].advice;
    return NULL;
}
