/* The caller's resources, which library code receives instead of using process state. A
 * zeroed context is one rank with one thread, which logs nothing and is never cancelled. */
#pragma once

enum log_level { LOG_LEVEL_PROGRESS, LOG_LEVEL_INFO, LOG_LEVEL_WARNING };

struct context {
    struct comm *comm;
    struct thread_pool *pool;

    /* Called on every rank, from any thread. A progress message supersedes the previous one. */
    void (*log)(void *log_data, enum log_level level, const char *message);
    void *log_data;

    /* Polled from the main thread, at points from which the job can resume. */
    bool (*is_cancelled)(void *cancel_data);
    void *cancel_data;
};

[[gnu::format(printf, 3, 4)]]
void log_message(const struct context *context, enum log_level level, const char *format, ...);

#define log_progress(context, ...) log_message(context, LOG_LEVEL_PROGRESS, __VA_ARGS__)
#define log_info(context, ...) log_message(context, LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(context, ...) log_message(context, LOG_LEVEL_WARNING, __VA_ARGS__)

/* Local: the other ranks may not have been cancelled. */
static inline bool context_is_cancelled(const struct context *context)
{
    return context->is_cancelled && context->is_cancelled(context->cancel_data);
}
