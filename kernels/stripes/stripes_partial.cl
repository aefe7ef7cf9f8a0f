/* Finds the columns whose fault changes with the angle, and corrects the sinograms. */

#define MAX_PARTIAL_WIDTH 4
#define CLUSTER_SPAN 4
#define MAX_BOUNDS_WIDTH 0.3f
#define MAX_MEDIAN_RADIUS 15
#define PROJECTIONS_PER_ITEM 8

/* In each segment, the height of a column that lies in a narrow run between smooth neighbours. */
kernel void find_heights(PROFILE_PARAMETERS, float center, global float *heights)
{
    const struct profile profile = PROFILE;
    const int column = get_global_id(0);
    if (column >= column_count)
        return;
    float curvatures[2 * BACKGROUND_RADIUS + 1], slopes[2 * MAX_PARTIAL_WIDTH + 2];
#pragma unroll 1
    for (int i = 0; i <= 2 * BACKGROUND_RADIUS; i++) {
        const int x = i - BACKGROUND_RADIUS;
        curvatures[i] = fabs(read_profile(&profile, x) - 0.5f * (read_profile(&profile, x - 1) +
                                                                 read_profile(&profile, x + 1)));
    }
    for (int i = -MAX_PARTIAL_WIDTH; i < MAX_PARTIAL_WIDTH + 2; i++)
        slopes[i + MAX_PARTIAL_WIDTH] = read_profile(&profile, i) - read_profile(&profile, i - 1);
    const float noise = fmax(compute_median(curvatures, 2 * BACKGROUND_RADIUS + 1), MIN_HEIGHT);
    float height = 0;
#pragma unroll 1
    for (int width = 1; width <= MAX_PARTIAL_WIDTH; width++)
#pragma unroll 1
        for (int position = 0; position < width && height == 0; position++) {
            const struct run run =
                measure_run(slopes + MAX_PARTIAL_WIDTH - position, width, position);
            if (run.ends > 4.5f * (width + 1) / 2 * (run.misfit - noise) &&
                run.ends > 4.5f * sqrt((float)width) * noise && fabs(run.height) > run.peak / 5 &&
                (width == 1 || fabs(column - center) > 2 * width + 2))
                height = run.height;
        }
    heights[SEGMENT_LINE * column_count + column] = height;
}

/* A grain stays in one column at its trace's extremum, for longer near the axis, and then moves to
 * the next. A stripe stays longer than that, or never moves. `angular_range` is in radians. */
bool exceeds_grain_duration(global const float *heights, int segment_count, int column_count,
                            float radius, float angular_range, float sign)
{
    int stationary_count = 0, moved_count = 0;
    for (int i = 0; i < segment_count; i++) {
        const struct line line =
            get_line(heights, get_global_id(1) * segment_count + i, column_count);
        if (sign * read_at_offset(line, 0) > 0)
            stationary_count++;
        else
            moved_count +=
                sign * read_at_offset(line, -1) > 0 || sign * read_at_offset(line, 1) > 0;
    }
    const float grain_duration = fmax(5, 4 / sqrt(fmax(radius, 1)) * segment_count / angular_range);
    return stationary_count >= fmin(grain_duration, 3 + 2 * moved_count);
}

bool is_real_ring(const struct edges *edges)
{
    return (fabs(read_at_offset(edges->excess, 0)) > 2 * read_at_offset(edges->spread, 0) ||
            fabs(read_at_offset(edges->excess, 1)) > 2 * read_at_offset(edges->spread, 1)) &&
           is_symmetric(edges);
}

float compute_side_median(struct line line, int step)
{
    float values[TREND_RADIUS];
    for (int i = 0; i < TREND_RADIUS; i++)
        values[i] = read_at_offset(line, step * (i + 1));
    return compute_median(values, TREND_RADIUS);
}

float compute_min_side_median(struct line line, int span)
{
    return fmin(compute_side_median(line, -span), compute_side_median(line, span));
}

/* A wide cluster must lack noise too, which distinguishes it from a gap in the sample. */
bool is_noisy_or_stuck(struct line jitter, struct line variation)
{
    const float max_jitter = fmax(compute_side_median(jitter, -1), compute_side_median(jitter, 1));
    const float variation_bound = 3 * read_at_offset(variation, 0) + MIN_HEIGHT;
    return read_at_offset(jitter, 0) > 3 * max_jitter + 1e-2f ||
           variation_bound < compute_min_side_median(variation, 1) ||
           (variation_bound < compute_min_side_median(variation, CLUSTER_SPAN) &&
            8 * read_at_offset(jitter, 0) + 1e-3f < compute_min_side_median(jitter, CLUSTER_SPAN));
}

kernel void find_bounds(EDGES_PARAMETERS, int column_count, global const float *heights,
                        int segment_count, float angular_range, global const float *variations,
                        global float2 *bounds)
{
    const int column = get_global_id(0);
    const long row = get_global_id(1);
    const struct edges edges = EDGES(row);
    if (column >= column_count)
        return;
    const float radius = fabs(column - center);
    float2 found = 0;
    if ((exceeds_grain_duration(heights, segment_count, column_count, radius, angular_range, 1) ||
         exceeds_grain_duration(heights, segment_count, column_count, radius, angular_range, -1)) &&
        !is_real_ring(&edges))
        for (int i = 0; i < segment_count; i++) {
            const float height = 1.25f * heights[(row * segment_count + i) * column_count + column];
            found = (float2)(fmin(found.x, height), fmax(found.y, height));
        }
    if (found.y - found.x > MAX_BOUNDS_WIDTH ||
        is_noisy_or_stuck(edges.jitter, get_line(variations, row, column_count)))
        found = (float2)(-INFINITY, INFINITY);
    bounds[row * column_count + column] = found;
}

float compute_activity(const struct edges *edges, int offset)
{
    return fabs(read_at_offset(edges->excess, offset)) + read_at_offset(edges->spread, offset);
}

bool is_strong_on_both_sides(struct line offsets, float center)
{
    float value = 0, mirrored_value = 0;
    for (int i = -4; i <= 4; i++) {
        value = fmax(value, fabs(read_at_offset(offsets, i)));
        mirrored_value =
            fmax(mirrored_value, fabs(read_mirrored(offsets, floor(2 * center + 0.5f), i)));
    }
    return fmin(value, mirrored_value) > 0.1f;
}

/* A fringe on a container's wall can resemble a stripe. It has other fringes next to it and
 * mirrored about the axis. Removing one causes a far larger error once Paganin's filter has spread
 * it. */
kernel void find_walls(EDGES_PARAMETERS, int column_count, global const float *offsets,
                       global const float2 *bounds, int is_unblurred, global float *walls)
{
    const int column = get_global_id(0);
    const long row = get_global_id(1), index = row * column_count + column;
    const struct edges edges = EDGES(row);
    if (column >= column_count)
        return;
    float neighborhood[2 * BACKGROUND_RADIUS + 1], value = 0, mirrored_value = 0;
#pragma unroll 1
    for (int i = -BACKGROUND_RADIUS; i <= BACKGROUND_RADIUS; i++)
        neighborhood[i + BACKGROUND_RADIUS] = compute_activity(&edges, 2 * i);
    for (int i = -4; i <= 4; i++) {
        const int x = reflect_index(column + i, 0, column_count),
                  before = reflect_index(x - 1, 0, column_count);
        if (!has_bounds(bounds[row * column_count + x]) &&
            !has_bounds(bounds[row * column_count + before]))
            value = fmax(value, compute_activity(&edges, i));
    }
    const int pivot = floor(2 * center + 1);
#pragma unroll 1
    for (int i = -10; i <= 10; i++)
        mirrored_value = fmax(mirrored_value, fabs(read_mirrored(edges.excess, pivot, i)) +
                                                  read_mirrored(edges.spread, pivot, i));
    const float median_activity =
        fmax(compute_median(neighborhood, 2 * BACKGROUND_RADIUS + 1), MIN_HEIGHT);
    const float size =
        fmin(fabs(offsets[index]) + bounds[index].y - bounds[index].x, MAX_BOUNDS_WIDTH);
    walls[index] =
        fmin(value, mirrored_value) >
            fmax(5 * median_activity, (is_unblurred ? 0.25f : 2) * size) ||
        (is_unblurred && is_strong_on_both_sides(get_line(offsets, row, column_count), center));
}

kernel void exclude_walls(global const float *walls, int column_count, global float *offsets,
                          global float2 *bounds)
{
    const long index = get_global_id(1) * column_count + get_global_id(0);
    if (get_global_id(0) < column_count && walls[index] > 0) {
        offsets[index] = 0;
        bounds[index] = 0;
    }
}

/* -1 or `column_count` if there is none. */
int find_next_valid_column(global const float2 *bounds, int column_count, int start, int side)
{
    int x = clamp(start + side, -1, column_count);
    while (x >= 0 && x < column_count && has_bounds(bounds[x]))
        x += side;
    return x;
}

/* A cubic through the surrounding valid columns, if they are close; else a line. */
void compute_interpolation(global const float2 *bounds, int column_count, int column, int nodes[4],
                           float weights[4])
{
    nodes[1] = find_next_valid_column(bounds, column_count, column, -1);
    nodes[0] = find_next_valid_column(bounds, column_count, nodes[1], -1);
    nodes[2] = find_next_valid_column(bounds, column_count, column, 1);
    nodes[3] = find_next_valid_column(bounds, column_count, nodes[2], 1);
    const bool is_cubic = nodes[0] >= 0 && nodes[3] < column_count && nodes[3] - nodes[0] <= 6;
    const bool is_used[4] = {is_cubic, nodes[1] >= 0, nodes[2] < column_count, is_cubic};
    for (int i = 0; i < 4; i++) {
        weights[i] = is_used[i] || (i == 1 && !is_used[2]);
        for (int j = 0; j < 4; j++)
            if (j != i && is_used[i] && is_used[j])
                weights[i] *= (float)(column - nodes[j]) / (nodes[i] - nodes[j]);
    }
    for (int i = 0; i < 4; i++)
        nodes[i] = is_used[i] ? nodes[i] : column;
}

#define CORRECTION_PARAMETERS                                                                      \
    global float *sinograms, long origin, int projection_count, int column_count,                  \
        global const int *angle_order, global const float *offsets, global const float2 *bounds,   \
        global float *residuals

/* For the columns with bounds: their difference from their neighbours, [row][column][angle]. */
kernel void find_residuals(CORRECTION_PARAMETERS)
{
    const int column = get_global_id(0), first = get_global_id(1) * PROJECTIONS_PER_ITEM;
    const long row = get_global_id(2);
    offsets += row * column_count;
    bounds += row * column_count;
    if (column >= column_count || !has_bounds(bounds[column]))
        return;
    int nodes[4];
    float weights[4];
    compute_interpolation(bounds, column_count, column, nodes, weights);
    for (int i = first; i < min(first + PROJECTIONS_PER_ITEM, projection_count); i++) {
        global const float *line =
            sinograms + origin + (row * projection_count + angle_order[i]) * column_count;
        float residual = line[column] - offsets[column];
        for (int j = 0; j < 4; j++)
            residual -= weights[j] * (line[nodes[j]] - offsets[nodes[j]]);
        residuals[(row * column_count + column) * projection_count + i] = residual;
    }
}

/* A running median along the angles follows a stripe that starts and stops, and keeps the detail
 * that the column itself recorded. */
float compute_running_median(global const float *residuals, int projection_count, int angle)
{
    const int radius = min(MAX_MEDIAN_RADIUS, projection_count / 16);
    float window[2 * MAX_MEDIAN_RADIUS + 1];
#pragma unroll 1
    for (int i = -radius; i <= radius; i++)
        window[i + radius] = residuals[reflect_index(angle + i, 0, projection_count)];
    return compute_median(window, 2 * radius + 1);
}

kernel void subtract_stripes(CORRECTION_PARAMETERS)
{
    const int column = get_global_id(0), first = get_global_id(1) * PROJECTIONS_PER_ITEM;
    const long row = get_global_id(2), index = row * column_count + column;
    if (column >= column_count)
        return;
    const float2 bound = bounds[index];
    const float offset = offsets[index];
    if (offset == 0 && !has_bounds(bound))
        return;
    residuals += index * projection_count;
    for (int i = first; i < min(first + PROJECTIONS_PER_ITEM, projection_count); i++) {
        const float remainder =
            !has_bounds(bound) ? 0
            : isinf(bound.x)
                ? residuals[i]
                : clamp(compute_running_median(residuals, projection_count, i), bound.x, bound.y);
        sinograms[origin + (row * projection_count + angle_order[i]) * column_count + column] -=
            offset + remainder;
    }
}
