#pragma once

/* Monotonic, from an arbitrary origin. */
double clock_get_seconds();

/* A signal may end the sleep early. */
void clock_sleep(double seconds);

/* For polling without busy waiting: sleeps a twentieth of the time since `start_time`, but at most
 * `max_seconds`, so that short waits stay short. */
void clock_sleep_backoff(double start_time, double max_seconds);
