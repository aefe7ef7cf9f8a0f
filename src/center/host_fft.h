/* Complex FFTs on the host. Several threads may use one plan at once. */
#pragma once

#include "base/error.h"

#include <complex.h>
#include <stddef.h>

struct host_fft {
    size_t length;
    void *forward, *inverse;
};

/* Chooses a fast length of at least `min_length`. */
bool host_fft_create(struct host_fft *fft, size_t min_length, struct error *error);
void host_fft_destroy(struct host_fft *fft);

/* Out of place, and unscaled. */
void host_fft_forward(const struct host_fft *fft, const float complex *source,
                      float complex *destination);
void host_fft_inverse(const struct host_fft *fft, const float complex *source,
                      float complex *destination);

/* Transforms a real line, padded smoothly to be periodic. `work` has the FFT's length. */
void host_fft_transform_line(const struct host_fft *fft, const float *line, size_t column_count,
                             float complex *work, float complex *destination);
