#include "translator/linux/scheduler/poll_call.h"

#include "base/array.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/scheduler/waits.h"

enum {
    NS_PER_MS = 1000000
};

enum time_unit {
    MILLISECONDS,
    TIMEVAL,
    TIMESPEC
};

static const struct poll_form {
    int number;
    enum poll_kind kind;
    uint8_t timeout, unit; /* the first is an argument's place */
    uint8_t mask;          /* likewise, or 0 */
} poll_forms[] = {
    {SYS_poll, CALL_POLLS, 2, MILLISECONDS},
    {SYS_ppoll, CALL_POLLS, 2, TIMESPEC, 3},
    {SYS_select, CALL_SELECTS, 4, TIMEVAL},
    {SYS_pselect6, CALL_SELECTS, 4, TIMESPEC, 5},
    {SYS_epoll_wait, CALL_EPOLLS, 3, MILLISECONDS},
    {SYS_epoll_pwait, CALL_EPOLLS, 3, MILLISECONDS, 4},
    {CALL_EPOLL_PWAIT2, CALL_EPOLLS, 3, TIMESPEC, 4},
};

static long read_timeout(struct poll_call *call)
{
    long timeout = call->arguments[call->form->timeout];
    uint64_t *deadline = &call->deadline;
    if (call->form->unit == MILLISECONDS) {
        *deadline =
            (int)timeout < 0 ? NO_DEADLINE : program_clock_after((int)timeout * (long)NS_PER_MS);
        return 0;
    }
    if (call->form->unit == TIMESPEC || !timeout)
        return waits_read_deadline(timeout, RELATIVE, deadline);
    struct timeval given;
    TRY(copy_checked(&given, (void *)timeout, sizeof given));
    struct timespec time = {given.tv_sec + given.tv_usec / 1000000, given.tv_usec % 1000000 * 1000};
    return waits_read_deadline((long)&time, RELATIVE, deadline);
}

static const struct poll_form *form_of(long number)
{
    for (size_t i = 0; i < LENGTH_OF(poll_forms); i++)
        if (poll_forms[i].number == number)
            return &poll_forms[i];
    return NULL;
}

bool is_poll_call(long number)
{
    return form_of(number);
}

long poll_call_read(struct poll_call *call, long number, const long arguments[6])
{
    call->form = form_of(number);
    call->number = number;
    call->arguments = arguments;
    call->kind = call->form->kind;
    call->set_size = 0;
    return read_timeout(call);
}

long poll_call_mask(long number, const long arguments[6])
{
    const struct poll_form *form = form_of(number);
    long place = form->mask ? arguments[form->mask] : 0;
    if (place && form->kind == CALL_SELECTS)
        copy_checked(&place, (void *)place, sizeof place);
    return place;
}

/* A timeval and a timespec differ only in the unit of their second word. */
static struct timespec timeout_in(enum time_unit unit, uint64_t length)
{
    struct timespec time = timespec_of(length);
    time.tv_nsec /= unit == TIMEVAL ? 1000 : 1;
    return time;
}

long *poll_call_for(struct poll_call *call, uint64_t length)
{
    const struct poll_form *form = call->form;
    long *arguments =
        memcpy(call->changed_arguments, call->arguments, sizeof call->changed_arguments);
    call->changed_timeout = timeout_in(form->unit, length);
    if (length != NO_DEADLINE)
        arguments[form->timeout] = form->unit == MILLISECONDS
                                       ? (long)((length + NS_PER_MS - 1) / NS_PER_MS)
                                       : (long)&call->changed_timeout;
    return arguments;
}

bool poll_call_keep_sets(struct poll_call *call)
{
    if (call->kind != CALL_SELECTS)
        return true;
    if ((unsigned)call->arguments[0] > MAX_POLLED)
        return false;
    call->set_size = round_up((unsigned)call->arguments[0], 64) / 8;
    memset(call->sets, 0, sizeof call->sets);
    for (int set = 0; set < SELECT_SETS; set++)
        if (call->arguments[1 + set] &&
            copy_checked(call->sets[set], (void *)call->arguments[1 + set], call->set_size))
            return false;
    return true;
}

void poll_call_write_sets(const struct poll_call *call)
{
    for (int set = 0; call->set_size && set < SELECT_SETS; set++)
        if (call->arguments[1 + set])
            copy_checked((void *)call->arguments[1 + set], call->sets[set], call->set_size);
}

void poll_call_tell_time_left(const struct poll_call *call)
{
    const struct poll_form *form = call->form;
    if (form->unit == MILLISECONDS || call->kind == CALL_EPOLLS || call->deadline == NO_DEADLINE)
        return;
    struct timespec left = timeout_in(form->unit, program_clock_until(call->deadline));
    copy_checked((void *)call->arguments[form->timeout], &left, sizeof left);
}
