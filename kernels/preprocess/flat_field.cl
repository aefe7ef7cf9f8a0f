/* Averages darks and groups of flats, and computes each pixel's response to the beam. */

/* Zingers are distinguished from fixed pattern by comparing a pixel's frames, so an accumulator
 * keeps the highest `candidate_count` values (s1 to s3, descending) and the sum of the others (s0).
 */
kernel void accumulate_frames(SAMPLES_PARAMETERS, int first_frame, int end_frame,
                              int accumulated_count, int candidate_count,
                              global float4 *accumulators)
{
    const struct samples samples = SAMPLES;
    const int column = get_global_id(0), row = first_row + get_global_id(1);
    if (column >= column_count)
        return;
    global float4 *accumulator = accumulators + (long)(row - first_row) * column_count + column;
    float values[4];
    vstore4(accumulated_count ? *accumulator : (float4)(0, -INFINITY, -INFINITY, -INFINITY), 0,
            values);
    for (int frame = first_frame; frame < end_frame; frame++) {
        float value = samples_load(&samples, samples_get_index(&samples, frame, row, column));
#pragma unroll
        for (int i = 1; i < 4; i++)
            if (i <= candidate_count && value > values[i]) {
                const float displaced = values[i];
                values[i] = value;
                value = displaced;
            }
        if (accumulated_count + frame - first_frame >= candidate_count)
            values[0] += value;
    }
    *accumulator = vload4(0, values);
}

#define NOISE_RADIUS 8
#define ZINGER_EXCESS 4.0f

/* Whether `excess` is over ZINGER_EXCESS times that of the highest frame in most pixels nearby. */
bool is_zinger(global const float4 *row_accumulators, int column_count, int column,
               float summed_count, float excess)
{
    int votes = 0;
    for (int x = max(column - NOISE_RADIUS, 0); x <= min(column + NOISE_RADIUS, column_count - 1);
         x++)
        votes += excess > ZINGER_EXCESS *
                              (row_accumulators[x].s1 - row_accumulators[x].s0 / summed_count)
                     ? 1
                     : -1;
    return votes > 0;
}

kernel void average_frames(global const float4 *accumulators, int column_count, int frame_count,
                           int candidate_count, float min_excess, global float *means)
{
    const int column = get_global_id(0);
    if (column >= column_count)
        return;
    const long start = (long)get_global_id(1) * column_count;
    float values[4];
    vstore4(accumulators[start + column], 0, values);
    const float summed_count = frame_count - candidate_count;
    float sum = values[0], count = summed_count;
#pragma unroll
    for (int i = 1; i < 4; i++) {
        const float excess = values[i] - values[0] / summed_count;
        if (i <= candidate_count &&
            !(excess > min_excess &&
              is_zinger(accumulators + start, column_count, column, summed_count, excess))) {
            sum += values[i];
            count++;
        }
    }
    means[start + column] = sum / count;
}

kernel void fill_plane(global float *plane, int column_count, float value)
{
    if (get_global_id(0) < column_count)
        plane[(long)get_global_id(1) * column_count + get_global_id(0)] = value;
}

#define DEAD_RADIUS 4
#define DEAD_FRACTION 0.02f

/* A dead pixel's response is NAN. Noise can lift its flat above its dark, so a pixel is also dead
 * if its response is under DEAD_FRACTION of the highest on each side. */
kernel void compute_responses(global const float *flats, global const float *darks,
                              int column_count, float exposure, global float *responses,
                              long first_response)
{
    const int column = get_global_id(0);
    if (column >= column_count)
        return;
    const long index = (long)get_global_id(1) * column_count + column;
    float left_max = 0, right_max = 0;
    for (int i = 1; i <= DEAD_RADIUS; i++) {
        const long left_index = index - min(i, column),
                   right_index = index + min(i, column_count - 1 - column);
        left_max = fmax(left_max, flats[left_index] - darks[left_index]);
        right_max = fmax(right_max, flats[right_index] - darks[right_index]);
    }
    const float response = flats[index] - darks[index];
    const bool is_valid =
        isfinite(response) && response > DEAD_FRACTION * fmin(left_max, right_max);
    responses[first_response + index] = is_valid ? response / exposure : NAN;
}
