#include "center/series.h"

#include "base/order.h"
#include "base/sizes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int REWEIGHTING_COUNT = 8;
/* The residual that halves a weight: a multiple of the median one, and its lower limit. */
constexpr double OUTLIER_RATIO = 4;
constexpr double MIN_OUTLIER_RESIDUAL = 0.02;
/* The smoothing penalties that are compared are 2 to these powers. */
constexpr int MIN_PENALTY_EXPONENT = -8;
constexpr int MAX_PENALTY_EXPONENT = 36;

/* One row of a symmetric band matrix: the diagonal element, and those to its right. */
struct band_row {
    double elements[SERIES_MAX_LAG + 1];
};

/* Gaussian elimination of a positive definite matrix. `values` is the right-hand side on entry. */
static void solve_banded(struct band_row *rows, size_t count, double *values)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 1; j <= SERIES_MAX_LAG && i + j < count; j++) {
            const double factor = rows[i].elements[j] / rows[i].elements[0];
            for (size_t k = j; k <= SERIES_MAX_LAG; k++)
                rows[i + j].elements[k - j] -= factor * rows[i].elements[k];
            values[i + j] -= factor * values[i];
        }
    for (size_t i = count; i-- > 0;) {
        for (size_t j = 1; j <= SERIES_MAX_LAG && i + j < count; j++)
            values[i] -= rows[i].elements[j] * values[i + j];
        values[i] /= rows[i].elements[0];
    }
}

static void fit_differences(const double *differences, const double *weights, size_t count,
                            struct band_row *rows, double *values)
{
    memset(rows, 0, count * sizeof *rows);
    memset(values, 0, count * sizeof *values);
    rows[0].elements[0] = 1; /* fixes the constant */
    for (size_t i = 0; i < count; i++)
        for (size_t lag = 1; lag <= SERIES_MAX_LAG && i + lag < count; lag++) {
            const size_t pair = i * SERIES_MAX_LAG + lag - 1;
            rows[i].elements[0] += weights[pair];
            rows[i + lag].elements[0] += weights[pair];
            rows[i].elements[lag] -= weights[pair];
            values[i] -= weights[pair] * differences[pair];
            values[i + lag] += weights[pair] * differences[pair];
        }
    solve_banded(rows, count, values);
}

/* Cauchy weights. `scratch` has the size of `weights`. */
static void update_weights(const double *differences, const double *values, size_t count,
                           double *scratch, double *weights)
{
    const size_t pair_count = count * SERIES_MAX_LAG;
    for (size_t pair = 0; pair < pair_count; pair++) {
        const size_t i = pair / SERIES_MAX_LAG, other = i + pair % SERIES_MAX_LAG + 1;
        scratch[pair] = weights[pair] =
            other < count ? fabs(values[other] - values[i] - differences[pair]) : 0;
    }
    const double scale =
        fmax(OUTLIER_RATIO * compute_quantile(scratch, pair_count, 0.5), MIN_OUTLIER_RESIDUAL);
    for (size_t pair = 0; pair < pair_count; pair++)
        weights[pair] = 1 / (1 + pow(weights[pair] / scale, 2));
}

bool series_integrate(const double *differences, size_t count, double *values, struct error *error)
{
    const size_t pair_count = count * SERIES_MAX_LAG;
    struct band_row *rows = allocate_array(count, sizeof *rows, error);
    double *weights = rows ? allocate_array(2 * pair_count, sizeof *weights, error) : nullptr;
    const bool ok = weights != nullptr;
    for (size_t pair = 0; ok && pair < pair_count; pair++)
        weights[pair] = 1;
    for (int i = 0; ok && i < REWEIGHTING_COUNT; i++) {
        fit_differences(differences, weights, count, rows, values);
        update_weights(differences, values, count, weights + pair_count, weights);
    }
    series_subtract_fit(values, nullptr, count);
    free(weights);
    free(rows);
    return ok;
}

/* Whittaker's smoother, which penalises second differences. Returns the cross-validation score. */
static double smooth_with_penalty(const double *values, size_t count, double penalty,
                                  struct band_row *rows, double *smoothed)
{
    static const double stencil[] = {1, -2, 1};
    for (size_t i = 0; i < count; i++)
        rows[i] = (struct band_row){{1}};
    for (size_t i = 0; i + 2 < count; i++)
        for (size_t j = 0; j < 3; j++)
            for (size_t k = j; k < 3; k++)
                rows[i + j].elements[k - j] += penalty * stencil[j] * stencil[k];
    memcpy(smoothed, values, count * sizeof *values);
    solve_banded(rows, count, smoothed);

    double residual = 0, degrees_of_freedom = 0;
    for (size_t i = 0; i < count; i++) {
        /* The penalty's eigenvalues, approximately. */
        const double frequency = i < 2 ? 0 : M_PI * ((double)i - 0.5) / (double)count;
        const double eigenvalue = penalty * pow(2 - 2 * cos(frequency), 2);
        degrees_of_freedom += eigenvalue / (1 + eigenvalue);
        residual += pow(values[i] - smoothed[i], 2);
    }
    return residual / (degrees_of_freedom * degrees_of_freedom);
}

bool series_smooth(double *values, size_t count, struct error *error)
{
    struct band_row *rows = allocate_array(count, sizeof *rows, error);
    double *smoothed = rows ? allocate_array(count, sizeof *smoothed, error) : nullptr;
    const bool ok = smoothed != nullptr;
    double best_score = INFINITY, best_penalty = 1;
    for (int exponent = MIN_PENALTY_EXPONENT; ok && exponent <= MAX_PENALTY_EXPONENT; exponent++) {
        const double score = smooth_with_penalty(values, count, exp2(exponent), rows, smoothed);
        if (score < best_score) {
            best_score = score;
            best_penalty = exp2(exponent);
        }
    }
    if (ok) {
        smooth_with_penalty(values, count, best_penalty, rows, smoothed);
        memcpy(values, smoothed, count * sizeof *values);
    }
    free(smoothed);
    free(rows);
    return ok;
}

void series_subtract_fit(double *values, const double *angles, size_t count)
{
    /* The ridge keeps the matrix regular if the angles do not determine all terms. */
    const double ridge = 1e-9;
    struct band_row rows[3] = {{{ridge}}, {{ridge}}, {{ridge}}};
    double coefficients[3] = {};
    for (size_t i = 0; i < count; i++) {
        const double basis[] = {1, angles ? cos(angles[i]) : 0, angles ? sin(angles[i]) : 0};
        for (size_t j = 0; j < 3; j++) {
            coefficients[j] += basis[j] * values[i];
            for (size_t k = j; k < 3; k++)
                rows[j].elements[k - j] += basis[j] * basis[k];
        }
    }
    solve_banded(rows, 3, coefficients);
    for (size_t i = 0; i < count; i++)
        values[i] -=
            coefficients[0] +
            (angles ? coefficients[1] * cos(angles[i]) + coefficients[2] * sin(angles[i]) : 0);
}

double series_get_rms(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sqrt(sum / (double)count);
}
