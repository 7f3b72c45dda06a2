#include "doctor/diagnosis.h"

#include "base/scope.h"
#include "doctor/checks.h"
#include "event/negotiation.h"
#include "event/refusal.h"

static enum finding_status status_of_refusal(tly_status refusal)
{
    return refusal == TLY_UNSUPPORTED ? FINDING_UNSUPPORTED : FINDING_DENIED;
}

static bool check_part_opens(const struct event *event, const struct event_part *part,
                             struct verdict *verdict)
{
    int code = negotiate_trial(part->attr, latitude_of(event, part));
    if (code < 0)
        verdict->status =
            status_of_refusal(event_explain_refusal(&part->attr, 0, -1, code, &verdict->words));
    return !code;
}

bool check_event_opens(const char *name, struct verdict *verdict)
{
    AUTO(event_list_free) struct event_list list = {0};
    if (event_list_parse(&list, name, NULL, &verdict->words) < 0) {
        verdict->status = FINDING_UNSUPPORTED;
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

static bool run_checks(struct diagnosis *diagnosis, const struct check *checks, finding_list *list)
{
    for (const struct check *check = checks; check->name; check++) {
        struct verdict verdict = {0};
        check->run(&verdict);
        const struct finding finding = {
            .check = check->name,
            .status = verdict.status,
            .detail = intern_format(&diagnosis->texts, "%s", verdict.words.message),
            .fix = intern_format(&diagnosis->texts, "%s", verdict.words.hint),
            .expected = verdict.expected,
            .measured = verdict.measured,
        };
        if (!finding.detail || !finding.fix || !ARRAY_PUSH(list, finding))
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
        !run_checks(diagnosis, proof_checks, &diagnosis->proofs))
        return FAIL_MEMORY(error);
    return 0;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    array_free(&diagnosis->abilities);
    array_free(&diagnosis->limits);
    array_free(&diagnosis->proofs);
    intern_free(&diagnosis->texts);
}

bool diagnosis_has_wrong_count(const struct diagnosis *diagnosis)
{
    ARRAY_EACH (proof, &diagnosis->proofs)
        if (proof->status == FINDING_WRONG)
            return true;
    return false;
}
