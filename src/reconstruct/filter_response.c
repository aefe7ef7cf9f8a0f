#include "reconstruct/filter_response.h"

#include <math.h>

double sinc(double x)
{
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

/* `r` runs from 0 to 1 at the cutoff. */
static double evaluate_window(enum filter_kind filter, double r)
{
    switch (filter) {
    case FILTER_SHEPP_LOGAN:
        return sinc(r / 2);
    case FILTER_COSINE:
        return cos(M_PI * r / 2);
    case FILTER_HAMMING:
        return 0.54 + 0.46 * cos(M_PI * r);
    case FILTER_HANN:
        return 0.5 + 0.5 * cos(M_PI * r);
    case FILTER_PARZEN:
        return r <= 0.5 ? 1 - 6 * r * r * (1 - r) : 2 * pow(1 - r, 3);
    default:
        return 1;
    }
}

/* The transform of the band-limited spatial kernel: 1/4 at 0 and -1/(pi n)^2 at odd n.
 * That is |f| plus the kernel's tail beyond the padded length, whose sum falls as 1/k^2: from
 * EXACT_TERMS on it is below float's precision. */
static double evaluate_ramp(size_t k, size_t length)
{
    constexpr int EXACT_TERMS = 256;
    if (k >= EXACT_TERMS && k + EXACT_TERMS <= length / 2)
        return (double)k / (double)length;
    const double angle = 2 * M_PI * (double)k / (double)length, twice_cosine = 2 * cos(2 * angle);
    double sum = 0.25, cosine = cos(angle), previous = cosine;
    for (size_t n = 1; n < length / 2; n += 2) {
        sum -= 2 * cosine / (M_PI * M_PI * (double)(n * n));
        const double next = twice_cosine * cosine - previous;
        previous = cosine;
        cosine = next;
    }
    return sum;
}

void compute_filter_response(const struct job_reconstruction *settings, size_t length,
                             float *response)
{
    for (size_t k = 0; k <= length / 2; k++) {
        const double r = 2 * (double)k / (double)length / settings->cutoff;
        const double gain =
            r <= 1 ? evaluate_window(settings->filter, r) * evaluate_ramp(k, length) : 0;
        response[k] = response[(length - k) % length] = (float)(gain / (double)length);
    }
}
