#include "cli/signals.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

static sigset_t stop_signals;
static atomic_bool is_stop_requested;

static void *monitor_signals(void *unused)
{
    int signal_number;
    bool was_interrupted = false;
    while (sigwait(&stop_signals, &signal_number) == 0 &&
           !(was_interrupted && signal_number == SIGINT)) {
        was_interrupted |= signal_number == SIGINT;
        is_stop_requested = true;
    }
    raise(SIGKILL);
    return unused;
}

/* Handlers would be replaced: PoCL's compiler installs its own. So every thread inherits a mask,
 * and one waits for the signals. */
void signals_start_monitor()
{
    pthread_t thread;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGUSR1);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    /* With SIGXFSZ blocked, a write past `ulimit -f` fails with a message, as on a full disk. */
    sigset_t blocked = stop_signals;
    sigaddset(&blocked, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    if (pthread_create(&thread, nullptr, monitor_signals, nullptr) == 0)
        pthread_detach(thread);
    else
        pthread_sigmask(SIG_UNBLOCK, &stop_signals, nullptr);
}

bool signals_is_stop_requested(void *)
{
    return is_stop_requested;
}
