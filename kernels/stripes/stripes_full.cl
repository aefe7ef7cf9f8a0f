/* Finds stripes that keep one offset over the angles. Each search proposes offsets for columns.
 * A real ring around the axis is stationary too, but it shows on both sides of the axis, and
 * its projection does not return to its initial level. */

#define ERROR_PER_SPREAD 0.08f  /* half the standard error of a median of 32 segments */
#define MAX_PATTERN_NOISE 2e-3f /* more noise than this may be the sample's own layers */
#define MAX_STEP_PAIR_WIDTH 128

/* Over all segments. */
struct edges {
    struct line excess, jump, spread, jitter;
    float flat_noise_ratio; /* the flats' noise in an edge, divided by the jitter */
    float center;
};

#define EDGES_PARAMETERS                                                                           \
    global const float *excesses, global const float *jumps, global const float *spreads,          \
        global const float *jitters, float flat_noise_ratio, float center
#define EDGES(row)                                                                                 \
    {get_line(excesses, row, column_count),                                                        \
     get_line(jumps, row, column_count),                                                           \
     get_line(spreads, row, column_count),                                                         \
     get_line(jitters, row, column_count),                                                         \
     flat_noise_ratio,                                                                             \
     center}

/* Reflection reverses an edge's sign. */
float read_edge(const struct edges *edges, int step, int span)
{
    const struct line line = edges->excess;
    const int right = reflect_index(line.column + step * span, 0, line.column_count);
    const int left = reflect_index(line.column + (step - 1) * span, 0, line.column_count);
    return sign((float)(right - left)) * line.values[max(left, right)];
}

float estimate_error(const struct edges *edges, int span)
{
    return ERROR_PER_SPREAD * compute_background(edges->spread, span);
}

float estimate_noise(const struct edges *edges, int span)
{
    return fmax(fmax(compute_background(edges->excess, span), estimate_error(edges, span)),
                edges->flat_noise_ratio * read_at_offset(edges->jitter, 0));
}

float find_mirrored_maximum(const struct edges *edges, int radius)
{
    float maximum = 0;
#pragma unroll 1
    for (int i = -radius; i <= radius; i++)
        maximum =
            fmax(maximum, fabs(read_mirrored(edges->excess, floor(2 * edges->center + 1), i)));
    return maximum;
}

bool is_symmetric(const struct edges *edges)
{
    return compute_mirror_correlation(edges->excess, floor(2 * edges->center + 1.5f), 8, 1, -1) >
           0.7f;
}

bool is_steady(const struct edges *edges, struct run run, int width, int position, int span)
{
    for (int i = 0; i <= width; i++)
        if (!(read_at_offset(edges->spread, (i - position) * span) < run.peak / 2))
            return false;
    return true;
}

/* The less a run resembles a stripe, the lower the limit on the edges mirrored about the axis. */
bool is_ring_artifact(const struct edges *edges, struct run run, int width, int position, int span,
                      float noise)
{
    if (find_mirrored_maximum(edges, 4 + width * span) < run.peak / 3)
        return true;
    const float tolerance = 2 * fmax(fmin(noise, MAX_PATTERN_NOISE), estimate_error(edges, span));
    if (span > 1 ||
        !((width + 1) * 0.5f * run.misfit < run.peak / 8 + tolerance && run.ends > run.peak / 5))
        return false;
    const float jump = fmax(fabs(read_at_offset(edges->jump, -position)),
                            fabs(read_at_offset(edges->jump, width - position)));
    return (width <= 2 && jump < run.peak / 5 + tolerance) ||
           (!is_symmetric(edges) && fabs(edges->excess.column - edges->center) >= width);
}

/* Runs of up to eight columns, `span` apart; of three, if they need not be steady. */
kernel void propose_narrow(EDGES_PARAMETERS, int column_count, global float *proposals, int span,
                           int must_be_steady)
{
    const struct edges edges = EDGES(get_global_id(1));
    if (get_global_id(0) >= column_count)
        return;
    float slopes[2 * MAX_RUN_WIDTH + 2];
    for (int i = 0; i < 2 * MAX_RUN_WIDTH + 2; i++)
        slopes[i] = read_edge(&edges, i - MAX_RUN_WIDTH, span);
    const float noise = estimate_noise(&edges, span);
    float proposal = 0, min_uncertainty = INFINITY;
#pragma unroll 1
    for (int width = 1; width <= (must_be_steady ? MAX_RUN_WIDTH : 3); width++)
#pragma unroll 1
        for (int position = 0; position < width; position++) {
            const struct run run = measure_run(slopes + MAX_RUN_WIDTH - position, width, position);
            const float misfit_weight = (width + 1) * 0.5f,
                        uncertainty = misfit_weight * run.misfit + width * noise;
            if (uncertainty < min_uncertainty && fabs(run.height) > 1.5f * uncertainty &&
                run.peak > 6 * misfit_weight * (run.misfit - 1.5f * noise) &&
                run.peak > 4.5f * sqrt((float)width) * noise &&
                (!must_be_steady || is_steady(&edges, run, width, position, span)) &&
                is_ring_artifact(&edges, run, width, position, span, noise)) {
                proposal = run.height;
                min_uncertainty = uncertainty;
            }
        }
    proposals[get_global_id(1) * column_count + get_global_id(0)] = proposal;
}

/* Single columns among many edges, by the smaller of their two edges. */
kernel void propose_spikes(EDGES_PARAMETERS, int column_count, global float *proposals)
{
    const struct edges edges = EDGES(get_global_id(1));
    if (get_global_id(0) >= column_count)
        return;
    const float rise = read_edge(&edges, 0, 1), fall = -read_edge(&edges, 1, 1);
    const float size = fmin(fabs(rise), fabs(fall));
    const float noise = estimate_noise(&edges, 1);
    const bool is_closed = fabs(rise - fall) < 0.3f * size + 2 * noise;
    /* A valid column between two stripes has both edges too, but they belong to its neighbours. */
    const bool is_gap = fmin(-sign(rise) * read_edge(&edges, -1, 1),
                             sign(rise) * read_edge(&edges, 2, 1)) >= size / 2;
    const bool found =
        rise * fall > 0 && size > 4 * noise && !is_gap &&
        (find_mirrored_maximum(&edges, 4) < size / 2 || (is_closed && !is_symmetric(&edges)));
    proposals[get_global_id(1) * column_count + get_global_id(0)] =
        found ? copysign(size, rise) : 0;
}

/* Isolated sharp edges: their excess, and whether they are certainly not a real boundary. */
kernel void find_steps(EDGES_PARAMETERS, int column_count, global float2 *steps)
{
    const struct edges edges = EDGES(get_global_id(1));
    if (get_global_id(0) >= column_count)
        return;
    const float excess = read_at_offset(edges.excess, 0), size = fabs(excess);
    const float jump = fabs(read_at_offset(edges.jump, 0));
    bool is_step = size > 3 * jump && size > read_at_offset(edges.spread, 0);
    for (int i = -2; i <= 2; i++)
        is_step &= i == 0 || size > 4 * fabs(read_at_offset(edges.excess, i));
    is_step = is_step && size > 8 * estimate_noise(&edges, 1);
    const bool is_certain = size > 15 * jump || find_mirrored_maximum(&edges, 3) < size / 4;
    steps[get_global_id(1) * column_count + get_global_id(0)] =
        (float2)(is_step ? excess : 0, is_certain);
}

/* Wide stripes: from a step to where the steps have cancelled. One work-item scans each row. */
kernel void propose_wide(global const float2 *steps, float center, int column_count,
                         global float *proposals)
{
    steps += get_global_id(0) * column_count;
    proposals += get_global_id(0) * column_count;
    for (int x = 0; x < column_count; x++)
        proposals[x] = 0;
    for (int first = 1; first < column_count; first++) {
        float remainder = steps[first].x, peak = fabs(remainder);
        int end = first;
        while (peak > 0 && fabs(remainder) >= 0.2f * peak &&
               end < min(first + MAX_STEP_PAIR_WIDTH, column_count - 1)) {
            remainder += steps[++end].x;
            peak = fmax(peak, fabs(remainder));
        }
        if (!(fabs(remainder) < 0.2f * peak))
            continue;
        if (fabs((first + end - 1) * 0.5f - center) > 1 && steps[first].y + steps[end].y > 0) {
            float level = 0;
            for (int x = first; x < end; x++) {
                level += steps[x].x;
                proposals[x] = level - remainder * (x - first + 1) / (end - first + 1);
            }
        }
        first = end;
    }
}

/* A faint pattern in all the columns nearby, if it is uniform, steady, above the noise, and
 * uncorrelated with its mirror image about the axis. */
kernel void propose_faint(global const float *deviations, global const float *spreads,
                          global const float *jitters, float min_jitter_ratio, float center,
                          int column_count, global float *proposals)
{
    const long row = get_global_id(1), index = row * column_count + get_global_id(0);
    const struct line deviation = get_line(deviations, row, column_count);
    if (get_global_id(0) >= column_count)
        return;
    float2 sums = 0;
#pragma unroll 1
    for (int i = -BACKGROUND_RADIUS; i <= BACKGROUND_RADIUS; i++)
        sums += (float2)(fabs(read_at_offset(deviation, i)),
                         read_at_offset(get_line(spreads, row, column_count), i));
    const float mean = sums.x / (2 * BACKGROUND_RADIUS + 1);
    const float level = fmin(compute_background(deviation, 1), compute_background(deviation, 2));
    const bool found = level > min_jitter_ratio * jitters[index] + MIN_HEIGHT && level < 0.02f &&
                       mean < 2.25f * level && sums.y < 2.5f * sums.x &&
                       fabs(deviations[index]) < 6 * level &&
                       compute_mirror_correlation(deviation, floor(2 * center + 0.5f),
                                                  BACKGROUND_RADIUS, 3, 1) < 0.6f;
    proposals[index] = found ? deviations[index] : 0;
}

/* Columns `span` apart were tested independently, so neighbours must agree: a mean would smear a
 * narrow stripe onto valid columns. Once `bounds` are known, columns that have any are skipped. */
kernel void apply_proposals(global const float *proposals, int span, int skips_bounded_columns,
                            global const float2 *bounds, int column_count, global float *offsets)
{
    const long row = get_global_id(1), index = row * column_count + get_global_id(0);
    if (get_global_id(0) >= column_count || (skips_bounded_columns && has_bounds(bounds[index])))
        return;
    const struct line line = get_line(proposals, row, column_count);
    const float neighborhood[3] = {read_at_offset(line, -span / 2), read_at_offset(line, 0),
                                   read_at_offset(line, span / 2)};
    offsets[index] += compute_median(neighborhood, 3);
}
