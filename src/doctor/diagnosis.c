#include "doctor/diagnosis.h"

#include "base/scope.h"
#include "doctor/checks.h"
#include "event/negotiation.h"
#include "event/refusal.h"

static enum check_status status_of_refusal(tly_status refusal)
{
    return refusal == TLY_UNSUPPORTED ? CHECK_UNSUPPORTED : CHECK_DENIED;
}

static bool check_part_opens(const struct event *event, const struct event_part *part,
                             struct verdict *verdict)
{
    int code = negotiate_trial(part->attr, fallbacks_of(event, part));
    if (code < 0)
        verdict->status =
            status_of_refusal(event_explain_refusal(&part->attr, 0, -1, code, &verdict->words));
    return !code;
}

bool check_event_opens(const char *name, struct verdict *verdict)
{
    AUTO(event_list_free) struct event_list list = {0};
    if (event_list_parse(&list, name, NULL, &verdict->words) < 0) {
        verdict->status = CHECK_UNSUPPORTED;
        return false;
    }
    const struct event *event = list.events.items;
    if (!event->parts.count) {
        VERDICT(verdict, status_of_refusal(event->refusal), "%s", event->reason);
        return false;
    }
    ARRAY_EACH (part, &event->parts)
        if (!check_part_opens(event, part, verdict))
            return false;
    return true;
}

static bool run_checks(struct diagnosis *diagnosis, const struct check *checks, check_results *list)
{
    for (const struct check *check = checks; check->name; check++) {
        struct verdict verdict = {0};
        check->run(&verdict);
        const struct check_result result = {
            .check = check->name,
            .status = verdict.status,
            .detail = intern_format(&diagnosis->texts, "%s", verdict.words.message),
            .fix = intern_format(&diagnosis->texts, "%s", verdict.words.hint),
            .expected = verdict.expected,
            .measured = verdict.measured,
        };
        if (!result.detail || !result.fix || !ARRAY_PUSH(list, result))
            return false;
    }
    return true;
}

int diagnosis_make(struct diagnosis *diagnosis, tly_error *error)
{
    uname(&diagnosis->system);
    diagnosis->processor = processor_of_host();
    diagnosis->access = access_read();
    diagnosis->user = geteuid();
    if (!run_checks(diagnosis, ability_checks, &diagnosis->abilities) ||
        !run_checks(diagnosis, limit_checks, &diagnosis->limits) ||
        !run_checks(diagnosis, self_test_checks, &diagnosis->self_tests))
        return FAIL_MEMORY(error);
    return 0;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    array_free(&diagnosis->abilities);
    array_free(&diagnosis->limits);
    array_free(&diagnosis->self_tests);
    intern_free(&diagnosis->texts);
}

bool diagnosis_has_wrong_count(const struct diagnosis *diagnosis)
{
    ARRAY_EACH (self_test, &diagnosis->self_tests)
        if (self_test->status == CHECK_WRONG)
            return true;
    return false;
}
