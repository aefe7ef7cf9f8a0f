/* A plan transforms a chunk of rows whose count depends on the length alone. So one plan serves
 * every job of that length, and no batch size can change how a row is computed. */
#include "device/fft_backend.h"

#include "base/memory.h"
#include "device/workspace.h"

#include <stdlib.h>

/* In complex numbers: enough to fill a GPU, or few enough to stay in a CPU's cache. */
constexpr int GPU_CHUNK_ELEMENTS = 1 << 22;
constexpr int CPU_CHUNK_ELEMENTS_PER_CORE = 1 << 15;
constexpr int MIN_LENGTH = 16;

struct fft_plan {
    const struct fft_backend *backend;
    size_t length;
    void *state;
    struct fft_plan *next;
};

struct fft {
    struct buffer *buffer;
    const struct fft_plan *plan;
    size_t chunk_row_count, chunk_count;
    cl_mem chunks[];
};

static const struct fft_backend *get_backend(enum fft_library library)
{
#ifdef HAVE_VKFFT
    return library == FFT_CLFFT ? &clfft_backend : &vkfft_backend;
#else
    return library == FFT_VKFFT ? nullptr : &clfft_backend;
#endif
}

const char *fft_get_library_name(enum fft_library library)
{
    const struct fft_backend *backend = get_backend(library);
    return backend ? backend->name : nullptr;
}

/* Powers of two, and 1.25 and 1.5 times them: both libraries are fast and tested there. */
size_t fft_round_up_length(size_t min_length)
{
    const size_t power = round_up_to_power_of_two(size_max(min_length, MIN_LENGTH));
    if (power > MIN_LENGTH)
        for (size_t eighths = 5; eighths <= 6; eighths++)
            if (power / 8 * eighths >= min_length)
                return power / 8 * eighths;
    return power;
}

static const struct fft_plan *get_plan(struct workspace *workspace, size_t length, size_t row_count)
{
    struct device *device = workspace->device;
    const struct fft_backend *backend = get_backend(workspace->fft_library);
    for (const struct fft_plan *cached_entry = device->plans; cached_entry;
         cached_entry = cached_entry->next)
        if (cached_entry->backend == backend && cached_entry->length == length)
            return cached_entry;

    struct fft_plan *plan = allocate_array(1, sizeof *plan, &workspace->error);
    void *state =
        plan ? backend->create_plan(device, length, row_count, &workspace->error) : nullptr;
    if (!state) {
        free(plan);
        workspace->has_failed = true;
        return nullptr;
    }
    *plan = (struct fft_plan){backend, length, state, device->plans};
    device->plans = plan;
    return plan;
}

void fft_plan_cache_clear(struct device *device)
{
    while (device->plans) {
        struct fft_plan *plan = device->plans;
        device->plans = plan->next;
        plan->backend->destroy_plan(plan->state);
        free(plan);
    }
}

static void release_chunks(void *memory)
{
    const struct fft *fft = memory;
    for (size_t i = 0; i < fft->chunk_count; i++)
        if (fft->chunks[i])
            clReleaseMemObject(fft->chunks[i]);
}

size_t fft_get_chunk_row_count(const struct device_traits *traits, size_t length)
{
    const size_t element_count = traits->is_cpu
                                     ? CPU_CHUNK_ELEMENTS_PER_CORE * traits->compute_unit_count
                                     : GPU_CHUNK_ELEMENTS;
    return round_up_to_power_of_two(size_max(element_count / length, 16));
}

struct fft *fft_create(struct workspace *workspace, size_t length, size_t max_row_count)
{
    const size_t chunk_row_count = fft_get_chunk_row_count(&workspace->traits, length);
    const size_t chunk_count = divide_up(size_max(max_row_count, 1), chunk_row_count);
    const size_t chunk_bytes = chunk_row_count * length * sizeof(cl_float2);
    /* The libraries keep up to two chunks of their own for long transforms. */
    workspace->total_bytes += 2 * chunk_bytes;
    struct buffer *buffer =
        buffer_create(workspace, size_multiply(chunk_count, chunk_bytes), nullptr);
    struct fft *fft = workspace_allocate_resource(
        workspace, sizeof *fft + chunk_count * sizeof(cl_mem), release_chunks);
    if (!fft)
        return nullptr;
    *fft = (struct fft){
        .buffer = buffer, .chunk_row_count = chunk_row_count, .chunk_count = chunk_count};

    for (size_t i = 0; i < chunk_count && workspace_is_live(workspace); i++) {
        const cl_buffer_region region = {i * chunk_bytes, chunk_bytes};
        cl_int code;
        fft->chunks[i] =
            clCreateSubBuffer(buffer->memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
        workspace_record_status(workspace, code, "divide a buffer");
    }
    if (workspace_is_live(workspace))
        fft->plan = get_plan(workspace, length, chunk_row_count);
    return workspace->has_failed ? nullptr : fft;
}

struct buffer *fft_get_buffer(const struct fft *fft)
{
    return fft ? fft->buffer : nullptr;
}

void fft_enqueue(struct fft *fft, size_t row_count)
{
    if (!fft)
        return;
    struct workspace *workspace = fft->buffer->workspace;
    for (size_t i = 0;
         i < divide_up(row_count, fft->chunk_row_count) && workspace_is_live(workspace); i++)
        workspace->has_failed = !fft->plan->backend->enqueue_transform(
            fft->plan->state, fft->chunks[i], &workspace->error);
}
