#include "trigger/location.h"

#include "base/text.h"

#include <linux/hw_breakpoint.h>
#include <string.h>

static void take_access(struct watch *watch)
{
    static const struct {
        const char *prefix;
        unsigned access;
    } kinds[] = {
        {"read:", HW_BREAKPOINT_R}, {"write:", HW_BREAKPOINT_W}, {"access:", HW_BREAKPOINT_RW}};
    for (size_t i = 0; i < LENGTH_OF(kinds); i++) {
        size_t length = strlen(kinds[i].prefix);
        /* read::next is a name in a namespace. */
        if (text_starts_with(watch->name, kinds[i].prefix) && watch->name[length] != ':') {
            watch->access = kinds[i].access;
            watch->name += length;
            return;
        }
    }
}

int watch_add(watch_list *watches, enum watch_role role, const char *text, tly_error *error)
{
    struct watch watch = {role, text, HW_BREAKPOINT_X, .status = TLY_COUNTED};
    take_access(&watch);
    if (watch.access != HW_BREAKPOINT_X && role != WATCH_START && role != WATCH_STOP)
        return FAIL(error, EINVAL,
                    "'%s' is no function: a variable goes with --start-at or --stop-at", text);
    if (!*watch.name)
        return FAIL(error, EINVAL, "'%s' names no function, variable or address", text);
    if (text_starts_with(watch.name, "0x") &&
        (!text_to_u64(watch.name, &watch.address) || !watch.address))
        return FAIL(error, EINVAL, "'%s' is not an address", watch.name);
    return ARRAY_PUSH(watches, watch) ? 0 : FAIL_MEMORY(error);
}

void watch_refuse(struct watch *watch, tly_status status, const tly_error *why)
{
    if (watch->status != TLY_COUNTED)
        return;
    watch->status = status;
    snprintf(watch->reason, sizeof watch->reason, "%s%s%s", why->message, *why->hint ? "; " : "",
             why->hint);
}

tly_status watch_status(struct watch *watch, const char *unreadable)
{
    if (watch->status != TLY_COUNTED || watch->was_found)
        return watch->status;
    bool is_code = watch->access == HW_BREAKPOINT_X;
    int length = snprintf(watch->reason, sizeof watch->reason,
                          "no %s '%.200s' was found in the program or its libraries; ",
                          is_code ? "function" : "variable", watch->name);
    char *advice = watch->reason + length;
    size_t room = sizeof watch->reason - length;
    if (watch->names_other_kind)
        snprintf(advice, room, "%s",
                 is_code ? "it is a variable, which --start-at and --stop-at take after read:, "
                           "write: or access:"
                         : "it is a function, so leave out what comes before the colon");
    else if (unreadable)
        snprintf(advice, room, "the names in %s could not be read", unreadable);
    else
        snprintf(advice, room, "it may be misspelt, %s or stripped",
                 is_code ? "inlined" : "thread-local");
    return TLY_NOT_COUNTED;
}
