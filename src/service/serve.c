#include "service/serve.h"

#include "base/clock.h"
#include "comm/comm.h"
#include "driver/reconstruct.h"
#include "service/result.h"
#include "service/spool.h"

#include <stdlib.h>

constexpr double POLL_SECONDS = 0.02;

/* How long rank 0 polls before it checks whether another rank was signalled. */
constexpr double CANCEL_CHECK_SECONDS = 2;

struct service {
    const struct context *context;
    const struct job_device *defaults;
    struct spool *spool; /* on rank 0 only */
    struct driver *driver;
    struct job job;
};

static void apply_defaults(struct job_device *device, const struct job_device *defaults)
{
    if (device->type == DEVICE_AUTO)
        device->type = defaults->type;
    if (device->select.count == 0)
        device->select = defaults->select;
    if (device->fft == FFT_AUTO)
        device->fft = defaults->fft;
    if (device->kernel == KERNEL_AUTO)
        device->kernel = defaults->kernel;
    if (device->batch.state != SETTING_GIVEN)
        device->batch = defaults->batch;
    if (device->host_memory.state != SETTING_GIVEN)
        device->host_memory = defaults->host_memory;
}

static bool finish_job(const struct service *service, const struct job_result *result,
                       const struct error *failure, struct error *error)
{
    const char *name = spool_get_job_name(service->spool);
    if (result)
        log_info(service->context, "Job %s is done", name);
    else
        log_info(service->context, "Job %s failed: %s", name, failure->message);
    char *json =
        result_to_json(name, comm_get_size(service->context->comm), result, failure, error);
    const bool ok = json && spool_finish_job(service->spool, result != nullptr, json, error);
    free(json);
    return ok;
}

/* On rank 0. Returns with a current job, or without one after CANCEL_CHECK_SECONDS or a signal. */
static bool wait_for_job(struct service *service, struct error *error)
{
    const double deadline = clock_get_seconds() + CANCEL_CHECK_SECONDS;
    while (!context_is_cancelled(service->context) && clock_get_seconds() < deadline) {
        struct error load_error;
        if (!spool_acquire_job(service->spool, error))
            return false;
        if (!spool_get_job_name(service->spool))
            clock_sleep(POLL_SECONDS);
        else if (spool_load_job(service->spool, &service->job, &load_error))
            break;
        else if (!finish_job(service, nullptr, &load_error, error))
            return false;
    }
    return true;
}

static bool stop_service(struct service *service, struct error *error)
{
    if (!comm_sync_error(service->context->comm,
                         !service->spool || spool_suspend_job(service->spool, error), error))
        return false;
    return fail(error, STATUS_STOPPED,
                "the service stopped on request; after a restart it resumes the remaining jobs");
}

/* A failure may have left the device unusable, which must not fail the jobs that follow. */
static bool recreate_driver(struct service *service, struct error *error)
{
    driver_destroy(service->driver);
    service->driver = driver_create(service->context, true, error);
    return service->driver != nullptr;
}

static bool run_job(struct service *service, struct error *error)
{
    if (service->spool)
        log_info(service->context, "Job %s", spool_get_job_name(service->spool));
    comm_broadcast(service->context->comm, &service->job, sizeof service->job);
    apply_defaults(&service->job.device, service->defaults);

    struct job_result result;
    struct error failure;
    const bool has_succeeded =
        job_check(&service->job, &failure) &&
        driver_reconstruct(service->driver, &service->job, &result, &failure);
    if (!has_succeeded && failure.status == STATUS_STOPPED)
        return stop_service(service, error);
    bool ok = !service->spool || finish_job(service, has_succeeded ? &result : nullptr,
                                            has_succeeded ? nullptr : &failure, error);
    if (ok && !has_succeeded && failure.status == STATUS_FAILED)
        ok = recreate_driver(service, error);
    return comm_sync_error(service->context->comm, ok, error);
}

static bool run_iteration(struct service *service, struct error *error)
{
    if (!comm_sync_error(service->context->comm, !service->spool || wait_for_job(service, error),
                         error))
        return false;
    if (comm_allreduce_any(service->context->comm, context_is_cancelled(service->context)))
        return stop_service(service, error);
    return !comm_allreduce_any(service->context->comm,
                               service->spool && spool_get_job_name(service->spool)) ||
           run_job(service, error);
}

bool service_run(const struct context *context, const char *spool_path, const struct job *defaults,
                 struct error *error)
{
    struct service service = {.context = context, .defaults = &defaults->device};
    bool ok = true;
    if (comm_is_root(context->comm)) {
        service.spool = spool_open(context, spool_path, error);
        ok = service.spool != nullptr;
    }
    ok = comm_sync_error(context->comm, ok && recreate_driver(&service, error), error);
    if (ok) {
        driver_warm_up(service.driver, defaults);
        log_info(context, "Serving %s", spool_path);
    }
    while (ok)
        ok = run_iteration(&service, error);
    driver_destroy(service.driver);
    spool_close(service.spool);
    return false;
}
