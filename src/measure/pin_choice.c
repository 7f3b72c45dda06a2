#include "measure/pin_choice.h"

#include "base/scope.h"

#include <string.h>

static void set_pins(struct pin_choice *choice, uint32_t mask)
{
    choice->pins.mask = mask & PIN_CLOCK ? mask : mask & ~PIN_DATE;
    choice->pins.date = choice->pins.mask & PIN_DATE ? choice->pins.date ?: USUAL_PINNED_DATE : 0;
    choice->pins.cpu_count = mask & PIN_CPUS ? choice->pins.cpu_count ?: USUAL_PINNED_CPUS : 0;
}

static int parse_word(struct pin_choice *choice, char *word, bool turns_on, tly_error *error)
{
    const char *name = strsep(&word, "=");
    int place = text_index_in(PIN_NAMES, '|', name, strlen(name));
    if (place < 0)
        return FAIL(error, EINVAL, "'%s' is not one of %s", name, PIN_NAMES);
    uint32_t mask = 1U << place > PIN_DATE ? PIN_ALL : 1U << place;
    uint64_t count;
    if (mask == PIN_DATE && turns_on) {
        if (word && (!text_to_u64(word, &count) || !count || count > UINT32_MAX))
            return FAIL(error, EINVAL,
                        "'%s' is not a date in seconds since 1970, as from date +%%s", word);
        choice->pins.date = word ? (uint32_t)count : 0;
    } else if (word) {
        if (mask != PIN_CPUS || !turns_on)
            return FAIL(error, EINVAL, "'%s' takes no value here", name);
        if (!text_to_u64(word, &count) || !count || count > MAX_PINNED_CPUS)
            return FAIL(error, EINVAL, "'%s' is not a number of CPUs from 1 to %d", word,
                        MAX_PINNED_CPUS);
        choice->pins.cpu_count = (uint32_t)count;
        choice->has_cpu_count = true;
    }
    /* The date needs the clock, and that can't be pinned while threads run in parallel. */
    if (turns_on)
        mask |=
            (mask & PIN_DATE ? PIN_CLOCK : 0) | (mask & (PIN_DATE | PIN_CLOCK) ? PIN_THREADS : 0);
    else if (mask & PIN_THREADS)
        mask |= PIN_CLOCK;
    choice->named |= mask;
    set_pins(choice, turns_on ? choice->pins.mask | mask : choice->pins.mask & ~mask);
    return 0;
}

int pin_choice_parse(struct pin_choice *choice, const char *list, bool turns_on, tly_error *error)
{
    AUTO_FREE char *copy = strdup(list);
    if (!copy)
        return FAIL_MEMORY(error);
    for (char *rest = copy, *word; (word = strsep(&rest, ","));)
        TRY(parse_word(choice, text_trim(word), turns_on, error));
    return 0;
}

void pin_choice_complete(struct pin_choice *choice, struct pins defaults)
{
    if (!choice->has_cpu_count)
        choice->pins.cpu_count = defaults.cpu_count;
    if (!(choice->named & PIN_DATE))
        choice->pins.date = defaults.date;
    set_pins(choice, choice->pins.mask | (defaults.mask & ~choice->named));
}

void pins_fix_date(struct pins *pins, uint32_t date)
{
    pins->mask |= PIN_DATE;
    pins->date = date;
}

struct long_text pins_text(struct pins pins)
{
    struct long_text list = {""};
    char *end = list.text;
    const char *name = PIN_NAMES;
    for (uint32_t pin = 1; pin <= PIN_DATE; pin *= 2, name = strchr(name, '|') + 1) {
        if (pins.mask & pin)
            end += sprintf(end, "%s%.*s", *list.text ? "," : "", (int)strcspn(name, "|"), name);
        if (pins.mask & pin & (PIN_CPUS | PIN_DATE))
            end += sprintf(end, "=%u", pin == PIN_CPUS ? pins.cpu_count : pins.date);
    }
    return list;
}
