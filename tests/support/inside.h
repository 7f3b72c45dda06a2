/* For the tests of a program that measures itself. */
#pragma once

#include <stdbool.h>
#include <tallyho.h>

/* A session of the calling thread, not yet started. Skips the test if perf_event is refused. */
tly_session *test_session(const char *events);
/* The value of the session's event at `index`, which must be TLY_COUNTED. */
uint64_t test_value(tly_session *session, size_t index);
/* Runs `body` in a child of fork, and fails the test unless that returns true. */
void test_in_child(bool (*body)(void *context), void *context);
