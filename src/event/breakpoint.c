/* mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS] */
#include "base/text.h"
#include "event/resolver.h"

#include <linux/hw_breakpoint.h>
#include <string.h>

static unsigned access_of(const char *letters)
{
    return (strchr(letters, 'r') ? HW_BREAKPOINT_R : 0) |
           (strchr(letters, 'w') ? HW_BREAKPOINT_W : 0) |
           (strchr(letters, 'x') ? HW_BREAKPOINT_X : 0);
}

int resolve_breakpoint(struct resolver *resolver, char *text)
{
    char *length_text = strsep(&text, ":");
    const char *address_text = strsep(&length_text, "/");
    unsigned access = HW_BREAKPOINT_RW;
    if (text && *text && strspn(text, "rwx") == strcspn(text, ":"))
        access = access_of(strsep(&text, ":"));
    if (access & HW_BREAKPOINT_X && access != HW_BREAKPOINT_X)
        return FAIL(resolver->error, EINVAL,
                    "a breakpoint takes either x for execution, or r and w for data");

    uint64_t address, length = access == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
    if (!text_to_u64(address_text, &address))
        return FAIL(resolver->error, EINVAL, "'%s' is not an address, such as 0x404040",
                    address_text);
    if (length_text && (!text_to_u64(length_text, &length) || !length))
        return FAIL(resolver->error, EINVAL, "'%s' is not a length in bytes", length_text);
    while (!length_text && access != HW_BREAKPOINT_X && address % length)
        length /= 2; /* the watched bytes must be aligned to their number */
    TRY(modifiers_parse(&resolver->modifiers, text ?: "", resolver->error));
    struct perf_event_attr attr = {
        .type = PERF_TYPE_BREAKPOINT, .bp_type = access, .bp_addr = address, .bp_len = length};
    return resolver_add_generic(resolver, &attr);
}
