/* Catalogs of real CPUs. tests/cli/test_catalogs.py checks their encodings. */
#include "support/test.h"

#include "base/scope.h"
#include "catalog/catalog.h"
#include "catalog/mapfile.h"
#include "metric/formula.h"

static const char *const cpu_ids[] = {
    "GenuineIntel-6-97",  "GenuineIntel-6-1A-5", "GenuineIntel-6-8F",  "GenuineIntel-6-5E",
    "AuthenticAMD-25-11", "AuthenticAMD-26-2-1", "0x00000000411fd072", "0x00000000414fd0c1",
    "0x410fd490",         "0x004e1202",          "0x00800200",
};

struct tally {
    size_t events, metrics;
};

static int count_event(const struct event_definition *event, void *tally)
{
    assert_true(*event->name && *event->pmu && *event->terms && event->scale > 0);
    ((struct tally *)tally)->events++;
    return 0;
}

static int parse_metric(const struct metric_definition *metric, void *tally)
{
    AUTO(array_free) step_list steps = {0};
    AUTO(intern_free) struct intern names = {0};
    if (formula_parse(&steps, metric->formula, NULL, &names, &test_error) < 0)
        fail_msg("%s: %s", metric->name, test_error.message);
    ((struct tally *)tally)->metrics++;
    return 0;
}

TEST(every_event_and_formula_parses)
{
    struct tally tally = {0};
    for (size_t i = 0; i < LENGTH_OF(cpu_ids); i++) {
        AUTO(catalog_free) struct catalog catalog = {test_data("catalogs"), cpu_ids[i]};
        size_t before = tally.events;
        struct event_lookups lookups = catalog_lookups(&catalog);
        assert_ok(lookups.each_definition(lookups.source, NULL, count_event, &tally, &test_error));
        assert_ok(catalog_each_metric(&catalog, parse_metric, &tally, &test_error));
        assert_true(tally.events > before);
    }
    print_message("%zu events, %zu metrics\n", tally.events, tally.metrics);
    assert_true(tally.metrics > 1500);
}

TEST(identifiers_match_as_in_the_mapfiles)
{
    static const struct {
        const char *pattern, *id;
        int result;
    } cases[] = {
        {"GenuineIntel-6-(4E|5E)", "GenuineIntel-6-5E-3", 1},
        {"GenuineIntel-6-(4E|5E)", "genuineintel-6-5e", 1},
        {"GenuineIntel-6-5", "GenuineIntel-6-55-4", 0},
        {"GenuineIntel-6-55-[01234]", "GenuineIntel-6-55-4", 1},
        {"GenuineIntel-6-55-[01234]", "GenuineIntel-6-55-7", 0},
        {"GenuineIntel-6-55-[01234]", "GenuineIntel-6-55", 0},
        {"AuthenticAMD-25-([245][[:xdigit:]]|[[:xdigit:]])", "AuthenticAMD-25-11-1", 0},
        {"0x004e[[:xdigit:]]{4}", "0x004e1202", 1},
        {"0x00000000410fd0c0", "0x00000000413fd0c1", 1},
        {"0x410fd493", "0x00000000410fd492", 0},
        {"0x410fd493", "0x00000000411fd490", 1},
        {"0x410fd490", "0x00000000410fd4f0", 0},
        {"Genuine(", "GenuineIntel-6-55", -EINVAL},
        {"((a{255}){255}){255}", "GenuineIntel-6-55", -EINVAL},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        if (catalog_id_matches(cases[i].pattern, cases[i].id) != cases[i].result)
            fail_msg("%s against %s", cases[i].id, cases[i].pattern);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_event_and_formula_parses),
        cmocka_unit_test(identifiers_match_as_in_the_mapfiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
