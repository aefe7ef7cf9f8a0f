#include "base/clock.h"

#include <math.h>
#include <time.h>

double clock_get_seconds()
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void clock_sleep(double seconds)
{
    const struct timespec duration = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    nanosleep(&duration, nullptr);
}

void clock_sleep_backoff(double start_time, double max_seconds)
{
    const double elapsed_seconds = clock_get_seconds() - start_time, spin_seconds = 1e-4;
    if (elapsed_seconds > spin_seconds)
        clock_sleep(fmin(elapsed_seconds / 20, max_seconds));
}
