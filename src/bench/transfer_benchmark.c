#include "bench/transfer_benchmark.h"

#include "base/clock.h"
#include "device/transfer.h"

#include <string.h>

constexpr int TRANSFER_BYTES = 64 << 20;
constexpr int TRANSFER_COUNT = 16;

static bool measure_rate(struct pinned *pinned, struct buffer *buffer, bool is_upload, double *rate,
                         struct error *error)
{
    struct event *completion = nullptr;
    bool ok = true;
    const double start = clock_get_seconds();
    for (size_t i = 0; ok && i < TRANSFER_COUNT; i++)
        ok = is_upload
                 ? transfer_upload(pinned, buffer, TRANSFER_BYTES, nullptr, &completion, error)
                 : transfer_download(buffer, 0, pinned, TRANSFER_BYTES, &completion, error);
    ok = ok && event_wait(completion, error);
    *rate = (double)TRANSFER_COUNT * TRANSFER_BYTES / (clock_get_seconds() - start);
    event_copy(&completion, nullptr);
    return ok;
}

bool transfer_benchmark_run(struct device *device, struct transfer_rates *rates,
                            struct error *error)
{
    struct workspace *workspace = workspace_create(device, FFT_AUTO, error);
    struct pinned *pinned = workspace ? pinned_acquire(device, TRANSFER_BYTES, error) : nullptr;
    bool ok = pinned != nullptr;
    if (ok) {
        struct buffer *buffer = buffer_create(workspace, TRANSFER_BYTES, nullptr);
        memset(pinned_get_memory(pinned), 1, TRANSFER_BYTES);
        workspace_finish(workspace);
        ok = workspace_check(workspace, error) &&
             measure_rate(pinned, buffer, true, &rates->upload, error) &&
             measure_rate(pinned, buffer, false, &rates->download, error);
    }
    workspace_destroy(workspace);
    pinned_release(pinned);
    return ok;
}
