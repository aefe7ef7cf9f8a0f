/* Reduces sinograms to the statistics that stripe detection uses. A profile is a sinogram's mean
 * over one segment of the angles. Edge x lies between columns x - 1 and x.
 * Arrays are [row][segment][column] or [row][column]. */

#define MAX_SEGMENT_COUNT 32
#define TREND_RADIUS 5
#define BACKGROUND_RADIUS 16
#define MIN_HEIGHT 2e-4f /* of attenuation: less is never a stripe */

/* A column's minimum and maximum offset, if that changes with the angle. They are infinite for a
 * column that is replaced by interpolation. */
bool has_bounds(float2 bounds)
{
    return bounds.x < bounds.y;
}

/* Loops are kept rolled in these files: unrolling them costs seconds of compilation. */
float select_rank(const float *values, int count, int rank)
{
#pragma unroll 1
    for (int i = 0; i < count - 1; i++) {
        int lower = 0, equal = 0;
        for (int j = 0; j < count; j++) {
            lower += values[j] < values[i];
            equal += values[j] == values[i];
        }
        if (lower <= rank && rank < lower + equal)
            return values[i];
    }
    return values[count - 1];
}

float compute_median(const float *values, int count)
{
    return select_rank(values, count, count / 2);
}

/* The median over a column's segments, and their interquartile range. */
float2 compute_segment_statistics(global const float *values, long row, int segment_count,
                                  int column_count, int column)
{
    float elements[MAX_SEGMENT_COUNT];
    for (int i = 0; i < segment_count; i++)
        elements[i] = values[(row * segment_count + i) * column_count + column];
    return (float2)(compute_median(elements, segment_count),
                    select_rank(elements, segment_count, segment_count * 3 / 4) -
                        select_rank(elements, segment_count, segment_count / 4));
}

/* One row of an array, read about one column and reflected at the detector's ends. */
struct line {
    global const float *values;
    int column_count, column;
};

struct line get_line(global const float *values, long row, int column_count)
{
    return (struct line){values + row * column_count, column_count, get_global_id(0)};
}

float read_at_offset(struct line line, int offset)
{
    return line.values[reflect_index(line.column + offset, 0, line.column_count)];
}

/* The median magnitude of the neighbouring values. */
float compute_background(struct line line, int span)
{
    float sizes[2 * BACKGROUND_RADIUS + 1];
#pragma unroll 1
    for (int i = 0; i <= 2 * BACKGROUND_RADIUS; i++)
        sizes[i] = fabs(read_at_offset(line, (i - BACKGROUND_RADIUS) * span));
    return fmax(compute_median(sizes, 2 * BACKGROUND_RADIUS + 1), MIN_HEIGHT);
}

/* At pivot - column - offset; zero outside the detector. */
float read_mirrored(struct line line, int pivot, int offset)
{
    const int x = pivot - line.column - offset;
    return x >= 0 && x < line.column_count ? line.values[x] : 0;
}

/* The maximum correlation with `sign` times the mirrored line, shifted by up to `max_shift`. */
float compute_mirror_correlation(struct line line, int pivot, int radius, int max_shift, float sign)
{
    float best = -1;
#pragma unroll 1
    for (int shift = -max_shift; shift <= max_shift; shift++) {
        float3 sums = 0;
#pragma unroll 1
        for (int i = -radius; i <= radius; i++) {
            const float value = read_at_offset(line, i),
                        mirrored_value = read_mirrored(line, pivot + shift, i);
            sums +=
                (float3)(value * mirrored_value, value * value, mirrored_value * mirrored_value);
        }
        best = fmax(best, sign * sums.x / (sqrt(sums.y * sums.z) + 1e-12f));
    }
    return best;
}

/* `curvatures` are the mean magnitudes of the second differences along the angles. */
kernel void average_segments(global const float *sinograms, long origin, int projection_count,
                             int column_count, global const int *angle_order,
                             global float *profiles, global float *curvatures)
{
    const int column = get_global_id(0), segment = get_global_id(1),
              segment_count = get_global_size(1);
    const long row = get_global_id(2);
    if (column >= column_count)
        return;
    sinograms += origin + row * projection_count * column_count + column;
#define AT_ANGLE(i)                                                                                \
    sinograms[(long)angle_order[reflect_index(i, 0, projection_count)] * column_count]
    const int first = segment * projection_count / segment_count,
              end = (segment + 1) * projection_count / segment_count;
    float before = AT_ANGLE(first - 1), value = AT_ANGLE(first), sum = 0, curvature = 0;
    const float base = value;
    for (int i = first; i < end; i++) {
        const float after = AT_ANGLE(i + 1);
        sum += value - base;
        curvature += fabs(before - 2 * value + after);
        before = value;
        value = after;
    }
    const long index = (row * segment_count + segment) * column_count + column;
    profiles[index] = base + sum / (end - first);
    curvatures[index] = curvature / (end - first);
}

/* How much each column changes from one angle to the next, and from one segment to the next. */
kernel void measure_columns(global const float *profiles, global const float *curvatures,
                            int segment_count, int column_count, global float *jitters,
                            global float *variations, global float *offsets)
{
    const int column = get_global_id(0);
    const long row = get_global_id(1), index = row * column_count + column;
    if (column >= column_count)
        return;
    profiles += row * segment_count * column_count + column;
    float variation = 0;
    for (int i = 1; i < segment_count; i++)
        variation += fabs(profiles[i * column_count] - profiles[(i - 1) * column_count]);
    variations[index] = variation / (segment_count - 1);
    jitters[index] =
        compute_segment_statistics(curvatures, row, segment_count, column_count, column).x;
    offsets[index] = 0;
}

/* A segment's profile, minus the offsets found so far. */
struct profile {
    struct line means, offsets;
};

#define PROFILE_PARAMETERS                                                                         \
    global const float *profiles, global const float *offsets, int column_count
#define SEGMENT_LINE (get_global_id(2) * get_global_size(1) + get_global_id(1))
#define PROFILE                                                                                    \
    {get_line(profiles, SEGMENT_LINE, column_count),                                               \
     get_line(offsets, get_global_id(2), column_count)}

float read_profile(const struct profile *profile, int offset)
{
    return read_at_offset(profile->means, offset) - read_at_offset(profile->offsets, offset);
}

/* By how much the slope across an edge exceeds its trend, and how the trend jumps there. A
 * stripe's edge leaves the trend unchanged; a real boundary does not. */
kernel void find_edges(PROFILE_PARAMETERS, int span, global float *excesses, global float *jumps)
{
    const struct profile profile = PROFILE;
    if (get_global_id(0) >= column_count)
        return;
    float slopes[2 * TREND_RADIUS + 1];
    for (int i = -TREND_RADIUS; i <= TREND_RADIUS; i++)
        slopes[i + TREND_RADIUS] =
            read_profile(&profile, i * span) - read_profile(&profile, (i - 1) * span);
    const long index = SEGMENT_LINE * column_count + get_global_id(0);
    excesses[index] = slopes[TREND_RADIUS] - compute_median(slopes, 2 * TREND_RADIUS + 1);
    jumps[index] = compute_median(slopes + TREND_RADIUS + 1, TREND_RADIUS) -
                   compute_median(slopes, TREND_RADIUS);
}

/* From the parabola that fits eleven columns best (Savitzky and Golay). */
kernel void find_deviations(PROFILE_PARAMETERS, global float *deviations)
{
    const struct profile profile = PROFILE;
    if (get_global_id(0) >= column_count)
        return;
    const float value = read_profile(&profile, 0);
    float deviation = 0;
    for (int i = -5; i <= 5; i++)
        deviation += (value - read_profile(&profile, i)) * (89 - 5 * i * i) / 429;
    deviations[SEGMENT_LINE * column_count + get_global_id(0)] = deviation;
}

kernel void reduce_segments(global const float *values, int segment_count, int column_count,
                            global float *medians, global float *spreads)
{
    const int column = get_global_id(0);
    const long row = get_global_id(1);
    if (column >= column_count)
        return;
    const float2 statistics =
        compute_segment_statistics(values, row, segment_count, column_count, column);
    medians[row * column_count + column] = statistics.x;
    spreads[row * column_count + column] = statistics.y;
}

#define MAX_RUN_WIDTH 8

/* Adjacent columns, measured from the chord between their two neighbours. */
struct run {
    float height; /* of the current column */
    float peak;   /* the maximum magnitude of a height */
    float ends;   /* the smaller of the first and the last */
    float misfit; /* of the chord with the slopes on either side */
};

/* `slopes` starts at the run's first edge, and the current column is at `position` in the run. */
struct run measure_run(const float *slopes, int width, int position)
{
    float chord = 0, height = 0;
    for (int i = 0; i <= width; i++)
        chord += slopes[i];
    chord /= width + 1;
    struct run run = {0, 0, fabs(slopes[0] - chord),
                      fmax(fabs(slopes[-1] - chord), fabs(slopes[width + 1] - chord))};
    for (int i = 0; i < width; i++) {
        height += slopes[i] - chord;
        run.peak = fmax(run.peak, fabs(height));
        run.height = i == position ? height : run.height;
    }
    run.ends = fmin(run.ends, fabs(height));
    return run;
}
