#include "h5/library.h"

#include "base/text.h"
#include "h5/driver.h"

#include <errno.h>
#include <hdf5.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

constexpr int REASON_BYTES = 1024;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* Protected by `lock`. The handler is the process's own, saved by the outermost h5_lock. */
static size_t lock_depth;
static H5E_auto2_t saved_handler;
static void *saved_handler_data;

void h5_lock()
{
    pthread_mutex_lock(&lock);
    if (lock_depth++ > 0)
        return;
    H5Eget_auto2(H5E_DEFAULT, &saved_handler, &saved_handler_data);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

void h5_unlock()
{
    if (--lock_depth == 0)
        H5Eset_auto2(H5E_DEFAULT, saved_handler, saved_handler_data);
    pthread_mutex_unlock(&lock);
}

void h5_disable_error_printing()
{
    h5_lock();
    saved_handler = nullptr;
    h5_unlock();
}

static herr_t copy_innermost_reason(unsigned depth, const H5E_error2_t *entry, void *reason)
{
    if (depth == 0)
        text_format(reason, REASON_BYTES, "%s", entry->desc);
    return 0;
}

void h5_set_error(struct error *error, enum status status, const char *format, ...)
{
    char reason[REASON_BYTES] = "HDF5 gave no reason", action[sizeof error->message];
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, copy_innermost_reason, reason);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(action, sizeof action, format, arguments);
    va_end(arguments);
    error_set(error, status, "%s: %s", action, reason);
}

bool h5_check_written(bool call_succeeded, const char *path, struct error *error)
{
    const int driver_errno = h5_driver_take_failure();
    if (call_succeeded && !driver_errno)
        return true;
    if (driver_errno)
        errno = driver_errno;
    /* For a storage error, errno is more specific than HDF5's message. */
    if (driver_errno || errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO ||
        errno == EACCES)
        return fail_errno(error, STATUS_FAILED, "cannot write %s", path);
    return h5_fail(error, STATUS_FAILED, "cannot write %s", path);
}
