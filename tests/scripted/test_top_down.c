/* The built-in top-down metrics, on each vendor's events. */
#include "scripted/metric_run.h"

#include "base/random.h"

static void add_intel_s_shares(void)
{
    add_alias("slots", "event=0,umask=0x4");
    add_alias("topdown-retiring", "event=0,umask=0x80");
    add_alias("topdown-bad-spec", "event=0,umask=0x81");
    add_alias("topdown-fe-bound", "event=0,umask=0x82");
    add_alias("topdown-be-bound", "event=0,umask=0x83");
}

TEST(top_down_on_intel_shares_one_group)
{
    run.catalog.cpu_id = "GenuineIntel-6-8F";
    add_intel_s_shares();
    assert_ok(try_plan("cpi,topdown"));
    assert_groups("{cycles,instructions,topdown-fe-bound,cpu/event=0xad,umask=0x10/,"
                  "topdown-bad-spec,topdown-be-bound,topdown-retiring}");
    assert_ok(try_plan("retiring:u"));
    assert_groups("{topdown-retiring:u,topdown-fe-bound:u,topdown-bad-spec:u,"
                  "topdown-be-bound:u}");
}

static void add_skylake_s_inputs(void)
{
    add_alias("topdown-total-slots", "event=0x3c");
    add_alias("topdown-total-slots.scale", "4");
    add_alias("topdown-slots-issued", "event=0xe,umask=1");
    add_alias("topdown-slots-retired", "event=0xc2,umask=2");
    add_alias("topdown-fetch-bubbles", "event=0x9c,umask=1");
    add_alias("topdown-recovery-bubbles", "event=0xd,umask=1");
}

TEST(top_down_on_intel_before_ice_lake)
{
    run.catalog.cpu_id = "GenuineIntel-6-5E";
    add_skylake_s_inputs();
    assert_ok(try_plan("topdown"));
    assert_groups("{topdown-fetch-bubbles,topdown-total-slots,topdown-slots-issued,"
                  "topdown-slots-retired,topdown-recovery-bubbles}");
    const struct row *row =
        COMPUTE(counted(40), counted(100), counted(130), counted(120), counted(10));
    ASSERT_VALUES(row, 10, 5, 55, 30);
    assert_true(!row[0].remark && !row[1].remark && !row[3].remark);
    assert_contains(row[2].remark, "waits for data");
}

TEST(top_down_on_a_shared_core_needs_no_count_of_the_other_thread)
{
    run.catalog.cpu_id = "GenuineIntel-6-5E";
    add_skylake_s_inputs();
    add_alias("topdown-total-slots", "event=0x3c,any=1");
    add_alias("topdown-total-slots.scale", "2");
    script_file(DEVICES "cpu/format/any", "config:21");
    script_file("/sys/devices/system/cpu/smt/active", "1");
    assert_ok(try_plan("retiring"));
    assert_int_equal(run.events.events.items[1].parts.items->attr.config, 0x3c);
    ASSERT_VALUES(COMPUTE(counted(120), counted(100), counted(7), counted(7)), 30);
    ASSERT_VALUES(COMPUTE(counted(120), counted(100), counted(0), counted(7)), 60);
}

TEST(top_down_on_zen_knows_each_generation_s_width)
{
    script_file(DEVICES "cpu/format/event", "config:0-7,32-35");
    const char *const ids[] = {"AuthenticAMD-25-11-1", "AuthenticAMD-26-2-1"};
    for (int i = 0; i < 2; i++) {
        run.catalog.cpu_id = ids[i];
        assert_ok(try_plan("topdown"));
        assert_int_equal(run.events.events.items->parts.items->attr.config, 0x1000001a0);
        ASSERT_VALUES(COMPUTE(counted(240), counted(i ? 300 : 400), counted(1320), counted(1200),
                              counted(480), counted(360)),
                      10, 5, 20, 50, 15);
    }
    run.catalog.cpu_id = "AuthenticAMD-25-1-1";
    assert_ok(try_plan("topdown"));
    assert_contains(COMPUTE(counted(1))->count.reason, "no built-in formula");
}

static void add_arm_s_slots(void)
{
    script_file(DEVICES "cpu/caps/slots", "0x00000005");
    add_alias("br_mis_pred", "event=0x10");
    add_alias("op_retired", "event=0x3a");
    add_alias("op_spec", "event=0x3b");
    add_alias("stall_slot_backend", "event=0x3d");
    add_alias("stall_slot_frontend", "event=0x3e");
    add_alias("stall_slot", "event=0x3f");
}

static void add_v1_s_slots(void)
{
    add_arm_s_slots();
    script_file(DEVICES "cpu/caps/slots", "0x00000008");
}

/* Made-up counts that depend only on what is counted, whichever way it is spelt. */
static uint64_t count_of(const struct event *event)
{
    const struct perf_event_attr *attr = &event->parts.items->attr;
    uint64_t config = attr->config, seed = config;
    bool is_cycles =
        attr->type == PERF_TYPE_HARDWARE || config == 0x3c || config == 0x76 || config == 0x11;
    if (config == 0x400 || config >> 12 == 8) /* Intel's slots, and its four shares of them */
        return config == 0x400 ? 1000000 : 100000 * (1 + (config >> 8 & 3));
    return is_cycles ? 1000000 : 1000 + random_below(&seed, 9000);
}

static void compute_shares(const char *names, double shares[4])
{
    assert_ok(try_plan(names));
    tly_count counts[64];
    for (size_t i = 0; i < run.events.events.count; i++)
        counts[i] = counted(count_of(&run.events.events.items[i]));
    const struct row *rows = compute(counts, run.events.events.count);
    for (int i = 0; i < 4; i++)
        shares[i] = status_has_value(rows[i].count.status) ? rows[i].real : NAN;
}

static void add_x86_s_fields(void)
{
    script_file(DEVICES "cpu/format/event", "config:0-7,32-35");
    script_file(DEVICES "cpu/format/edge", "config:18");
    script_file(DEVICES "cpu/format/cmask", "config:24-31");
}

TEST(built_in_top_down_agrees_with_the_vendors_catalogs)
{
    static const struct {
        const char *id;
        void (*add_events)(void);
    } cpus[] = {
        {"GenuineIntel-6-8F", add_intel_s_shares}, {"GenuineIntel-6-CF", add_intel_s_shares},
        {"GenuineIntel-6-6A", add_intel_s_shares}, {"GenuineIntel-6-7E", add_intel_s_shares},
        {"GenuineIntel-6-8C", add_intel_s_shares}, {"GenuineIntel-6-A7", add_intel_s_shares},
        {"AuthenticAMD-25-11", add_x86_s_fields},  {"AuthenticAMD-26-2", add_x86_s_fields},
        {"0x00000000410fd490", add_arm_s_slots},   {"0x00000000410fd493", add_arm_s_slots},
        {"0x00000000410fd4f0", add_arm_s_slots},   {"0x00000000411fd401", add_v1_s_slots},

    };
    const char *plain = "frontend_bound,bad_speculation,backend_bound,retiring";
    const char *intel_s = "tma_frontend_bound,tma_bad_speculation,tma_backend_bound,tma_retiring";
    for (size_t i = 0; i < LENGTH_OF(cpus); i++) {
        set_up(state);
        add_x86_s_fields();
        cpus[i].add_events();
        run.catalog = (struct catalog){test_data("catalogs"), cpus[i].id};
        if (catalog_check(&run.catalog, NULL) < 0) /* the test data has only some models */
            continue;
        double theirs[4], ours[4];
        compute_shares(cpus[i].add_events == add_intel_s_shares ? intel_s : plain, theirs);
        run.catalog.folder = NULL;
        compute_shares(plain, ours);
        for (int share = 0; share < 4; share++)
            if (!(fabs(ours[share] - theirs[share]) < 1e-9))
                fail_msg("%s: share %d is %g, not %g", cpus[i].id, share, ours[share],
                         theirs[share]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_FRESH_MACHINE(top_down_on_intel_shares_one_group),
        ON_FRESH_MACHINE(top_down_on_intel_before_ice_lake),
        ON_FRESH_MACHINE(top_down_on_a_shared_core_needs_no_count_of_the_other_thread),
        ON_FRESH_MACHINE(top_down_on_zen_knows_each_generation_s_width),
        ON_FRESH_MACHINE(built_in_top_down_agrees_with_the_vendors_catalogs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
