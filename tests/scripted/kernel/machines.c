#include "scripted/kernel/machines.h"

#include "os/clock.h"
#include "os/perf/access.h"
#include "scripted/kernel/rules.h"

#include <errno.h>
#include <sched.h>

enum {
    NO_PMU = -1,
    ARM_TYPE = 8,
    ANY_THREAD = 1 << 21,
    SLOTS = 0x0400,
    MEM_LOADS = 0x01cd,
    MEM_STORES = 0x02cd,
    MEM_LOADS_AUX = 0x8203
};

static enum machine machine;
static int offline_pmu;

static bool is_intel(void)
{
    return machine <= MACHINE_ALDER_LAKE;
}

static bool is_hybrid(void)
{
    return machine == MACHINE_ALDER_LAKE || machine == MACHINE_BIG_LITTLE;
}

static bool is_armv8(void)
{
    return machine == MACHINE_BIG_LITTLE || machine == MACHINE_NEOVERSE;
}

static int first_core_type(void)
{
    return is_armv8() || machine == MACHINE_APPLE ? ARM_TYPE : PERF_TYPE_RAW;
}

static bool is_portable(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static bool is_generic(const struct perf_event_attr *attr, unsigned config)
{
    return attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == config;
}

static int pmu_of(const struct perf_event_attr *attr)
{
    if (machine == MACHINE_ZEN && attr->precise_ip && attr->type != PERF_TYPE_SOFTWARE)
        return MACHINE_IBS_TYPE;
    if (is_portable(attr))
        return (int)(attr->config >> PERF_PMU_TYPE_SHIFT) ?: first_core_type();
    if (attr->type == PERF_TYPE_RAW)
        return first_core_type();
    return attr->type >= PERF_TYPE_MAX && attr->type != MACHINE_MSR_TYPE ? (int)attr->type : NO_PMU;
}

static bool excludes_any(const struct perf_event_attr *attr)
{
    return attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
           attr->exclude_host || attr->exclude_guest;
}

static bool has_shares(const struct perf_event_attr *attr)
{
    return is_intel() && machine != MACHINE_SKYLAKE && attr->type == PERF_TYPE_RAW;
}

static bool is_share(const struct perf_event_attr *attr)
{
    return has_shares(attr) && (attr->config & ~0x700) == 0x8000;
}

static bool is_slots(const struct perf_event_attr *attr)
{
    return has_shares(attr) && attr->config == SLOTS;
}

/* Golden Cove and Gracemont have the highest precision on counter 0, and for instructions on their
 * fixed counter. */
static bool needs_counter_0(const struct perf_event_attr *attr)
{
    if (machine != MACHINE_SAPPHIRE_RAPIDS && machine != MACHINE_ALDER_LAKE)
        return false;
    return (attr->precise_ip == 3 && !is_generic(attr, PERF_COUNT_HW_INSTRUCTIONS)) ||
           (attr->precise_ip && has_shares(attr) && attr->config == MEM_STORES);
}

static int check_intel(const struct scripted_event *event)
{
    const struct perf_event_attr *attr = &event->attr, *leader = &event->leader->attr;
    if (pmu_of(attr) == offline_pmu) /* there is no CPU to try the event on */
        return -ENOMEM;
    if (has_shares(attr) && attr->config == MEM_LOADS && attr->precise_ip == 3)
        return -EINVAL; /* it can't use counter 0 */
    if (attr->precise_ip && !attr->sample_period)
        return -EINVAL;
    if (attr->precise_ip == 3 && !attr->freq && attr->sample_period < 128)
        return -EINVAL;
    if (is_share(attr) && (!is_slots(leader) || attr->sample_period || leader->sample_period))
        return -EINVAL;
    if (has_shares(attr) && attr->config == MEM_LOADS && attr->sample_type & PERF_SAMPLE_DATA_SRC &&
        leader->config != MEM_LOADS_AUX)
        return -ENODATA;
    if (attr->type == PERF_TYPE_HW_CACHE && pmu_of(attr) == MACHINE_SECOND_CORE_TYPE)
        return -ENOENT; /* as some do */
    bool is_of_core = !is_portable(attr) && attr->config & ANY_THREAD;
    return is_of_core && !rules_allow(PARANOID_FOR_CPUS) ? -EACCES : 0;
}

static int check_ibs(const struct scripted_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (attr->type != MACHINE_IBS_TYPE && attr->precise_ip > 2)
        return -EOPNOTSUPP;
    if (attr->type != MACHINE_IBS_TYPE && !is_generic(attr, PERF_COUNT_HW_CPU_CYCLES))
        return -ENOENT;
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        return -EOPNOTSUPP;
    bool filters_in_software = attr->config2 & 1;
    return !attr->sample_period || (excludes_any(attr) && !filters_in_software) ||
                   (event->tid != -1 && rules_predate(LINUX(6, 2)))
               ? -EINVAL
               : 0;
}

static int check_core(const struct scripted_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    bool names_core_type = is_portable(attr) && attr->config >> PERF_PMU_TYPE_SHIFT;
    if (names_core_type && (!is_hybrid() || rules_predate(is_intel() ? LINUX(5, 13) : LINUX(6, 6))))
        return -ENOENT;
    if (is_hybrid() && event->cpu >= 0 && event->cpu != (pmu_of(attr) != first_core_type()))
        return -ENOENT;
    if (is_intel())
        return check_intel(event);
    /* These cores lack PC_WRITE_RETIRED, the only event that the driver then knew for branches. */
    if (is_armv8() && is_generic(attr, PERF_COUNT_HW_BRANCH_INSTRUCTIONS) &&
        rules_predate(LINUX(6, 2)))
        return -ENOENT;
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK ||
        (machine == MACHINE_APPLE && !attr->exclude_guest) ||
        (machine == MACHINE_POWER && is_generic(attr, PERF_COUNT_HW_REF_CPU_CYCLES)))
        return -EOPNOTSUPP;
    return 0;
}

/* What a group asks of its PMU. */
struct demand {
    int general, cycles, instructions, slots, on_counter_0;
    int pmu;
    bool spans_pmus;
};

static void add_demand(struct demand *demand, const struct perf_event_attr *attr)
{
    int pmu = pmu_of(attr);
    if (pmu == NO_PMU)
        return;
    demand->spans_pmus |= demand->pmu != NO_PMU && demand->pmu != pmu;
    demand->pmu = pmu;
    demand->on_counter_0 += needs_counter_0(attr);
    if (is_intel() && is_generic(attr, PERF_COUNT_HW_CPU_CYCLES))
        demand->cycles++;
    else if (is_intel() && is_generic(attr, PERF_COUNT_HW_INSTRUCTIONS))
        demand->instructions++;
    else if (is_slots(attr))
        demand->slots++;
    else
        demand->general += !is_share(attr);
}

/* `event` need not have joined its group yet. */
static struct demand demand_of(const struct scripted_event *event)
{
    struct demand demand = {.pmu = NO_PMU};
    add_demand(&demand, &event->attr);
    ARRAY_EACH (other, &script.events)
        if (*other != event && (*other)->is_open && (*other)->leader == event->leader)
            add_demand(&demand, &(*other)->attr);
    return demand;
}

/* The driver checks a group against an empty PMU, but the watchdog counts cycles on the real one.
 */
static bool fits(struct demand demand, bool has_watchdog)
{
    if (demand.pmu == MACHINE_UNCORE_TYPE)
        return !demand.spans_pmus && demand.general <= 4;
    int counters = machine == MACHINE_SKYLAKE || machine == MACHINE_POWER ? 4
                   : is_intel() && demand.pmu == PERF_TYPE_RAW            ? 8
                                                                          : 6;
    int cycles = demand.cycles + (has_watchdog && machine <= MACHINE_ZEN);
    int spilled = MAX(cycles - is_intel(), 0) + MAX(demand.instructions - 1, 0);
    return !demand.spans_pmus && demand.slots <= 1 && demand.on_counter_0 <= 1 &&
           demand.general + spilled <= counters;
}

static int open_event(struct scripted_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (attr->type == MACHINE_MSR_TYPE)
        return excludes_any(attr) || attr->sample_period ? -EINVAL : 0;
    if (attr->type == MACHINE_UNCORE_TYPE &&
        (excludes_any(attr) || attr->sample_period || event->tid != -1))
        return -EINVAL;
    if (pmu_of(attr) == NO_PMU)
        return 0;
    int code = pmu_of(attr) == MACHINE_IBS_TYPE ? check_ibs(event) : check_core(event);
    return code ?: fits(demand_of(event), false) ? 0 : -EINVAL;
}

/* A target has run for as long on each CPU. The calling thread's trials see only where it is. */
static int read_event(struct scripted_event *event)
{
    struct demand demand = demand_of(event);
    bool is_trial = event->attr.read_format == PERF_FORMAT_TOTAL_TIME_RUNNING;
    bool is_on_some_cpus = is_hybrid() && !offline_pmu && demand.pmu != NO_PMU;
    bool is_elsewhere =
        is_trial && is_on_some_cpus && sched_getcpu() != (demand.pmu != first_core_type());
    bool runs = fits(demand, true) && !is_elsewhere && demand.pmu != offline_pmu;
    int halvings = (event->cpu >= 0 && event->tid != -1 && !offline_pmu) || is_on_some_cpus;
    event->enabled_ns = NS_PER_SECOND;
    event->running_ns = runs ? NS_PER_SECOND >> halvings : 0;
    event->value = runs ? MACHINE_COUNT >> halvings : 0;
    return 0;
}

static void add_shares(const char *pmu)
{
    script_pmu_file(pmu, "events/slots", "event=0x00,umask=0x4\n");
    script_pmu_file(pmu, "events/topdown-retiring", "event=0x00,umask=0x80\n");
    script_pmu_file(pmu, "events/topdown-bad-spec", "event=0x00,umask=0x81\n");
    script_pmu_file(pmu, "events/topdown-fe-bound", "event=0x00,umask=0x82\n");
    script_pmu_file(pmu, "events/topdown-be-bound", "event=0x00,umask=0x83\n");
    script_pmu_file(pmu, "format/ldlat", "config1:0-15\n");
    script_pmu_file(pmu, "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n");
    script_pmu_file(pmu, "events/mem-loads-aux", "event=0x03,umask=0x82\n");
    script_pmu_file(pmu, "events/mem-stores", "event=0xcd,umask=0x2\n");
}

static void add_arm_core(const char *pmu, int type, const char *cpus)
{
    script_core_pmu(pmu, type, cpus);
    script_pmu_file(pmu, "events/cpu_cycles", "event=0x0011\n");
    script_pmu_file(pmu, "events/inst_retired", "event=0x0008\n");
    script_pmu_file(pmu, "events/br_mis_pred", "event=0x0010\n");
    script_pmu_file(pmu, "events/br_retired", "event=0x0021\n");
    script_pmu_file(pmu, "events/br_mis_pred_retired", "event=0x0022\n");
}

static void add_pmus(void)
{
    if (machine == MACHINE_ALDER_LAKE) {
        script_core_pmu("cpu_core", PERF_TYPE_RAW, "0\n");
        script_core_pmu("cpu_atom", MACHINE_SECOND_CORE_TYPE, "1\n");
        script_pmu_file("cpu_atom", "events/topdown-retiring", "event=0xc2,umask=0x0\n");
        script_pmu_file("cpu_atom", "events/topdown-bad-spec", "event=0x73,umask=0x0\n");
        script_pmu_file("cpu_atom", "format/ldlat", "config1:0-15\n");
        script_pmu_file("cpu_atom", "events/mem-loads", "event=0xd0,umask=0x5,ldlat=3\n");
        script_pmu_file("cpu_atom", "events/mem-stores", "event=0xd0,umask=0x6\n");
        add_shares("cpu_core");
    } else if (machine == MACHINE_BIG_LITTLE) {
        add_arm_core("armv8_cortex_a55", ARM_TYPE, "0\n");
        add_arm_core("armv8_cortex_a76", MACHINE_SECOND_CORE_TYPE, "1\n");
    } else if (machine == MACHINE_NEOVERSE) {
        /* KVM reads the number of slots as 0, and hides the names of the stall_slot events. */
        add_arm_core("armv8_pmuv3_0", ARM_TYPE, "0-1\n");
        script_pmu_file("armv8_pmuv3_0", "caps/slots", "0x00000000\n");
        script_pmu_file("armv8_pmuv3_0", "events/op_retired", "event=0x003a\n");
        script_pmu_file("armv8_pmuv3_0", "events/op_spec", "event=0x003b\n");
    } else if (machine == MACHINE_APPLE) {
        script_core_pmu("apple_firestorm_pmu", ARM_TYPE, "0-1\n");
    } else {
        script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    }
}

void script_machine(enum machine chosen)
{
    machine = chosen;
    offline_pmu = 0;
    script.driver = open_event;
    script.on_read = read_event;
    add_pmus();
    if (machine == MACHINE_SKYLAKE) {
        script_pmu_file("cpu", "format/any", "config:21\n");
        script_pmu_file("uncore_imc", "type", "13\n");
        script_pmu_file("uncore_imc", "cpumask", "0\n");
        script_pmu_file("intel_pt", "type", "14\n");
    }
    if (machine == MACHINE_SAPPHIRE_RAPIDS)
        add_shares("cpu");
    if (machine == MACHINE_ZEN)
        script_pmu_file("ibs_op", "type", "11\n");
    if (machine <= MACHINE_ZEN) {
        script_pmu_file("msr", "type", "12\n");
        script_pmu_file("msr", "format/event", "config:0-63\n");
        script_pmu_file("msr", "events/tsc", "event=0x00\n");
    }
}

/* Intel's driver empties the PMU's list of CPUs. Arm's keeps it. */
void script_core_type_offline(int place)
{
    offline_pmu = place ? MACHINE_SECOND_CORE_TYPE : first_core_type();
    script_file("/sys/devices/system/cpu/online", place ? "0\n" : "1\n");
    if (is_intel())
        script_pmu_file(place ? "cpu_atom" : "cpu_core", "cpus", "\n");
}
