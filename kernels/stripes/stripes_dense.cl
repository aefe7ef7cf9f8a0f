/* Corrects the stripes that cannot be detected one by one: dense, soft-edged and partial ones.
 * Sorting each column by value aligns the sample between neighbouring columns, so that smoothing
 * across the columns removes mainly the detector's response. A quantile is a sorted column's mean
 * over one segment of its ranks. A residual is a profile or quantile minus its wide median. */

#define RADIUS (WINDOW / 2)
#define ROW_SAMPLE_COUNT 63

/* The planes of `statistics`, which is [row][plane][column]. */
enum plane {
    PLANE_AMPLITUDE,   /* the median magnitude of the profiles' residuals */
    PLANE_STEADY,      /* their lower quartile: the part that stays in this column */
    PLANE_ACTIVITY,    /* the median of their maximum nearby, which includes a moving edge */
    PLANE_SCALE,       /* the typical amplitude of the surrounding columns */
    PLANE_WALL_SEED,   /* 0 to 1: a wall of the sample stays near this column */
    PLANE_WALL,        /* the same, dilated and smoothed */
    PLANE_STRONG_SEED, /* 0 to 1: a strong stripe covers this column */
    PLANE_STRONG,      /* the same, smoothed */
    PLANE_OFFSET,      /* the mean of the quantiles' residuals, limited */
    PLANE_PERSISTENCE, /* the correlation of the deviations between distant segments */
    PLANE_SYMMETRY,    /* the same with the mirrored column, in three planes for three pivots */
};

struct row_statistics {
    float amplitude, min_jitter, weight;
};

#define DENSE_PARAMETERS                                                                           \
    global float *sinograms, long origin, int projection_count, int column_count,                  \
        int segment_count, global const int *angle_order, global const ulong *keys,                \
        global float *smoothed, global float *quantiles, global float *residuals,                  \
        global float *statistics, global struct row_statistics *rows

#define EVIDENCE_PARAMETERS                                                                        \
    global const float *deviations, global const float *median_deviations,                         \
        global const float *jitters, float flat_noise_ratio, float center, float strength

/* These use the kernel's `row` and `column`. */
#define STATISTIC(plane) statistics[(row * PLANE_COUNT + (plane)) * column_count + column]
#define STATISTIC_LINE(plane) get_line(statistics, row *PLANE_COUNT + (plane), column_count)

float compute_ramp(float value, float start, float end)
{
    return clamp((value - start) / (end - start), 0.0f, 1.0f);
}

float find_maximum(struct line line, int first, int last)
{
    float maximum = 0;
#pragma unroll 1
    for (int i = first; i <= last; i++)
        maximum = fmax(maximum, fabs(read_at_offset(line, i)));
    return maximum;
}

float compute_soft_sign(float value)
{
    return clamp(value / MIN_HEIGHT, -1.0f, 1.0f);
}

/* Here `residuals` are those of the profiles. */
kernel void measure_residuals(DENSE_PARAMETERS, EVIDENCE_PARAMETERS)
{
    const int column = get_global_id(0);
    const long row = get_global_id(1);
    if (column >= column_count)
        return;
    float magnitudes[MAX_SEGMENT_COUNT], maxima[MAX_SEGMENT_COUNT];
#pragma unroll 1
    for (int i = 0; i < segment_count; i++) {
        const struct line line = get_line(residuals, row * segment_count + i, column_count);
        magnitudes[i] = fabs(read_at_offset(line, 0));
        maxima[i] = find_maximum(line, -3 * RADIUS / 2, 3 * RADIUS / 2);
    }
    STATISTIC(PLANE_AMPLITUDE) = compute_median(magnitudes, segment_count);
    STATISTIC(PLANE_STEADY) = select_rank(magnitudes, segment_count, segment_count / 4);
    STATISTIC(PLANE_ACTIVITY) = compute_median(maxima, segment_count);

    const int lag = segment_count / 4, pivot = floor(2 * center + 0.5f);
    float4 sums = 0;
#pragma unroll 1
    for (int i = 0; i < segment_count - lag; i++) {
        const struct line later = get_line(deviations, row * segment_count + i + lag, column_count);
        sums += compute_soft_sign(deviations[(row * segment_count + i) * column_count + column]) *
                (float4)(compute_soft_sign(read_at_offset(later, 0)),
                         compute_soft_sign(read_mirrored(later, pivot, -1)),
                         compute_soft_sign(read_mirrored(later, pivot, 0)),
                         compute_soft_sign(read_mirrored(later, pivot, 1)));
    }
    sums /= segment_count - lag;
    STATISTIC(PLANE_PERSISTENCE) = sums.x;
    STATISTIC(PLANE_SYMMETRY) = sums.y;
    STATISTIC(PLANE_SYMMETRY + 1) = sums.z;
    STATISTIC(PLANE_SYMMETRY + 2) = sums.w;
}

/* Of ROW_SAMPLE_COUNT evenly spaced columns. */
float select_row_rank(global const float *values, int column_count, int rank)
{
    float samples[ROW_SAMPLE_COUNT];
#pragma unroll 1
    for (int i = 0; i < ROW_SAMPLE_COUNT; i++)
        samples[i] = values[(2 * i + 1) * column_count / (2 * ROW_SAMPLE_COUNT)];
    return select_rank(samples, ROW_SAMPLE_COUNT, rank);
}

kernel void measure_rows(DENSE_PARAMETERS, EVIDENCE_PARAMETERS)
{
    const long row = get_global_id(0);
    rows[row].amplitude =
        select_row_rank(STATISTIC_LINE(PLANE_AMPLITUDE).values, column_count, ROW_SAMPLE_COUNT / 2);
    rows[row].min_jitter =
        select_row_rank(jitters + row * column_count, column_count, ROW_SAMPLE_COUNT / 8);
}

/* A wall is far stronger than its surroundings, and either moves by a few columns with the angle
 * or has a mirror image about the axis. A mirror image outside the detector is assumed to exist. */
kernel void classify_columns(DENSE_PARAMETERS, EVIDENCE_PARAMETERS)
{
    const int column = get_global_id(0);
    const long row = get_global_id(1);
    if (column >= column_count)
        return;
    struct line amplitudes = STATISTIC_LINE(PLANE_AMPLITUDE);
    const struct line steady = STATISTIC_LINE(PLANE_STEADY);
    const float amplitude = read_at_offset(amplitudes, 0);
    const float scale = fmax(compute_background(amplitudes, RADIUS - 1), rows[row].amplitude);
    const float moving =
        STATISTIC(PLANE_ACTIVITY) - 3 * find_maximum(steady, -2 * RADIUS, 2 * RADIUS);
    amplitudes.column = (int)floor(2 * center + 0.5f) - column;
    const float symmetric = amplitudes.column >= 0 && amplitudes.column < column_count
                                ? fmin(amplitude, find_maximum(amplitudes, -4, 4))
                                : amplitude;
    STATISTIC(PLANE_SCALE) = scale;
    STATISTIC(PLANE_WALL_SEED) =
        fmax(compute_ramp(moving / scale, 4, 8),
             compute_ramp(symmetric / scale, 8, 12) *
                 compute_ramp(symmetric / fmax(amplitude, MIN_HEIGHT), 0.3f, 0.5f));
    STATISTIC(PLANE_STRONG_SEED) =
        compute_ramp(find_maximum(steady, -RADIUS, RADIUS) / scale, 2, 4);
}

/* The mean over `radius` columns on either side, of the maximum over `dilation` columns. */
float smooth_mask(struct line mask, int dilation, int radius)
{
    float sum = 0;
#pragma unroll 1
    for (int i = -radius; i <= radius; i++)
        sum += find_maximum(mask, i - dilation, i + dilation);
    return sum / (2 * radius + 1);
}

/* From here on `residuals` are those of the quantiles. */
kernel void smooth_masks(DENSE_PARAMETERS)
{
    const int column = get_global_id(0);
    const long row = get_global_id(1);
    if (column >= column_count)
        return;
    STATISTIC(PLANE_WALL) = smooth_mask(STATISTIC_LINE(PLANE_WALL_SEED), RADIUS, RADIUS / 2);
    STATISTIC(PLANE_STRONG) = smooth_mask(STATISTIC_LINE(PLANE_STRONG_SEED), 0, 2);
    float sum = 0;
    for (int i = 0; i < segment_count; i++)
        sum += residuals[(row * segment_count + i) * column_count + column];
    const float limit =
        3 * STATISTIC(PLANE_SCALE) + 2 * find_maximum(STATISTIC_LINE(PLANE_STEADY), -2, 2);
    STATISTIC(PLANE_OFFSET) = clamp(sum / segment_count, -limit, limit);
}

/* The fraction of the correction that a row receives. It is zero unless the columns have a pattern
 * that persists over the angles, is not symmetric about the axis, and exceeds the flats' noise.
 * It is halved where walls dominate the stripes: there smoothing adds as much as it removes. */
kernel void weigh_rows(DENSE_PARAMETERS, EVIDENCE_PARAMETERS)
{
    const long row = get_global_id(0);
    const float flat_noise = flat_noise_ratio * rows[row].min_jitter / strength;
    float4 correlations = 0;
    float wall_activity = 0, significant_count = 0;
    for (int column = 0; column < column_count; column++) {
        correlations += (float4)(STATISTIC(PLANE_PERSISTENCE), STATISTIC(PLANE_SYMMETRY),
                                 STATISTIC(PLANE_SYMMETRY + 1), STATISTIC(PLANE_SYMMETRY + 2));
        wall_activity += STATISTIC(PLANE_WALL) * STATISTIC(PLANE_ACTIVITY) / STATISTIC(PLANE_SCALE);
        significant_count += fabs(median_deviations[row * column_count + column]) >= flat_noise;
    }
    correlations /= column_count;
    const float symmetry = fmax(fmax(correlations.y, correlations.z), fmax(correlations.w, 0));
    const float evidence = correlations.x - 1.5f * symmetry - 1.5f / sqrt((float)column_count);
    rows[row].weight = fmin(strength * compute_ramp(evidence, 0.03f, 0.1f) *
                                compute_ramp(significant_count / column_count, 0.5f, 0.6f) *
                                (1 - 0.5f * compute_ramp(wall_activity / column_count, 1, 2.5f)),
                            1);
}

/* A strong stripe's offset depends on the rank; that of any other column is a constant. */
kernel void select_offsets(DENSE_PARAMETERS)
{
    const int column = get_global_id(0);
    const long row = get_global_id(2), index = SEGMENT_LINE * column_count + column;
    if (column < column_count)
        residuals[index] = (1 - STATISTIC(PLANE_WALL)) *
                           mix(STATISTIC(PLANE_OFFSET), residuals[index], STATISTIC(PLANE_STRONG));
}

/* The first and the end rank of the work-item's segment. */
int2 get_segment_ranks(int projection_count, int segment_count)
{
    return ((int)get_global_id(1) + (int2)(0, 1)) * projection_count / segment_count;
}

kernel void average_sorted(DENSE_PARAMETERS)
{
    const int column = get_global_id(0);
    if (column >= column_count)
        return;
    const int2 ranks = get_segment_ranks(projection_count, segment_count);
    keys += (get_global_id(2) * column_count + column) * projection_count;
    float sum = 0;
    for (int rank = ranks.x; rank < ranks.y; rank++)
        sum += decode_key(keys[rank]);
    quantiles[SEGMENT_LINE * column_count + column] = sum / (ranks.y - ranks.x);
}

kernel void average_smoothed(DENSE_PARAMETERS)
{
    const int column = get_global_id(0);
    if (column >= column_count || rows[get_global_id(2)].weight == 0)
        return;
    const int2 ranks = get_segment_ranks(projection_count, segment_count);
    smoothed += (get_global_id(2) * column_count + column) * projection_count;
    float sum = 0;
    for (int rank = ranks.x; rank < ranks.y; rank++)
        sum += smoothed[rank];
    quantiles[SEGMENT_LINE * column_count + column] = sum / (ranks.y - ranks.x);
}

/* Linear interpolation between the two segments nearest to the work-item's rank. */
struct rank_interpolation {
    global const float *lower, *upper;
    float fraction;
};

struct rank_interpolation get_rank_interpolation(global const float *values, int projection_count,
                                                 int segment_count, int column_count)
{
    const float position =
        clamp((get_global_id(0) + 0.5f) * segment_count / projection_count - 0.5f, 0.0f,
              segment_count - 1.0f);
    const int segment = min((int)position, segment_count - 2);
    values += (get_global_id(2) * segment_count + segment) * column_count;
    return (struct rank_interpolation){values, values + column_count, position - segment};
}

float interpolate_rank(struct rank_interpolation values, int column)
{
    return mix(values.lower[column], values.upper[column], values.fraction);
}

/* The median across WINDOW columns of each rank minus its offset, as [row][column][rank]. */
kernel void smooth_corrected_ranks(DENSE_PARAMETERS)
{
    const int rank = get_global_id(0), first = get_global_id(1) * COLUMNS_PER_ITEM;
    if (rank >= projection_count || rows[get_global_id(2)].weight == 0)
        return;
    const long start = (long)get_global_id(2) * column_count * projection_count + rank;
    const struct rank_interpolation offsets =
        get_rank_interpolation(residuals, projection_count, segment_count, column_count);
    /* slide_window needs the exact bits of the value that it removes, so they are kept. */
    float window[WINDOW], history[WINDOW];
#pragma unroll
    for (int i = 0; i < WINDOW; i++)
        window[i] = history[i] = INFINITY;
    for (int x = first - (WINDOW - 1); x < min(first + COLUMNS_PER_ITEM, column_count); x++) {
        const int column = reflect_index(x + RADIUS, 0, column_count);
        const float value = decode_key(keys[start + (long)column * projection_count]) -
                            interpolate_rank(offsets, column);
        slide_window(window, history[0], value);
#pragma unroll
        for (int i = 0; i < WINDOW - 1; i++)
            history[i] = history[i + 1];
        history[WINDOW - 1] = value;
        if (x >= first)
            smoothed[start + (long)x * projection_count] = window[RADIUS];
    }
}

/* A median leaves the stripes on a slope. A linear filter that preserves parabolas finds them; its
 * result is limited, because it also responds to edges. */
kernel void find_remainders(DENSE_PARAMETERS)
{
    const int column = get_global_id(0);
    const long row = get_global_id(2);
    if (column >= column_count || rows[row].weight == 0)
        return;
    const struct line line = get_line(quantiles, SEGMENT_LINE, column_count);
    const float value = read_at_offset(line, 0), scale = STATISTIC(PLANE_SCALE);
    float2 sums = 0;
#pragma unroll 1
    for (int i = -3 * RADIUS; i <= 3 * RADIUS; i++) {
        const float square = i * i / (0.64f * RADIUS * RADIUS);
        sums += (3 - square) * exp(-square / 2) * (float2)(value - read_at_offset(line, i), 1);
    }
    residuals[SEGMENT_LINE * column_count + column] = clamp(sums.x / sums.y, -scale, scale);
}

kernel void store_ranks(DENSE_PARAMETERS)
{
    const int rank = get_global_id(0), column = get_global_id(1);
    const long row = get_global_id(2);
    if (rank >= projection_count)
        return;
    const float weight = rows[row].weight * (1 - STATISTIC(PLANE_WALL));
    if (!(weight > 0))
        return;
    const long index = (row * column_count + column) * projection_count + rank;
    const float remainder = interpolate_rank(
        get_rank_interpolation(residuals, projection_count, segment_count, column_count), column);
    sinograms[origin + (row * projection_count + angle_order[(uint)keys[index]]) * column_count +
              column] = mix(decode_key(keys[index]), smoothed[index] - remainder, weight);
}
