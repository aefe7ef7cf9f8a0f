/* SIGUSR1, SIGTERM and SIGINT ask the job to stop at the next point from which it can resume. */
#pragma once

/* Call it before any thread starts. A second SIGINT ends the process at once. */
void signals_start_monitor();

/* A context's is_cancelled callback. */
bool signals_is_stop_requested(void *cancel_data);
