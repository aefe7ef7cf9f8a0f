#include "cli/console.h"

#include "base/clock.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

constexpr double TERMINAL_PROGRESS_SECONDS = 0.2;
constexpr double FILE_PROGRESS_SECONDS = 60;

static bool is_muted;
static atomic_bool is_progress_visible;

void console_mute()
{
    is_muted = true;
}

static void print_line(const char *prefix, const char *message, const char *terminator)
{
    const bool erase = atomic_exchange(&is_progress_visible, false);
    if (!is_muted)
        fprintf(stderr, "%s%s%s%s", erase ? ERASE_LINE : "", prefix, message, terminator);
}

static void print_progress(const char *message)
{
    static double last_print_time;
    const bool is_terminal = isatty(STDERR_FILENO);
    const double now = clock_get_seconds();
    if (last_print_time == 0)
        last_print_time = now;
    if (now - last_print_time < (is_terminal ? TERMINAL_PROGRESS_SECONDS : FILE_PROGRESS_SECONDS))
        return;
    last_print_time = now;
    print_line("", message, is_terminal ? "" : "\n");
    is_progress_visible = is_terminal;
}

void console_log(void *, enum log_level level, const char *message)
{
    if (level == LOG_LEVEL_PROGRESS)
        print_progress(message);
    else
        print_line(level == LOG_LEVEL_WARNING ? "tomolith: warning: " : "", message, "\n");
}

void console_print_error(const struct error *error)
{
    print_line("tomolith: ", error->message, "\n");
}
