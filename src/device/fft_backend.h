/* An FFT library: forward in-place transforms of a fixed number of complex rows. */
#pragma once

#include "device/internal.h"

struct fft_backend {
    const char *name;
    void *(*create_plan)(struct device *device, size_t length, size_t row_count,
                         struct error *error);
    bool (*enqueue_transform)(void *plan, cl_mem rows, struct error *error);
    void (*destroy_plan)(void *plan);
};

extern const struct fft_backend clfft_backend, vkfft_backend;
