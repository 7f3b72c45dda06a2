/* perf.data, from a file or a pipe, through to each kind of report. */
#include "fuzz/fuzz.h"

#include "profile/load.h"
#include "render/export/pprof.h"
#include "render/export/script.h"
#include "render/page/html.h"
#include "render/page/svg.h"
#include "render/report/report.h"

#include <fcntl.h>

/* The input's last byte is one of these, or one of the views, plus any of the flags. */
enum {
    AS_FOLDED = VIEW_BRANCHES + 1,
    AS_HTML, /* or with AS_JSON, as SVG */
    AS_PPROF,
    AS_SCRIPT,
    FORMS,
    FROM_PIPE = 16,
    AS_JSON = 32,
    WITH_BASELINE = 64,
    OFF_CPU = 128
};

static void check_stats(const struct profile *profile)
{
    ARRAY_EACH (event, &profile->events) {
        struct weight entries = {0}, hits = {0};
        ARRAY_EACH (entry, &event->entries)
            weight_add(&entries, entry->weight);
        ARRAY_EACH (hit, &event->hits)
            weight_add(&hits, hit->weight);
        REQUIRE(entries.samples == event->total.samples && entries.period == event->total.period);
        /* A file gives the costs of its instructions apart from those of its paths. */
        REQUIRE(event->has_calls ||
                (hits.samples == event->total.samples && hits.period == event->total.period));
    }
}

static void write_view(struct report report, unsigned choice)
{
    if (!fuzz_accepts(report_check(&report, &fuzz_error)))
        return;
    if (choice & AS_JSON && report.view != VIEW_TREE && report.view != VIEW_INVERTED_TREE) {
        AUTO(fuzz_expect_json) struct fuzz_output json;
        report.out = fuzz_output_open(&json);
        REQUIRE(!report_as_json(&report));
    } else {
        AUTO(fuzz_expect_printable) struct fuzz_output text;
        report.out = fuzz_output_open(&text);
        REQUIRE(!report_as_text(&report));
    }
}

static void write_report(const struct profile *profile, unsigned choice)
{
    unsigned form = choice % FORMS;
    bool compares = choice & WITH_BASELINE && (form <= VIEW_TOTALS || form >= AS_FOLDED);
    struct report report = {.profile = profile,
                            .baseline = compares ? profile : NULL,
                            .baseline_name = "itself",
                            .view = form < AS_FOLDED ? form : VIEW_FUNCTIONS,
                            .function = form == VIEW_CALLERS || form == VIEW_CALLEES ? "*" : NULL,
                            .width = choice & OFF_CPU ? 0 : 80};
    if (form < AS_FOLDED) {
        write_view(report, choice);
    } else if (form == AS_HTML && choice & AS_JSON) {
        AUTO_FCLOSE FILE *nowhere = report.out = fopen("/dev/null", "we");
        fuzz_accepts(render_svg(&report, &fuzz_error));
    } else if (form == AS_PPROF) {
        AUTO_FCLOSE FILE *nowhere = fopen("/dev/null", "we");
        REQUIRE(!render_pprof(nowhere, profile, NULL));
    } else {
        AUTO(fuzz_expect_printable) struct fuzz_output text;
        report.out = fuzz_output_open(&text);
        REQUIRE(!(form == AS_HTML ? render_html(&report, NULL) : report_as_folded(&report)));
    }
}

static void read_recording(const char *path, unsigned choice)
{
    unsigned form = choice % FORMS;
    struct profile_options options = {.lines = form == AS_PPROF || form == AS_HTML,
                                      .instructions = form == VIEW_LINES || form == AS_HTML,
                                      .off_cpu = choice & OFF_CPU,
                                      .memory = form == VIEW_MEMORY,
                                      .branches = form == VIEW_BRANCHES,
                                      .timeline_limit = form == AS_HTML ? 8 : 0};
    AUTO(profile_free) struct profile profile = {0};
    if (form == AS_SCRIPT) {
        AUTO(fuzz_expect_printable) struct fuzz_output text;
        struct script_fields fields = {.added = choice & AS_JSON ? ~0U : 0};
        fuzz_accepts(
            render_script(fuzz_output_open(&text), path, fields, &profile, &options, &fuzz_error));
    } else if (fuzz_accepts(profile_load(&profile, path, &options, &fuzz_error)) &&
               fuzz_accepts(profile_choose_events(&profile, NULL, &fuzz_error))) {
        check_stats(&profile);
        write_report(&profile, choice);
    }
}

/* As much of the input as a pipe holds. */
static int pipe_holding(struct cursor input)
{
    int ends[2];
    REQUIRE(!pipe2(ends, O_CLOEXEC | O_NONBLOCK) &&
            write(ends[1], input.at, cursor_left(&input)) >= 0);
    close(ends[1]);
    return ends[0];
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    unsigned choice = fuzz_choice(&input);
    if (choice & FROM_PIPE) {
        AUTO_CLOSE int fd = pipe_holding(input);
        REQUIRE(dup2(fd, STDIN_FILENO) == STDIN_FILENO);
    }
    read_recording(choice & FROM_PIPE ? "-" : fuzz_write_file("scratch/perf.data", input), choice);
    return 0;
}
