/* Assertions shared by the tests of jobs and of command lines. */
#pragma once

#include "job/job.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#undef fail
#include <cmocka.h>

static inline void assert_accepted(bool ok, const struct error *error)
{
    if (!ok)
        fail_msg("rejected: %s", error->message);
}

static inline void assert_rejected(bool ok, const struct error *error, const char *expected_text)
{
    if (ok)
        fail_msg("accepted, instead of an error with \"%s\"", expected_text);
    assert_int_equal(error->status, STATUS_INVALID);
    if (!strstr(error->message, expected_text))
        fail_msg("\"%s\" lacks \"%s\"", error->message, expected_text);
}

static inline void set_key(struct job *job, const char *key, const char *value)
{
    struct error error;
    assert_accepted(job_set(job, key, value, &error), &error);
}
