#include "support/inside.h"

#include "os/perf/access.h"
#include "support/test.h"

#include <sys/wait.h>
#include <unistd.h>

tly_session *test_session(const char *events)
{
    struct access access = access_read();
    if (!access.has_perf_event || access.is_blocked_by_seccomp ||
        !access_allows(&access, PARANOID_FOR_USER_MODE))
        SKIP("this user may not use perf_event here");
    tly_session *session = tly_open(events, NULL);
    if (tly_session_error(session))
        fail_msg("%s", tly_session_error(session)->message);
    return session;
}

uint64_t test_value(tly_session *session, size_t index)
{
    tly_count counts[index + 1];
    assert_int_equal(tly_read(session, counts, index + 1), 0);
    if (counts[index].status != TLY_COUNTED)
        fail_msg("%s: %s", counts[index].event, counts[index].reason);
    return counts[index].value;
}

void test_in_child(bool (*body)(void *context), void *context)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (!child)
        _exit(!body(context));
    int status;
    assert_int_equal(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
    assert_int_equal(status, 0);
}
