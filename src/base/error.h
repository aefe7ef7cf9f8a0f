/* A function that can fail returns false or nullptr, and stores the cause in its last argument. */
#pragma once

/* The values are the program's exit statuses. */
enum status {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_INVALID = 2, /* invalid usage, job or input */
    STATUS_STOPPED = 75 /* on request; the job can be resumed */
};

struct error {
    enum status status;
    char message[4096];
};

[[gnu::format(printf, 3, 4)]]
void error_set(struct error *error, enum status status, const char *format, ...);

/* Appends ": " and the description of errno. */
[[gnu::format(printf, 3, 4)]]
void error_set_errno(struct error *error, enum status status, const char *format, ...);

/* Prepends "CONTEXT: " to the message. */
[[gnu::format(printf, 2, 3)]]
void error_add_context(struct error *error, const char *format, ...);

/* For `return fail(...)`. Macros, so that static analysis sees the false. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)
#define fail_with_context(...) (error_add_context(__VA_ARGS__), false)
