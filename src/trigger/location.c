#include "trigger/location.h"

#include "base/text.h"

#include <linux/hw_breakpoint.h>
#include <string.h>

static void take_access(struct location *location)
{
    static const struct {
        const char *prefix;
        unsigned access;
    } kinds[] = {
        {"read:", HW_BREAKPOINT_R}, {"write:", HW_BREAKPOINT_W}, {"access:", HW_BREAKPOINT_RW}};
    for (size_t i = 0; i < LENGTH_OF(kinds); i++) {
        size_t length = strlen(kinds[i].prefix);
        /* read::next is a name in a namespace. */
        if (text_starts_with(location->name, kinds[i].prefix) && location->name[length] != ':') {
            location->access = kinds[i].access;
            location->name += length;
            return;
        }
    }
}

int location_add(location_list *locations, enum location_role role, const char *text,
                 tly_error *error)
{
    struct location location = {role, text, HW_BREAKPOINT_X, .status = TLY_COUNTED};
    take_access(&location);
    if (location.access != HW_BREAKPOINT_X && role != LOCATION_START && role != LOCATION_STOP)
        return FAIL(error, EINVAL,
                    "'%s' is no function: a variable goes with --start-at or --stop-at", text);
    if (!*location.name)
        return FAIL(error, EINVAL, "'%s' names no function, variable or address", text);
    if (text_starts_with(location.name, "0x") &&
        (!text_to_u64(location.name, &location.address) || !location.address))
        return FAIL(error, EINVAL, "'%s' is not an address", location.name);
    return ARRAY_PUSH(locations, location) ? 0 : FAIL_MEMORY(error);
}

void location_refuse(struct location *location, tly_status status, const tly_error *why)
{
    if (location->status != TLY_COUNTED)
        return;
    location->status = status;
    snprintf(location->reason, sizeof location->reason, "%s%s%s", why->message,
             *why->hint ? "; " : "", why->hint);
}

tly_status location_status(struct location *location, const char *unreadable)
{
    if (location->status != TLY_COUNTED || location->was_found)
        return location->status;
    bool is_code = location->access == HW_BREAKPOINT_X;
    int length = snprintf(location->reason, sizeof location->reason,
                          "no %s '%.200s' was found in the program or its libraries; ",
                          is_code ? "function" : "variable", location->name);
    char *advice = location->reason + length;
    size_t room = sizeof location->reason - length;
    if (location->names_other_kind)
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
