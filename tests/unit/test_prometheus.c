#include "support/test.h"

#include "base/scope.h"
#include "os/clock.h"
#include "render/counts/prometheus.h"

#include <string.h>

/* The file after an interval that ends at `seconds`. It lasts until the next call. */
static const char *after_interval(struct prometheus *exporter, uint64_t seconds, tly_status status,
                                  uint64_t value)
{
    struct row row = {
        .count = {.event = "cycles", .unit = "", .scale = 1, .status = status, .value = value},
        .time_ns = seconds * NS_PER_SECOND,
        .split = SPLIT_OF(SPLIT_NONE)};
    assert_ok(prometheus_update(exporter, &(row_list){&row, 1}, &test_error));
    static char text[4096];
    AUTO_FCLOSE FILE *file = fopen(exporter->path, "re");
    assert_non_null(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    unlink(exporter->path);
    return text;
}

static void an_interval_with_no_value_is_not_a_rate_of_zero(void **state)
{
    (void)state;
    char folder[] = "/tmp/tallyho-test-XXXXXX", path[64];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/counts.prom", folder);
    AUTO(prometheus_free) struct prometheus exporter = {path};

    const char *text = after_interval(&exporter, 1, TLY_COUNTED, 10);
    assert_non_null(strstr(text, "tallyho_events_total{event=\"cycles\"} 10\n"));
    assert_non_null(strstr(text, "tallyho_unmeasured_seconds_total{event=\"cycles\"} 0\n"));
    text = after_interval(&exporter, 3, TLY_NOT_COUNTED, 0);
    assert_null(strstr(text, "tallyho_events_total{"));
    text = after_interval(&exporter, 4, TLY_ESTIMATED, 5);
    assert_non_null(strstr(text, "tallyho_events_total{event=\"cycles\"} 15\n"));
    assert_non_null(strstr(text, "tallyho_unmeasured_seconds_total{event=\"cycles\"} 2\n"));
    rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_interval_with_no_value_is_not_a_rate_of_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
