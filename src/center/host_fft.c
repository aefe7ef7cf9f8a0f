#include "center/host_fft.h"

#include <kiss_fft.h>
#include <math.h>

bool host_fft_create(struct host_fft *fft, size_t min_length, struct error *error)
{
    const int length = kiss_fftr_next_fast_size_real((int)min_length);
    *fft = (struct host_fft){.length = (size_t)length,
                             .forward = kiss_fft_alloc(length, 0, nullptr, nullptr),
                             .inverse = kiss_fft_alloc(length, 1, nullptr, nullptr)};
    return (fft->forward && fft->inverse) ||
           fail(error, STATUS_FAILED, "out of memory for an FFT of length %d", length);
}

void host_fft_destroy(struct host_fft *fft)
{
    kiss_fft_free(fft->forward);
    kiss_fft_free(fft->inverse);
    *fft = (struct host_fft){};
}

void host_fft_forward(const struct host_fft *fft, const float complex *source,
                      float complex *destination)
{
    kiss_fft(fft->forward, (const kiss_fft_cpx *)source, (kiss_fft_cpx *)destination);
}

void host_fft_inverse(const struct host_fft *fft, const float complex *source,
                      float complex *destination)
{
    kiss_fft(fft->inverse, (const kiss_fft_cpx *)source, (kiss_fft_cpx *)destination);
}

void host_fft_transform_line(const struct host_fft *fft, const float *line, size_t column_count,
                             float complex *work, float complex *destination)
{
    const size_t padding = fft->length - column_count;
    const float last = line[column_count - 1], difference = line[0] - last;
    for (size_t i = 0; i < column_count; i++)
        work[i] = line[i];
    for (size_t i = 0; i < padding; i++) {
        const float x = (float)(i + 1) / (float)(padding + 1);
        work[column_count + i] = last + difference * x * x * (3 - 2 * x);
    }
    host_fft_forward(fft, work, destination);
}
