#include "model/parameters.h"

#include "base/array.h"
#include "base/text.h"
#include "os/proc/sysfs.h"

#include <math.h>
#include <string.h>

enum unit {
    NUMBER,
    POWER_OF_TWO,
    BYTES,
    CYCLES,
    CYCLES_PAIR /* a struct operation_cost */
};

struct parameter {
    const char *name;
    size_t offset;
    enum unit unit;
    uint32_t least, most; /* these keep the translator's tables and sums within their bounds */
};

enum {
    KIB = 1 << 10,
    MIB = 1 << 20,
    MOST_CYCLES = 10000,
    MOST_KERNEL_CYCLES = 10000000,
};

#define AT(field) offsetof(struct model, field)
#define CLASS_PARAMETER(name, text, unit) {text, AT(costs[CLASS_##name]), CYCLES_PAIR, 0, 500},

static const struct parameter parameters[] = {
    {"line-size", AT(line_size), POWER_OF_TWO, MIN_MODEL_LINE_SIZE, 256},
    {"l1i-size", AT(l1i.size), BYTES, 256, MAX_MODEL_L1_SIZE},
    {"l1i-ways", AT(l1i.ways), NUMBER, 1, MAX_MODEL_WAYS},
    {"l1d-size", AT(caches[LEVEL_L1].size), BYTES, 256, MAX_MODEL_L1_SIZE},
    {"l1d-ways", AT(caches[LEVEL_L1].ways), NUMBER, 1, MAX_MODEL_WAYS},
    {"l2-size", AT(caches[LEVEL_L2].size), BYTES, 0, 64 * MIB},
    {"l2-ways", AT(caches[LEVEL_L2].ways), NUMBER, 1, MAX_MODEL_WAYS},
    {"llc-size", AT(caches[LEVEL_LLC].size), BYTES, 256, 1024 * MIB},
    {"llc-ways", AT(caches[LEVEL_LLC].ways), NUMBER, 1, MAX_MODEL_WAYS},
    {"l1d-load", AT(levels[LEVEL_L1]), CYCLES_PAIR, 0, 500},
    {"l2-load", AT(levels[LEVEL_L2]), CYCLES_PAIR, 0, MOST_CYCLES},
    {"llc-load", AT(levels[LEVEL_LLC]), CYCLES_PAIR, 0, MOST_CYCLES},
    {"memory-load", AT(levels[LEVEL_MEMORY]), CYCLES_PAIR, 0, MOST_CYCLES},
    {"store", AT(store), CYCLES_PAIR, 0, 500},
    {"failed-forwarding", AT(failed_forwarding), CYCLES, 0, 500},
    {"vector-load-latency", AT(vector_load_latency), CYCLES, 0, 500},
    {"outstanding-misses", AT(outstanding_misses), NUMBER, 1, MAX_MODEL_MISSES},
    {"misses-per-set", AT(misses_per_set), NUMBER, 1, MAX_MODEL_MISSES},
    {"prefetch-streams", AT(prefetch_streams), NUMBER, 0, MAX_MODEL_STREAMS},
    {"prefetch-max-stride", AT(prefetch_max_stride), BYTES, 0, MIB},
    {"tlb-entries", AT(tlb_entries), NUMBER, 1, 65536},
    {"tlb-ways", AT(tlb_ways), NUMBER, 1, MAX_MODEL_WAYS},
    {"page-walk", AT(page_walk), CYCLES, 0, MOST_CYCLES},
    {"width", AT(width), NUMBER, 1, 30},
    {"window", AT(window), NUMBER, 1, MAX_MODEL_WINDOW},
    {"taken-branch", AT(taken_branch), CYCLES, 0, 500},
    {"misprediction", AT(misprediction), CYCLES, 0, MOST_CYCLES},
    {"predictor-entries", AT(predictor_entries), POWER_OF_TWO, 64, MAX_MODEL_PREDICTOR_ENTRIES},
    {"return-stack-entries", AT(return_stack_entries), NUMBER, 1, 256},
    OPERATION_CLASSES(CLASS_PARAMETER) /* each with its comma */
    {"string-bytes-per-cycle", AT(string_bytes_per_cycle), NUMBER, 1, 1024},
    {"system-call", AT(system_call), CYCLES, 0, MOST_KERNEL_CYCLES},
    {"file-call", AT(file_call), CYCLES, 0, MOST_KERNEL_CYCLES},
    {"mapping-call", AT(mapping_call), CYCLES, 0, MOST_KERNEL_CYCLES},
    {"thread-call", AT(thread_call), CYCLES, 0, MOST_KERNEL_CYCLES},
    {"process-call", AT(process_call), CYCLES, 0, MOST_KERNEL_CYCLES},
    {"copied-kilobyte", AT(copied_kilobyte), CYCLES, 0, MOST_KERNEL_CYCLES},
    {"first-touch", AT(first_touch), CYCLES, 0, MOST_KERNEL_CYCLES},
};

const struct parameter *parameter_named(const char *name, struct nearest *nearest)
{
    for (size_t i = 0; i < LENGTH_OF(parameters); i++)
        if (!strcmp(parameters[i].name, name))
            return &parameters[i];
    for (size_t i = 0; nearest && i < LENGTH_OF(parameters); i++)
        nearest_offer(nearest, parameters[i].name);
    return NULL;
}

static int value_count(const struct parameter *parameter)
{
    return parameter->unit == CYCLES_PAIR ? 2 : 1;
}

static struct short_text shown(const struct parameter *parameter, uint32_t value)
{
    struct short_text text;
    int shift = parameter->unit != BYTES || value < 4 * KIB || value % KIB ? 0
                : value % MIB                                              ? 10
                                                                           : 20;
    snprintf(text.text, sizeof text.text, "%u%s", value >> shift,
             (const char *[]){"", "K", "M"}[shift / 10]);
    return text;
}

/* Cuts a suffix such as K, MB or KiB off a size, and returns its factor. */
static double take_suffix(char *text)
{
    static const char suffixes[] = "|||b|b|b|k|kb|kib|m|mb|mib|g|gb|gib";
    char *suffix = text + strspn(text, DIGITS ". \t");
    int place = text_index_in(suffixes, '|', suffix, strlen(suffix)) / 3;
    if (place < 1)
        return 1;
    *suffix = '\0';
    return 1 << 10 * (place - 1);
}

static int parse_value(const struct parameter *parameter, const char *text, uint32_t *value,
                       tly_error *error)
{
    char copy[32];
    bool fits = snprintf(copy, sizeof copy, "%s", text) < (int)sizeof copy;
    double factor = parameter->unit == BYTES ? take_suffix(copy) : 1, number;
    if (!fits || !text_to_double(text_trim(copy), &number))
        return FAIL(error, EINVAL, "'%.40s' is not a %s", text,
                    parameter->unit == BYTES ? "size, such as 512 or 32K"
                    : strchr(text, ',')      ? "number; a fraction has a decimal point"
                                             : "number");
    number *= factor;
    if (number < parameter->least || number > parameter->most)
        return FAIL(error, ERANGE, "%s is not between %s and %s", text,
                    shown(parameter, parameter->least).text,
                    shown(parameter, parameter->most).text);
    if (parameter->unit < CYCLES && number != floor(number))
        return FAIL(error, EINVAL, "%s is not a whole number", text);
    *value = (uint32_t)llround(parameter->unit < CYCLES ? number : number * TICKS_PER_CYCLE);
    if (parameter->unit == POWER_OF_TWO && (*value & (*value - 1)))
        return FAIL(error, EINVAL, "%s is not a power of two", text);
    return 0;
}

int parameter_set(struct model *model, const struct parameter *parameter, char *values,
                  tly_error *error)
{
    uint32_t *field = (uint32_t *)((char *)model + parameter->offset);
    if (value_count(parameter) == 1)
        return parse_value(parameter, values, field, error);
    const char *latency = strsep(&values, " \t");
    if (!values || strpbrk(values = text_trim(values), " \t"))
        return FAIL(error, EINVAL, "it takes a latency and an interval, with a space between them");
    return parse_value(parameter, latency, field, error)
               ?: parse_value(parameter, values, field + 1, error);
}

/* With the fewest decimals that give the same ticks. */
static int write_cycles(FILE *out, uint32_t ticks)
{
    double cycles = (double)ticks / TICKS_PER_CYCLE, scale = 1;
    while (llround(round(cycles * scale) / scale * TICKS_PER_CYCLE) != ticks)
        scale *= 10;
    return fprintf(out, " %s", text_real(round(cycles * scale) / scale).text);
}

int parameter_write(FILE *out, const struct model *model, const struct parameter *parameter)
{
    const uint32_t *field = (const uint32_t *)((const char *)model + parameter->offset);
    int width = 0;
    for (int i = 0; i < value_count(parameter); i++)
        width += parameter->unit < CYCLES ? fprintf(out, " %s", shown(parameter, field[i]).text)
                                          : write_cycles(out, field[i]);
    return width;
}

int parameters_check(const struct model *model, const char *culprits[3], tly_error *error)
{
    const struct {
        const char *names[3];
        struct model_cache shape;
        uint32_t line_size;
    } caches[] = {
        {{"l1i-size", "l1i-ways", "line-size"}, model->l1i, model->line_size},
        {{"l1d-size", "l1d-ways", "line-size"}, model->caches[LEVEL_L1], model->line_size},
        {{"l2-size", "l2-ways", "line-size"}, model->caches[LEVEL_L2], model->line_size},
        {{"llc-size", "llc-ways", "line-size"}, model->caches[LEVEL_LLC], model->line_size},
        {{"tlb-entries", "tlb-ways", "tlb-ways"}, {model->tlb_entries, model->tlb_ways}, 1},
    };
    for (size_t i = 0; i < LENGTH_OF(caches); i++) {
        struct model_cache shape = caches[i].shape;
        uint32_t set_size = shape.ways * caches[i].line_size;
        memcpy(culprits, caches[i].names, sizeof caches[i].names);
        if (shape.size % set_size)
            return FAIL(error, EINVAL, "%s is %u, which is no multiple of %s%s, %u", culprits[0],
                        shape.size, culprits[1], caches[i].line_size > 1 ? " times line-size" : "",
                        set_size);
    }
    return 0;
}

#define CACHE_FOLDER CPU_FOLDER "/cpu0/cache/index%d/"

/* More ways than a model may have become more sets. */
static int take_host_cache(struct model *model, int index, const char *name, tly_error *error)
{
    char size[32];
    int64_t ways = 0;
    if (sysfs_read(size, sizeof size, CACHE_FOLDER "size", index) <= 0)
        return FAIL(error, ENOENT, "the kernel does not give the size of this machine's %s", name);
    const struct parameter *parameter = parameter_named(FORMATTED("%s-size", name), NULL);
    TRY(parameter_set(model, parameter, size, error));
    struct model_cache *cache = (struct model_cache *)((char *)model + parameter->offset);
    if (!sysfs_read_number(&ways, CACHE_FOLDER "ways_of_associativity", index) && ways > 0)
        cache->ways = MIN(ways, MAX_MODEL_WAYS);
    cache->size -= cache->size % (cache->ways * model->line_size);
    return 0;
}

int parameters_take_host_caches(struct model *model, tly_error *error)
{
    int64_t level, deepest = 0;
    char type[16];
    for (int index = 0; !sysfs_read_number(&level, CACHE_FOLDER "level", index); index++) {
        bool is_for_code = sysfs_read(type, sizeof type, CACHE_FOLDER "type", index) > 0 &&
                           !strcmp(type, "Instruction");
        const char *name = level > 2 ? "llc" : level == 2 ? "l2" : is_for_code ? "l1i" : "l1d";
        TRY(level > 3 ? 0 : take_host_cache(model, index, name, error));
        deepest = MAX(deepest, level);
    }
    if (deepest < 2)
        return FAIL(error, ENOENT, "the kernel does not describe this machine's caches");
    if (deepest == 2) {
        model->caches[LEVEL_LLC] = model->caches[LEVEL_L2];
        model->levels[LEVEL_LLC] = model->levels[LEVEL_L2];
        model->caches[LEVEL_L2].size = 0;
    }
    return 0;
}
