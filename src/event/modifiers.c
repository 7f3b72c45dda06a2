#include "event/modifiers.h"

#include "base/engine_call.h"

#include <string.h>

bool modifiers_are_plausible(const char *letters)
{
    return *letters && *letters != ':' && !letters[strspn(letters, "ukhGHIDepPWSbR:")];
}

static bool *flag_of(struct modifiers *modifiers, char letter)
{
    static const char letters[] = "ukhGHIDePS";
    bool *const flags[] = {
        &modifiers->user,        &modifiers->kernel,    &modifiers->hypervisor,
        &modifiers->guest,       &modifiers->host,      &modifiers->not_idle,
        &modifiers->pinned,      &modifiers->exclusive, &modifiers->most_precise,
        &modifiers->reads_group,
    };
    const char *place = strchr(letters, letter);
    return place ? flags[place - letters] : NULL;
}

int modifiers_parse(struct modifiers *modifiers, const char *letters, tly_error *error)
{
    for (const char *letter = letters; *letter; letter++) {
        bool *flag = flag_of(modifiers, *letter);
        if (flag) {
            *flag = true;
        } else if (*letter == 'p') {
            if (++modifiers->precision > 3)
                return FAIL(error, EINVAL, "the highest precision is ppp");
        } else if (*letter != 'W' && *letter != ':') { /* every group is weak, as W asks */
            int code = FAIL(error, EINVAL, "'%s' is not a modifier that this event takes", letters);
            error_hint(error, "it takes u, k, h, G, H, I, D, e, W, S, P and p to ppp");
            return code;
        }
    }
    return 0;
}

void modifiers_apply(const struct modifiers *modifiers, struct event *event)
{
    event->names_modes = modifiers->user || modifiers->kernel || modifiers->hypervisor;
    event->names_guests = modifiers->guest || modifiers->host;
    event->counts_kernel = !event->names_modes || modifiers->kernel;
    /* Of the kernel's work, the exact engine has only simulated cycles. */
    if (event->names_modes && modifiers->kernel &&
        !(event->engine_counts & AMOUNT_BIT(KERNEL_CYCLES)))
        event->engine_counts = 0;
    if (event->names_modes && !modifiers->user)
        event->engine_counts &= AMOUNT_BIT(KERNEL_CYCLES);
    if (!event->counts_kernel)
        event->engine_counts &= ~AMOUNT_BIT(KERNEL_CYCLES);
    event->wants_most_precise = modifiers->most_precise;
    event->reads_group = modifiers->reads_group;
    ARRAY_EACH (part, &event->parts) {
        struct perf_event_attr *attr = &part->attr;
        attr->exclude_user = event->names_modes && !modifiers->user;
        attr->exclude_kernel = !event->counts_kernel;
        attr->exclude_hv = event->names_modes && !modifiers->hypervisor;
        attr->exclude_host |= modifiers->guest && !modifiers->host;
        /* A host gets no precise samples from its guests. */
        attr->exclude_guest |= (modifiers->host || modifiers->precision) && !modifiers->guest;
        attr->exclude_idle |= modifiers->not_idle;
        attr->pinned |= modifiers->pinned;
        attr->exclusive |= modifiers->exclusive;
        if (modifiers->precision)
            attr->precise_ip = modifiers->precision;
    }
}
