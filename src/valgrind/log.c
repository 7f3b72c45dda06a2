/* The messages that Valgrind's users and their scripts read: a header, warnings and a summary. */
#include "base/text.h"
#include "os/file/output_file.h"
#include "valgrind/session.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

/* It is opened for each message, since there may be a log for each of many processes. */
struct log {
    struct output_file file;
    FILE *shared; /* a copy of --log-fd */
    FILE *out;
    pid_t pid;
};

static void log_close(struct log *log)
{
    output_file_close(&log->file);
    if (log->shared)
        fclose(log->shared);
}

static int log_open(struct log *log, const struct session *session, const struct process *process,
                    enum output_kind kind, tly_error *error)
{
    log->pid = process->pid;
    if (process->log_file) {
        TRY(output_file_open(&log->file, process->log_file, kind, error));
        log->out = log->file.out;
        return 0;
    }
    int descriptor = (int)session->options->log_descriptor;
    AUTO_CLOSE int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    log->out = log->shared = fdopen(copy, "w");
    if (!log->out && descriptor != STDERR_FILENO)
        return FAIL_SYSTEM(error, errno, "--log-fd=%d", descriptor);
    if (log->out)
        TAKE_FD(copy);
    return 0;
}

static int log_finish(struct log *log, tly_error *error)
{
    return log->file.out ? output_file_finish(&log->file, error) : 0;
}

static void log_line(const struct log *log, const char *label, const char *text)
{
    if (log->out)
        text_print(log->out, "==%d== %s%s\n", log->pid, label, text);
}

int log_begin(const struct session *session, struct process *process, bool is_new_program,
              tly_error *error)
{
    const struct process *first = session->processes.items;
    bool has_own_file = process->log_file && (process == first || process->pid == first->pid ||
                                              strcmp(process->log_file, first->log_file) != 0);
    AUTO(log_close) struct log log = {0};
    TRY(log_open(&log, session, process, has_own_file ? OUTPUT_FOLLOWED : OUTPUT_APPENDED, error));
    if (session->options->verbosity > 0 && (has_own_file || is_new_program)) {
        log_line(&log, "tallyho-valgrind " TLY_VERSION ", in place of ",
                 session->options->tool == CLIENTS_OF_CALLGRIND ? "Callgrind" : "Cachegrind");
        log_line(&log, "Command: ", process->command);
        if (process->log_file)
            log_line(&log, "Parent PID: ", text_real(process->parent).text);
        log_line(&log, "", "");
    }
    return log_finish(&log, error);
}

int log_warn(const struct session *session, const struct process *process, const char *text,
             tly_error *error)
{
    AUTO(log_close) struct log log = {0};
    TRY(log_open(&log, session, process, OUTPUT_APPENDED, error));
    log_line(&log, "Warning: ", text);
    return log_finish(&log, error);
}

/* The summary */

/* Reads and writes, or conditional and indirect branches. */
struct pair {
    uint64_t first, second;
};

struct summary {
    struct log log;
    int width;
    const char *first_name, *second_name;
};

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void write_count(const struct summary *summary, const char *label, uint64_t count)
{
    log_line(&summary->log, label, FORMATTED("%*s", summary->width, text_grouped(count).text));
}

static void write_rate(const struct summary *summary, const char *label, double rate)
{
    log_line(&summary->log, label, FORMATTED("%*.2f%%", summary->width - 1, rate));
}

static void write_pair(const struct summary *summary, const char *label, struct pair pair)
{
    int width = summary->width;
    log_line(&summary->log, label,
             FORMATTED("%*s  (%*s %s + %*s %s)", width, text_grouped(pair.first + pair.second).text,
                       width, text_grouped(pair.first).text, summary->first_name, width,
                       text_grouped(pair.second).text, summary->second_name));
}

static void write_rates(const struct summary *summary, const char *label, struct pair misses,
                        struct pair all)
{
    int width = summary->width;
    log_line(&summary->log, label,
             FORMATTED("%*.1f%% (%*.1f%%%*s + %*.1f%%%*s)", width,
                       percent(misses.first + misses.second, all.first + all.second), width,
                       percent(misses.first, all.first), (int)strlen(summary->first_name), "",
                       width, percent(misses.second, all.second), (int)strlen(summary->second_name),
                       ""));
}

static void write_caches(struct summary *summary, const uint64_t *totals)
{
    summary->first_name = "rd";
    summary->second_name = "wr";
    write_count(summary, "I1  misses:    ", totals[I1MR]);
    write_count(summary, "LLi misses:    ", totals[ILMR]);
    write_rate(summary, "I1  miss rate: ", percent(totals[I1MR], totals[IR]));
    write_rate(summary, "LLi miss rate: ", percent(totals[ILMR], totals[IR]));
    log_line(&summary->log, "", "");
    struct pair data = {totals[DR], totals[DW]}, first = {totals[D1MR], totals[D1MW]},
                last = {totals[DLMR], totals[DLMW]};
    write_pair(summary, "D   refs:      ", data);
    write_pair(summary, "D1  misses:    ", first);
    write_pair(summary, "LLd misses:    ", last);
    write_rates(summary, "D1  miss rate: ", first, data);
    write_rates(summary, "LLd miss rate: ", last, data);
    log_line(&summary->log, "", "");
    data.first += totals[IR];
    first.first += totals[I1MR];
    last.first += totals[ILMR];
    write_pair(summary, "LL refs:       ", first);
    write_pair(summary, "LL misses:     ", last);
    write_rates(summary, "LL miss rate:  ", last, data);
}

static void write_branches(struct summary *summary, const uint64_t *totals)
{
    summary->first_name = "cond";
    summary->second_name = "ind";
    struct pair all = {totals[BC], totals[BI]}, misses = {totals[BCM], totals[BIM]};
    log_line(&summary->log, "", "");
    write_pair(summary, "Branches:      ", all);
    write_pair(summary, "Mispredicts:   ", misses);
    write_rates(summary, "Mispred rate:  ", misses, all);
}

static void write_collected(const struct log *log, const struct valgrind_events *events,
                            const uint64_t *totals)
{
    struct long_text names = {""}, counts = {""};
    for (size_t i = 0; i < events->count; i++) {
        names = text_format("%s %s", names.text, events->names[i]);
        counts = text_format("%s %" PRIu64, counts.text, totals[events->kinds[i]]);
    }
    log_line(log, "Events    :", names.text);
    log_line(log, "Collected :", counts.text);
    log_line(log, "", "");
}

int log_summary(const struct session *session, const struct process *process, tly_error *error)
{
    const struct valgrind_options *options = session->options;
    if (options->verbosity <= 0)
        return 0;
    AUTO(log_close) struct log log = {0};
    TRY(log_open(&log, session, process, OUTPUT_APPENDED, error));
    const uint64_t *totals = process->totals;
    struct summary summary = {log, (int)strlen(text_grouped(totals[IR]).text)};
    log_line(&log, "", "");
    if (options->tool == CLIENTS_OF_CALLGRIND)
        write_collected(&log, &session->events, totals);
    write_count(&summary, "I   refs:      ", totals[IR]);
    if (options->simulates_caches)
        write_caches(&summary, totals);
    if (options->simulates_branches)
        write_branches(&summary, totals);
    return log_finish(&log, error);
}
