#include "center/autofocus.h"

#include <math.h>

constexpr int MIN_BINNED_COLUMNS = 96;

/* A binning with a lower significance may show noise. */
constexpr double MIN_LEVEL_SIGNIFICANCE = 1.5;
/* Below this, the jackknife understates the error of a position. */
constexpr double RELIABLE_SIGNIFICANCE = 3;

static size_t get_coarsest_binning(const struct focus_sinogram *sinogram)
{
    size_t binning = 1;
    while (sinogram->views.column_count / (2 * binning) >= MIN_BINNED_COLUMNS)
        binning *= 2;
    return binning;
}

static bool measure_level(const struct focus_sinogram *sinogram, double center, size_t binning,
                          struct focus_peak *peak, struct error *error)
{
    const double radius = fmin(center, (double)sinogram->views.column_count - 1 - center);
    const struct focus_request request = {center, (double)binning, radius, radius, binning};
    struct focus_result result = {};
    const bool ok = radius <= 0 || focus_measure(sinogram, request, &result, error);
    *peak = result.peak;
    return ok;
}

bool autofocus_refine(const struct focus_sinogram *sinogram, double center, struct focus_peak *peak,
                      struct error *error)
{
    *peak = (struct focus_peak){.center = {center, INFINITY}};
    double weight_sum = 0, squared_significance = 0;
    size_t level_count = 0;
    for (size_t binning = get_coarsest_binning(sinogram); binning > 0; binning /= 2) {
        struct focus_peak level;
        if (!measure_level(sinogram, peak->center.value, binning, &level, error))
            return false;
        level.center.error *= pow(fmax(RELIABLE_SIGNIFICANCE / level.significance, 1), 2);
        const double difference = level.center.value - peak->center.value;
        if (level.significance < MIN_LEVEL_SIGNIFICANCE ||
            fabs(difference) > 3 * hypot(peak->center.error, level.center.error))
            continue;
        const double weight = pow(level.center.error, -2);
        weight_sum += weight;
        peak->center.value += weight / weight_sum * difference;
        /* The binnings share their data, so their agreement does not reduce the error. */
        peak->center.error = fmin(peak->center.error, level.center.error);
        squared_significance += level.significance * level.significance;
        level_count++;
    }
    peak->significance = level_count > 1 ? sqrt(squared_significance) : 0;
    return true;
}
