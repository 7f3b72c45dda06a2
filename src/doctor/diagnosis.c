#include "doctor/diagnosis.h"

#include "base/scope.h"
#include "doctor/checks.h"
#include "event/negotiation.h"
#include "event/refusal.h"

static enum check_status status_of_refusal(tly_status refusal)
{
    return refusal == TLY_UNSUPPORTED ? CHECK_UNSUPPORTED : CHECK_DENIED;
}

/* Whether the calling thread can open the event. If not, the result says why. */
static bool check_event_opens(const char *name, struct check_result *result)
{
    AUTO(event_list_free) struct event_list list = {0};
    if (event_list_parse(&list, name, NULL, &result->words) < 0) {
        result->status = CHECK_UNSUPPORTED;
        return false;
    }
    const struct event *event = list.events.items;
    if (!event->parts.count) {
        SET_RESULT(result, status_of_refusal(event->refusal), "%s", event->reason);
        return false;
    }
    ARRAY_EACH (part, &event->parts) {
        int code = negotiate_trial(part->attr, fallbacks_of(event, part));
        if (code < 0) {
            result->status =
                status_of_refusal(event_explain_refusal(&part->attr, 0, -1, code, &result->words));
            return false;
        }
    }
    return true;
}

static struct check_result run_check(const struct check *check, enum check_kind kind)
{
    struct check_result result = {check->name, kind};
    if (check->event && !check_event_opens(check->event, &result))
        return result;
    SET_RESULT(&result, CHECK_OK, "%s", check->detail ?: "");
    if (check->run)
        check->run(&result);
    return result;
}

int diagnosis_make(struct diagnosis *diagnosis, tly_error *error)
{
    uname(&diagnosis->system);
    diagnosis->processor = processor_of_host();
    diagnosis->access = access_read();
    diagnosis->user = geteuid();
    const struct check *const tables[] = {ability_checks, limit_checks, self_test_checks};
    for (enum check_kind kind = 0; kind < CHECK_KINDS; kind++)
        for (const struct check *check = tables[kind]; check->name; check++)
            if (!ARRAY_PUSH(&diagnosis->results, run_check(check, kind)))
                return FAIL_MEMORY(error);
    ARRAY_EACH (result, &diagnosis->results)
        diagnosis->has_wrong_count |= result->status == CHECK_WRONG;
    return 0;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    array_free(&diagnosis->results);
}
