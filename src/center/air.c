/* A strip is the outermost illuminated bands at one end of a probe row. It shows air in a
 * projection if it is uniform and no part of the projection is brighter. All values are
 * attenuations. */
#include "center/air.h"

#include "base/order.h"

#include <math.h>
#include <stdlib.h>

constexpr int STRIP_BANDS = 4;
constexpr int MAX_STRIPS = 2 * MAX_PROBE_ROWS;
constexpr int MIN_ILLUMINATED_BANDS = 6 * STRIP_BANDS;
constexpr int MIN_PROJECTIONS = 8;
constexpr double MAX_BAND_NOISE = 0.1;

/* The range of a uniform strip: a multiple of the noise, plus a bounded fraction of the contrast.
 */
constexpr double RANGE_SIGMAS = 8;
constexpr double RANGE_PER_CONTRAST = 0.02;
constexpr double MIN_RANGE = 0.003;
constexpr double MAX_RANGE = 0.015;
/* How much brighter than the air other bands may be, because the beam's profile drifts. */
constexpr double MAX_PROFILE_DRIFT = 0.03;
constexpr double MAX_FRACTION_WITHOUT_AIR = 0.005;

/* The strips' mean slope in attenuation per detector width. A cylinder wider than the detector has
 * at least twice these limits, up to five times the detector's width. */
constexpr double MAX_SLOPE_PER_CONTRAST = 0.7;
constexpr double MAX_SLOPE_PER_OFFSET = 0.04;
constexpr double MIN_CONTRAST = 0.03;
/* A band is featureless if at most this fraction of the projections differs from the air. */
constexpr double MAX_FEATURE_FRACTION = 0.02;
/* Of compared bands: one edge must have 8 featureless bands, or both edges 6. */
constexpr double MIN_PAIRS_PER_STRIP = 1.5;
/* Scattered light makes the air uneven by this much, or by this fraction of the contrast. */
constexpr double MAX_PLATEAU_STEP = 0.003;
constexpr double PLATEAU_STEP_PER_CONTRAST = 0.004;
/* Up to this offset, uniform strips are air without further evidence. */
constexpr double MAX_UNCONFIRMED_OFFSET = 0.02;

/* Smaller differences from the flats are not corrected. */
constexpr double MIN_OFFSET = 0.005;
constexpr double MIN_RMS_VARIATION = 0.003;
constexpr double MIN_PEAK_VARIATION = 0.01;

struct strip {
    size_t row, outer_band;
    bool is_reversed;
    /* Over the projections in which it shows air, from the edge inwards. */
    size_t air_count;
    double sums[STRIP_BANDS];
};

struct projection {
    double minimum, maximum; /* over the bands, ignoring isolated ones */
    double noise;            /* of one band */
    size_t air_count;        /* of strips */
};

struct air_search {
    const struct band_profiles *profiles;
    size_t projection_count, strip_count;
    struct strip strips[MAX_STRIPS];
    struct projection *projections;
    double *scratch; /* a value for each projection */
    double noise;    /* of one band in a typical projection */
    double contrast; /* that nearly all projections have */
};

static double get_band(const struct air_search *search, const struct strip *strip,
                       size_t projection, size_t band)
{
    const float *values = band_profiles_get_row(search->profiles, projection, strip->row);
    return values[strip->is_reversed ? strip->outer_band - band : strip->outer_band + band];
}

static double compute_curvature(const double bands[STRIP_BANDS])
{
    return (bands[0] - bands[1] - bands[2] + bands[3]) / 2;
}

/* The minimum over the strips, since the sample may cover some. Differences between successive
 * projections cancel the flats' noise. */
static double estimate_noise(const struct air_search *search)
{
    constexpr double median_per_sigma = 0.6745 * M_SQRT2;
    double noise = INFINITY;
    for (size_t i = 0; i < search->strip_count; i++) {
        const struct strip *strip = &search->strips[i];
        for (size_t projection = 1; projection < search->projection_count; projection++) {
            double changes[STRIP_BANDS];
            for (size_t band = 0; band < STRIP_BANDS; band++)
                changes[band] = get_band(search, strip, projection, band) -
                                get_band(search, strip, projection - 1, band);
            search->scratch[projection - 1] = fmin(fabs(compute_curvature(changes)), INFINITY);
        }
        const double median = compute_quantile(search->scratch, search->projection_count - 1, 0.5);
        /* An opaque or saturated strip has no noise, and says nothing about the others. */
        if (median > 0)
            noise = fmin(noise, median / median_per_sigma);
        else if (get_band(search, strip, 0, 0) < -log(MAX_BAND_NOISE))
            noise = 0;
    }
    return noise;
}

static void find_extremes(const struct air_search *search, size_t index)
{
    const struct band_profiles *profiles = search->profiles;
    struct projection *projection = &search->projections[index];
    *projection = (struct projection){.minimum = INFINITY, .maximum = -INFINITY};
    for (size_t row = 0; row < profiles->row_count; row++) {
        const float *values = band_profiles_get_row(profiles, index, row);
        const struct range bands = profiles->illuminated_bands[row];
        for (size_t i = bands.first + 1; i < bands.end; i++) {
            const bool is_ascending = values[i] > values[i - 1];
            const float low = values[is_ascending ? i - 1 : i];
            const float high = values[is_ascending ? i : i - 1];
            projection->minimum = high < projection->minimum ? high : projection->minimum;
            projection->maximum = low > projection->maximum ? low : projection->maximum;
        }
    }
}

static void measure_projections(struct air_search *search)
{
    const size_t count = search->projection_count;
    for (size_t i = 0; i < count; i++) {
        find_extremes(search, i);
        search->scratch[i] = search->projections[i].minimum;
    }
    const double typical_minimum = compute_quantile(search->scratch, count, 0.5);
    for (size_t i = 0; i < count; i++) {
        struct projection *projection = &search->projections[i];
        /* Shot noise, and the read noise that dominates in a very dim projection. */
        const double dimming = exp(projection->minimum - typical_minimum);
        projection->noise = search->noise * sqrt(dimming + dimming * dimming / 50);
        search->scratch[i] = fmax(
            projection->maximum - projection->minimum - RANGE_SIGMAS / 2 * projection->noise, 0);
    }
    search->contrast = compute_quantile(search->scratch, count, 0.1);
}

/* The median of the strip's bands; INFINITY if their range exceeds `tolerance`. */
static double measure_strip(const struct air_search *search, const struct strip *strip,
                            size_t projection, double tolerance)
{
    double sum = 0, minimum = INFINITY, maximum = -INFINITY;
    for (size_t band = 0; band < STRIP_BANDS; band++) {
        const double value = get_band(search, strip, projection, band);
        sum += value;
        minimum = fmin(minimum, value);
        maximum = fmax(maximum, value);
    }
    return isfinite(sum) && maximum - minimum <= tolerance
               ? (sum - minimum - maximum) / (STRIP_BANDS - 2)
               : INFINITY;
}

/* The mean over the brightest uniform strips; NAN if the projection shows no air. */
static double measure_air(struct air_search *search, size_t index)
{
    struct projection *projection = &search->projections[index];
    const double tolerance =
        RANGE_SIGMAS * projection->noise +
        fmin(fmax(RANGE_PER_CONTRAST * search->contrast, MIN_RANGE), MAX_RANGE);
    double medians[MAX_STRIPS], minimum = INFINITY, sum = 0;
    for (size_t i = 0; i < search->strip_count; i++) {
        medians[i] = measure_strip(search, &search->strips[i], index, tolerance);
        minimum = fmin(minimum, medians[i]);
    }
    if (!(minimum - projection->minimum < tolerance + MAX_PROFILE_DRIFT))
        return NAN;
    for (size_t i = 0; i < search->strip_count; i++) {
        struct strip *strip = &search->strips[i];
        if (medians[i] > minimum + tolerance)
            continue;
        sum += medians[i];
        projection->air_count++;
        strip->air_count++;
        for (size_t band = 0; band < STRIP_BANDS; band++)
            strip->sums[band] += get_band(search, strip, index, band);
    }
    return sum / (double)projection->air_count;
}

/* False if too many projections show no air. The others take their predecessor's offset. */
static bool measure_offsets(struct air_search *search, double *offsets)
{
    const size_t count = search->projection_count;
    size_t missing_count = 0;
    double previous = NAN;
    for (size_t i = count; i-- > 0;) {
        offsets[i] = measure_air(search, i);
        missing_count += isnan(offsets[i]) != 0;
        previous = isnan(offsets[i]) ? previous : offsets[i];
    }
    for (size_t i = 0; i < count; i++)
        previous = offsets[i] = isnan(offsets[i]) ? previous : offsets[i];
    return (double)missing_count <= MAX_FRACTION_WITHOUT_AIR * (double)count;
}

/* Of the air's profile, averaged over the projections and strips. */
struct mean_profile {
    double slope; /* its magnitude, between bands that are two apart */
    double error; /* of one band, and of the slope */
};

static struct mean_profile compute_mean_profile(const struct air_search *search)
{
    const struct scan *scan = search->profiles->scan;
    double weight_sum = 0, slope = 0, squared_curvature = 0;
    for (size_t i = 0; i < search->strip_count; i++) {
        const double *sums = search->strips[i].sums, weight = (double)search->strips[i].air_count;
        weight_sum += weight;
        slope += (sums[2] + sums[3] - sums[0] - sums[1]) / 2;
        squared_curvature += weight > 0 ? pow(compute_curvature(sums), 2) / weight : 0;
    }
    const double projection_count = (double)search->projection_count;
    const double flat_count = (double)size_max(scan->stacks[STACK_FLATS].frame_count, 1);
    const double variance = pow(search->noise, 2) * (1 / flat_count + 1 / projection_count);
    return (struct mean_profile){
        fabs(slope) / weight_sum,
        sqrt(fmax(variance, squared_curvature / weight_sum) * projection_count / weight_sum)};
}

/* Whether the offsets vary by at least twice their noise's variance, or one is an outlier. */
static bool has_significant_variation(const struct air_search *search, const double *offsets,
                                      double mean)
{
    constexpr double outlier_sigmas = 7;
    constexpr double min_variance_ratio = 2;
    const double count = (double)search->projection_count;
    double variance = 0, noise_variance = 0;
    for (size_t i = 0; i < search->projection_count; i++) {
        const struct projection *projection = &search->projections[i];
        const double noise =
            projection->noise / sqrt(2 * (double)size_max(projection->air_count, 1));
        if (fabs(offsets[i] - mean) > fmax(outlier_sigmas * noise, MIN_PEAK_VARIATION))
            return true;
        variance += pow(offsets[i] - mean, 2) / count;
        noise_variance += noise * noise / count;
    }
    return variance > fmax(min_variance_ratio * (1 + 4 / sqrt(count)) * noise_variance,
                           MIN_RMS_VARIATION * MIN_RMS_VARIATION);
}

/* Fills `means` with each band's mean above `offsets`, from the edge inwards, and returns how many
 * bands precede the first that a feature of the sample enters. */
static size_t measure_plateau(const struct air_search *search, const struct strip *strip,
                              const double *offsets, double means[MAX_BAND_COUNT])
{
    const size_t count = search->projection_count;
    const size_t max_length = range_get_length(search->profiles->illuminated_bands[strip->row]) / 2;
    for (size_t band = 0; band < max_length; band++) {
        size_t feature_count = 0;
        double sum = 0;
        for (size_t i = 0; i < count; i++) {
            const double value = get_band(search, strip, i, band) - offsets[i];
            if (fabs(value) <= MAX_RANGE + RANGE_SIGMAS / 2 * search->projections[i].noise)
                sum += value;
            else
                feature_count++;
        }
        if ((double)feature_count > MAX_FEATURE_FRACTION * (double)count)
            return band;
        means[band] = sum / (double)(count - feature_count);
    }
    return max_length;
}

/* Compares the inner and outer halves of the featureless bands at the edges. Over that distance a
 * slope is significant that is not within a strip. */
static bool are_plateaus_level(const struct air_search *search, const double *offsets,
                               struct mean_profile profile)
{
    double difference = 0;
    size_t pair_count = 0;
    for (size_t i = 0; i < search->strip_count; i++) {
        double means[MAX_BAND_COUNT] = {};
        const size_t length = measure_plateau(search, &search->strips[i], offsets, means);
        /* The innermost bands may contain the sample's faint edge. */
        const size_t half_length = length * 3 / 8;
        for (size_t band = 0; band < half_length; band++)
            difference += means[half_length + band] - means[band];
        pair_count += half_length;
    }
    const double count = (double)pair_count;
    const double max_step = fmax(MAX_PLATEAU_STEP, PLATEAU_STEP_PER_CONTRAST * search->contrast);
    return count >= MIN_PAIRS_PER_STRIP * (double)search->strip_count &&
           fabs(difference) <=
               max_step * count + 3 * profile.error * sqrt(2 * count * (double)search->strip_count);
}

/* Distinguishes air from a wide sample, for significant offsets from `minimum` to `maximum`. */
static bool is_air(const struct air_search *search, const double *offsets,
                   struct mean_profile profile, double minimum, double maximum)
{
    const double distance = 2 / (double)search->profiles->band_count;
    const double max_slope = MAX_SLOPE_PER_CONTRAST * distance * search->contrast;
    const double significant_slope = profile.slope - 3 * profile.error;
    if (fmax(-minimum, maximum) > MAX_UNCONFIRMED_OFFSET && search->contrast < MIN_CONTRAST)
        return false;
    if (minimum <= MAX_UNCONFIRMED_OFFSET)
        return significant_slope <= max_slope;
    return profile.slope + 2 * profile.error <= max_slope &&
           significant_slope <= MAX_SLOPE_PER_OFFSET * distance * minimum &&
           are_plateaus_level(search, offsets, profile);
}

static enum air_result evaluate_offsets(const struct air_search *search, bool is_relative,
                                        double *offsets)
{
    const size_t count = search->projection_count;
    double mean = 0, minimum = INFINITY, maximum = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        mean += offsets[i] / (double)count;
        minimum = fmin(minimum, offsets[i]);
        maximum = fmax(maximum, offsets[i]);
    }
    const bool is_varying = has_significant_variation(search, offsets, mean);
    const struct mean_profile profile = compute_mean_profile(search);
    if (!is_air(search, offsets, profile, is_varying ? minimum : mean, is_varying ? maximum : mean))
        return AIR_NOT_IN_VIEW;
    if (!is_varying && (is_relative || fabs(mean) <= fmax(4 * profile.error, MIN_OFFSET)))
        return AIR_MATCHES_FLATS;
    for (size_t i = 0; i < count; i++)
        offsets[i] = (is_varying ? offsets[i] : mean) - (is_relative ? mean : 0);
    return AIR_DIFFERS_FROM_FLATS;
}

bool air_measure_offsets(const struct band_profiles *profiles, bool is_relative, double *offsets,
                         enum air_result *result, struct error *error)
{
    const size_t count = scan_get_projection_count(profiles->scan);
    struct air_search search = {.profiles = profiles, .projection_count = count};
    for (size_t row = 0; row < profiles->row_count; row++) {
        const struct range bands = profiles->illuminated_bands[row];
        if (range_get_length(bands) < MIN_ILLUMINATED_BANDS)
            continue;
        search.strips[search.strip_count++] = (struct strip){.row = row, .outer_band = bands.first};
        search.strips[search.strip_count++] =
            (struct strip){.row = row, .outer_band = bands.end - 1, .is_reversed = true};
    }
    *result = AIR_NOT_IN_VIEW;
    if (count < MIN_PROJECTIONS)
        return true;
    search.projections = allocate_array(count, sizeof *search.projections, error);
    search.scratch = allocate_array(count, sizeof *search.scratch, error);
    const bool ok = search.projections && search.scratch;
    search.noise = ok ? estimate_noise(&search) : INFINITY;
    if (ok && search.noise <= MAX_BAND_NOISE) {
        measure_projections(&search);
        if (measure_offsets(&search, offsets))
            *result = evaluate_offsets(&search, is_relative, offsets);
    }
    free(search.projections);
    free(search.scratch);
    return ok;
}
