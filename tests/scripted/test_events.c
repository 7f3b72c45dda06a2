/* Names to attributes, on scripted machines and on the sysfs trees of real ones. */
#include "base/engine_call.h"
#include "support/test.h"

#include "base/random.h"
#include "base/scope.h"
#include "event/event.h"
#include "scripted/kernel/script.h"

#include <inttypes.h>
#include <string.h>

#define DEVICES "/sys/bus/event_source/devices/"
#define TRACEPOINTS "/sys/kernel/tracing/events/"

static void write_flags(FILE *out, const struct perf_event_attr *attr)
{
    const struct {
        bool is_set;
        const char *word;
    } flags[] = {
        {attr->exclude_user, "-u"}, {attr->exclude_kernel, "-k"}, {attr->exclude_hv, "-h"},
        {attr->exclude_host, "-H"}, {attr->exclude_guest, "-G"},  {attr->exclude_idle, "-idle"},
        {attr->pinned, "pinned"},   {attr->exclusive, "alone"},   {attr->freq, "hz"},
    };
    for (size_t i = 0; i < LENGTH_OF(flags); i++)
        if (flags[i].is_set)
            fprintf(out, " %s", flags[i].word);
    if (attr->precise_ip)
        fprintf(out, " p%d", attr->precise_ip);
    if (attr->bp_type)
        fprintf(out, " bp%d", attr->bp_type);
    if (attr->sample_period)
        fprintf(out, " every %" PRIu64, (uint64_t)attr->sample_period);
}

/* As TYPE:CONFIG[,CONFIG1,CONFIG2] FLAGS, with " + " between parts. */
static void write_event(FILE *out, const struct event *event)
{
    if (event->group)
        fprintf(out, "{%d} ", event->group);
    if (event->reason)
        fputs(tly_status_name(event->refusal), out);
    if (event->function)
        fprintf(out, "calls of %s%s", event->function, event->counts_kernel ? "" : " -k");
    ARRAY_EACH (part, &event->parts) {
        const struct perf_event_attr *attr = &part->attr;
        fprintf(out, "%s%u:%" PRIx64, part == event->parts.items ? "" : " + ", attr->type,
                (uint64_t)attr->config);
        if (attr->config1)
            fprintf(out, ",%" PRIx64 ",%" PRIx64, (uint64_t)attr->config1, (uint64_t)attr->config2);
        write_flags(out, attr);
    }
}

struct encoding {
    const char *text, *expected;
};

static void check_encodings(const struct encoding *encodings)
{
    for (; encodings->text; encodings++) {
        AUTO(event_list_free) struct event_list list = {0};
        assert_ok(event_list_parse(&list, encodings->text, NULL, &test_error));
        char actual[512] = "";
        FILE *out = fmemopen(actual, sizeof actual, "w");
        ARRAY_EACH (event, &list.events) {
            fputs(event == list.events.items ? "" : "; ", out);
            write_event(out, event);
        }
        fclose(out);
        if (strcmp(actual, encodings->expected) != 0)
            fail_msg("%s is '%s', not '%s'", encodings->text, actual, encodings->expected);
    }
}

/* The expected text is part of the message or of the hint. */
static void check_errors(const struct encoding *errors)
{
    for (; errors->text; errors++) {
        AUTO(event_list_free) struct event_list list = {0};
        tly_error error = {0};
        assert_true(event_list_parse(&list, errors->text, NULL, &error) < 0);
        assert_int_equal(list.events.count, 0);
        if (!strstr(error.hint, errors->expected))
            assert_contains(error.message, errors->expected);
    }
}

#define ENCODINGS(...) check_encodings((const struct encoding[]){__VA_ARGS__, {0}})
#define ERRORS(...) check_errors((const struct encoding[]){__VA_ARGS__, {0}})

TEST(portable_names_need_no_pmu)
{
    ENCODINGS({"cycles,CPU-Cycles,PAPI_TOT_CYC", "0:0; 0:0; 0:0"},
              {"instructions,papi_tot_ins", "0:1; 0:1"},
              {"branches,branch-instructions,branch-misses", "0:4; 0:4; 0:5"},
              {"cache-references,cache-misses,ref-cycles", "0:2; 0:3; 0:9"},
              {"cpu-clock,task-clock,faults,cs,migrations", "1:0; 1:1; 1:2; 1:3; 1:4"},
              {"L1-dcache-loads,l1d-load-miss,PAPI_L1_LDM", "3:0; 3:10000; 3:10000"},
              {"LLC-store-misses,dTLB-prefetches,iTLB-misses", "3:10102; 3:203; 3:10004"},
              {"branch-load-misses,node-stores", "3:10005; 3:106"},
              {"r5100c0,r0xC0:u", "4:5100c0; 4:c0 -k -h"},
              {" cycles ,\r\n\tinstructions\r\n", "0:0; 0:1"},
              {"cpu-clock/period=1000/,cycles/freq=99/u", "1:0 every 1000; 0:0 -k -h hz every 99"});
}

TEST(modifiers_and_groups_combine_as_in_perf)
{
    ENCODINGS({"cycles:u,cycles:k,cycles:uk", "0:0 -k -h; 0:0 -u -h; 0:0 -h"},
              {"cycles:u:k,cycles:G,cycles:HI", "0:0 -h; 0:0 -H; 0:0 -G -idle"},
              {"cycles:ppu,cycles:De", "0:0 -k -h -G p2; 0:0 pinned alone"},
              {"{cycles,faults:k}:u,cs", "{1} 0:0 -k -h; {1} 1:2 -h; 1:3"},
              {"{cycles, cs}:D, {cs}", "{1} 0:0 pinned; {1} 1:3; {2} 1:3"});
}

TEST(breakpoints_and_calls)
{
    ENCODINGS({"mem:0x404040:w", "5:0,404040,4 bp2"},
              {"mem:0x404040/8:rw:u,mem:4096", "5:0,404040,8 -k -h bp3; 5:0,1000,4 bp3"},
              {"mem:0x401001:x,mem:0x404041:w", "5:0,401001,8 bp4; 5:0,404041,1 bp2"},
              {"calls:malloc,calls:fib:u", "calls of malloc; calls of fib -k"},
              {"calls:ns::k,calls:ns::f:u", "calls of ns::k; calls of ns::f -k"},
              {"calls:map<a, b>::at(int, char),cs", "calls of map<a, b>::at(int, char); 1:3"},
              {"calls:operator<,cs", "calls of operator<; 1:3"});
}

TEST(events_without_parts_say_what_they_mean)
{
    AUTO(event_list_free) struct event_list list = {0};
    assert_ok(event_list_parse(&list, "calls:u,PAPI_LD_INS,syscalls,duration_time,max-rss", NULL,
                               &test_error));
    const enum event_meaning meanings[] = {[3] = EVENT_ELAPSED_TIME, EVENT_PEAK_MEMORY};
    const uint64_t counts[] = {COUNT_BIT(CALLS), COUNT_BIT(LOADS), COUNT_BIT(SYSTEM_CALLS), 0, 0};
    for (size_t i = 0; i < LENGTH_OF(meanings); i++) {
        assert_int_equal(list.events.items[i].meaning, meanings[i]);
        assert_int_equal(list.events.items[i].engine_counts, counts[i]);
        assert_int_equal(list.events.items[i].parts.count, 0);
    }
    assert_false(list.events.items[0].counts_kernel);
    assert_string_equal(list.events.items[3].unit, "ns");
}

TEST(tracepoints_come_from_tracefs)
{
    script_file(TRACEPOINTS "enable", "0");
    ENCODINGS({"sched:sched_switch", "unsupported"});
    script_file(TRACEPOINTS "header_page", "field");
    script_file(TRACEPOINTS "sched/sched_switch/id", "314\n");
    script_file(TRACEPOINTS "sched/sched_waking/id", "315\n");
    script_file(TRACEPOINTS "syscalls/sys_enter_write/id", "16\n");
    ENCODINGS({"sched:sched_switch,syscalls:sys_enter_write:u", "2:13a; 2:10 -k -h"},
              {"{sched:*}", "{1} 2:13a; {1} 2:13b"}, {"s*:*write:k", "2:10 -u -h"});
    ERRORS({"sched:sched_swich", "did you mean sched:sched_switch"},
           {"SCHED:sched_switch", "no event is named"}, {"sched:x*", "no event is named"});
}

TEST(an_ivy_bridge_s_formats_and_aliases)
{
    script.root = test_data("sysfs/ivb");
    ENCODINGS({"cpu/event=0xc0,umask=0/u", "4:c0 -k -h"},
              {"cpu/event=0x0e, umask=1, inv, cmask=1/,cs", "4:180010e; 1:3"},
              {"cpu/stalled-cycles-frontend/", "4:180010e"},
              {"cpu/instructions,cmask=2/,cpu/r1a8/", "4:20000c0; 4:1a8"},
              {"MEM-LOADS:p,cpu/mem-loads,ldlat=30/", "4:1cd,3,0 -G p1; 4:1cd,1e,0"},
              {"cpu/config=0x1b7,config1=0x10001/", "4:1b7,10001,0"},
              {"cpu/L1-dcache-load-misses/", "3:10000"},
              {"uncore_cbox/clockticks/,clockticks", "6:ff + 7:ff; 6:ff + 7:ff"},
              {"cbox_1/event=0x34/,power/energy-pkg/", "7:34; unsupported"});
    ERRORS({"cpu/event=0x100/", "does not fit in the field's 8 bits"},
           {"cpu/evnt=1/", "has no term 'evnt'"}, {"cpu/event=zero/", "needs a number"},
           {"cpu/mem-lods/", "did you mean cpu/mem-loads/"}, {"cpu/event=1", "closing '/'"},
           {"cpuu/event=1/", "no event is named"},
           {"cpu/L1-dcache-loads,cmask=1/", "portable event has no field"});
}

TEST(a_two_socket_server_s_uncore_events)
{
    script.root = test_data("sysfs/snb_ep");
    ENCODINGS({"cpu/event=0x3c/", "4:3c"}, {"uncore_qpi_0/event=0x138/", "21:200038"},
              {"uncore_cbox_0/event=0x35,filter_opc=0x182/", "7:35,c1000000,0"});
    ERRORS({"clockticks", "name the PMU"});
    AUTO(event_list_free) struct event_list list = {0};
    assert_ok(event_list_parse(&list, "cas_count_read", NULL, &test_error));
    assert_int_equal(list.events.items->parts.count, 4);
    ARRAY_EACH (part, &list.events.items->parts) {
        assert_int_equal(part->attr.config, 0x304);
        assert_true(part->is_uncore && cpus_count(part->cpus) == 2 && cpus_has(part->cpus, 8));
    }
}

TEST(an_alias_brings_its_scale_unit_and_open_terms)
{
    script_file(DEVICES "power/type", "23\n");
    script_file(DEVICES "power/cpumask", "0\n");
    script_file(DEVICES "power/format/event", "config:0-7\n");
    script_file(DEVICES "power/format/chip", "config:16-23\n");
    script_file(DEVICES "power/events/per-chip", "event=1,chip=?\n");
    script_file(DEVICES "power/events/energy-pkg", "event=0x02\n");
    script_file(DEVICES "power/events/energy-pkg.unit", "Joules\n");
    script_file(DEVICES "power/events/energy-pkg.scale", "2.3283064365386962890625e-10\n");
    AUTO(event_list_free) struct event_list list = {0};
    assert_ok(event_list_parse(&list, "power/energy-pkg,name=heat/", NULL, &test_error));
    assert_string_equal(list.events.items->name, "heat");
    assert_string_equal(list.events.items->unit, "Joules");
    assert_true(list.events.items->scale == 0x1p-32);
    ENCODINGS({"power/per-chip,chip=3/", "23:30001"});
    ERRORS({"power/per-chip/", "chip=0"}, {"power/energy-pkg.unit/", "has no event"});
}

TEST(a_hybrid_cpu_has_a_part_for_each_core_type)
{
    script_core_pmu("cpu_core", 4, "0\n");
    script_core_pmu("cpu_atom", 10, "1\n");
    script_file(DEVICES "cpu_core/events/slots", "event=0,umask=4\n");
    ENCODINGS({"instructions", "0:a00000001 + 0:400000001"},
              {"LLC-loads", "3:a00000002 + 3:400000002"},
              {"rc0,cpu/event=0xc0/", "10:c0 + 4:c0; 10:c0 + 4:c0"},
              {"cpu_atom/cycles/,cpu_core/event=0xc0/", "0:a00000000; 4:c0"},
              {"slots,cpu/slots/,faults", "4:400; 4:400; 1:2"},
              {"PERF_COUNT_HW_INSTRUCTIONS", "0:a00000001 + 0:400000001"});
}

TEST(libpfm4_s_names_take_its_modifiers)
{
    ENCODINGS({"PERF_COUNT_HW_CPU_CYCLES", "0:0"},
              {"perf::perf_count_sw_page_faults:u=1", "1:2 -k -h"},
              {"{PERF_COUNT_SW_PAGE_FAULTS}:k", "{1} 1:2 -u -h"});
    ERRORS({"cycles:i", "'i' is not a modifier"}, {"cycles:u=1", "not a modifier"},
           {"PERF_COUNT_HW_CPU_CYCLES:nonsense", "libpfm4 says"});
}

TEST(bad_text_gets_its_position_and_the_nearest_names)
{
    ERRORS({"instructions,cylces", "column 14"}, {"instructions,cylces:u", "did you mean cycles"},
           {"L1-dcache-lods", "did you mean L1-dcache-loads"}, {"iTLB-stores", "no event"},
           {"cycles:U", "not a modifier"}, {"cycles:pppp", "highest precision"},
           {"", "name is missing"}, {"cycles,,cs", "column 8"}, {"cycles,", "name is missing"},
           {"{cycles,cs", "lacks its '}'"}, {"{cycles,{cs}}", "another group"},
           {"cycles}", "a comma must come"}, {"{cs}u", "a comma must come"}, {"{}", "missing"},
           {"{cs}:z", "not a modifier"}, {"calls:", "needs a function"},
           {"mem:main", "not an address"}, {"mem:0x10:wx", "either x"},
           {"r12345678901234567", "no event"});
    static char huge[1 << 16] = "calls:";
    memset(huge + strlen(huge), '(', sizeof huge / 2);
    ERRORS({huge, "must be under 4096 bytes"});
}

TEST(any_text_gives_events_or_a_clean_failure)
{
    static const char *const pieces[] = {"cs", "cpu", "{", "}", ",",      ":",    "/",    "u", "=",
                                         "1",  " ",   "(", "<", "calls:", "mem:", "name", "r"};
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        char text[128] = "", *end = text;
        for (uint64_t left = random_below(&seed, 9); left; left--)
            end = stpcpy(end, pieces[random_below(&seed, LENGTH_OF(pieces))]);
        AUTO(event_list_free) struct event_list list = {0};
        int code = event_list_parse(&list, text, NULL, NULL);
        assert_int_equal(code == 0, list.events.count > 0);
    }
}

int main(void)
{
#define ON_FRESH_MACHINE(test) cmocka_unit_test_setup(test, script_reset)
    const struct CMUnitTest tests[] = {
        ON_FRESH_MACHINE(portable_names_need_no_pmu),
        ON_FRESH_MACHINE(modifiers_and_groups_combine_as_in_perf),
        ON_FRESH_MACHINE(breakpoints_and_calls),
        ON_FRESH_MACHINE(events_without_parts_say_what_they_mean),
        ON_FRESH_MACHINE(tracepoints_come_from_tracefs),
        ON_FRESH_MACHINE(an_ivy_bridge_s_formats_and_aliases),
        ON_FRESH_MACHINE(a_two_socket_server_s_uncore_events),
        ON_FRESH_MACHINE(an_alias_brings_its_scale_unit_and_open_terms),
        ON_FRESH_MACHINE(a_hybrid_cpu_has_a_part_for_each_core_type),
        ON_FRESH_MACHINE(libpfm4_s_names_take_its_modifiers),
        ON_FRESH_MACHINE(bad_text_gets_its_position_and_the_nearest_names),
        ON_FRESH_MACHINE(any_text_gives_events_or_a_clean_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
