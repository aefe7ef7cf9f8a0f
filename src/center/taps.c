#include "center/seams.h"

#include <math.h>
#include <string.h>

constexpr int MAX_TAPS = 2 * SEAM_MAX_VIEWS;

/* The knots' frequencies decrease geometrically from the Nyquist frequency. */
constexpr double KNOT_RATIO = 1.12;
/* Leakage from the wedge that would shift the sides by this many pixels counts as much as noise. */
constexpr double TOLERATED_SHIFT = 0.1;
/* Two exactly opposite views cost 2. */
constexpr double MAX_COST = 30;
constexpr double TAPER_FRACTION = 0.4;

static double get_knot_frequency(size_t knot)
{
    return M_PI * pow(KNOT_RATIO, (double)knot - (TAP_KNOT_COUNT - 1));
}

/* Between two views of a disc of independent points, at `phase` = frequency times radius. */
static double compute_correlation(double phase, double angle)
{
    const double x = fabs(2 * phase * sin(angle / 2));
    return x < 1e-9 ? 1 : 2 * j1(x) / x;
}

/* Cholesky's method, on the lower triangle. */
static void solve_cholesky(double matrix[MAX_TAPS][MAX_TAPS], double *vector, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j <= i; j++) {
            for (size_t k = 0; k < j; k++)
                matrix[i][j] -= matrix[i][k] * matrix[j][k];
            matrix[i][j] = j < i ? matrix[i][j] / matrix[j][j] : sqrt(matrix[i][i]);
        }
        for (size_t k = 0; k < i; k++)
            vector[i] -= matrix[i][k] * vector[k];
        vector[i] /= matrix[i][i];
    }
    for (size_t i = size; i-- > 0;) {
        vector[i] /= matrix[i][i];
        for (size_t k = 0; k < i; k++)
            vector[k] -= matrix[i][k] * vector[i];
    }
}

/* Computes the weights of minimum leakage and noise with unit gain for a discontinuity. Returns
 * that cost. */
static double design_knot(const struct seam *seam, double frequency, double radius,
                          double weights[2][SEAM_MAX_VIEWS])
{
    const size_t size = 2 * seam->view_count;
    const double noise = pow(TOLERATED_SHIFT * fmin(frequency, 1), 2);
    double matrix[MAX_TAPS][MAX_TAPS], vector[MAX_TAPS];
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j <= i; j++)
            matrix[i][j] = compute_correlation(frequency * radius, seam->angles[i % 2][i / 2] -
                                                                       seam->angles[j % 2][j / 2]);
        matrix[i][i] += noise;
        vector[i] = i % 2 ? -1 : 1;
    }
    solve_cholesky(matrix, vector, size);
    double step_gain = 0;
    for (size_t i = 0; i < size; i++)
        step_gain += i % 2 ? -vector[i] : vector[i];
    const double cost = 4 / (noise * step_gain);
    for (size_t i = 0; i < size; i++)
        weights[i % 2][i / 2] = (i % 2 ? -2 : 2) * vector[i] / step_gain / sqrt(1 + cost / 4);
    return cost;
}

static double get_gap_between_sides(const struct seam *seam)
{
    double gap = INFINITY;
    for (size_t i = 0; i < seam->view_count; i++)
        for (size_t j = 0; j < seam->view_count; j++)
            gap = fmin(gap, fabs(seam->angles[0][i] - seam->angles[1][j]));
    return gap;
}

void taps_design(struct taps *taps, const struct seam *seam, double radius)
{
    memset(taps, 0, sizeof *taps);
    /* Once the wedge fills the spectrum, the cheapest weights would be a plain, biased mean. */
    const double alias_frequency = M_PI / (radius * get_gap_between_sides(seam));
    for (size_t knot = 0; knot < TAP_KNOT_COUNT; knot++) {
        /* A knot is used up to the next one's frequency. */
        const double frequency = get_knot_frequency(knot + 1);
        if (frequency > alias_frequency ||
            !(design_knot(seam, frequency, radius, taps->weights[knot]) <= MAX_COST))
            break;
        taps->cutoff = get_knot_frequency(knot);
    }
}

void taps_get_spectrum(const struct taps *taps, size_t side, size_t view, double step, size_t count,
                       float *spectrum)
{
    size_t knot = 0;
    double low = get_knot_frequency(0);
    for (size_t i = 0; i < count; i++) {
        const double frequency = step * (double)i;
        if (frequency >= taps->cutoff) {
            spectrum[i] = 0;
            continue;
        }
        for (; frequency > low * KNOT_RATIO && knot + 2 < TAP_KNOT_COUNT; knot++)
            low *= KNOT_RATIO;
        const double fraction = frequency > low ? (frequency / low - 1) / (KNOT_RATIO - 1) : 0;
        const double taper_position = (1 - frequency / taps->cutoff) / TAPER_FRACTION;
        const double taper =
            taper_position < 1 ? taper_position * taper_position * (3 - 2 * taper_position) : 1;
        spectrum[i] = (float)(taper * ((1 - fraction) * taps->weights[knot][side][view] +
                                       fraction * taps->weights[knot + 1][side][view]));
    }
}
