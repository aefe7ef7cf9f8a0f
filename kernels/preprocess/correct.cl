/* Flat and dark correction, which repairs invalid pixels and clamps those at the dark level. */

/* Larger values are treated as not finite, since sums of them could overflow. */
#define MAX_VALUE 1e15f
#define CLAMPED_TRANSMISSION 1e-5f
#define REPAIR_RADIUS 64

struct detector {
    struct samples samples;
    global const float *darks, *responses;
    global const float2 *flat_positions; /* group, and fraction of the next; from this block on */
    global const float *beam_levels;     /* relative to the flats; from this block on */
    float min_signal;                    /* a signal up to this is at the dark level */
    bool is_attenuation;
};

long get_plane_index(const struct detector *detector, int row, int column)
{
    return (long)(row - detector->samples.first_row) * detector->samples.column_count + column;
}

float get_response(const struct detector *detector, int frame, long pixel)
{
    const long plane_size = get_plane_index(detector, detector->samples.end_row, 0);
    const float2 position = detector->flat_positions[frame];
    global const float *response = detector->responses + (int)position.x * plane_size + pixel;
    const float interpolated =
        position.y > 0 ? fma(position.y, response[plane_size] - *response, *response) : *response;
    return interpolated * detector->beam_levels[frame];
}

/* NAN if the pixel is invalid or off the detector; -INFINITY if it is at the dark level. */
float load_corrected(const struct detector *detector, int frame, int row, int column)
{
    const struct samples *samples = &detector->samples;
    if (column < 0 || column >= samples->column_count || row < samples->first_row ||
        row >= samples->end_row)
        return NAN;
    const long pixel = get_plane_index(detector, row, column);
    const float signal = samples_load(samples, samples_get_index(samples, frame, row, column)) -
                         detector->darks[pixel];
    const float value = signal / get_response(detector, frame, pixel);
    if (!(fabs(value) < MAX_VALUE))
        return NAN;
    return signal > detector->min_signal ? value : -INFINITY;
}

/* The transmission of half a count, if counts are integers. */
float get_clamp_level(const struct detector *detector, int frame, int row, int column)
{
    if (detector->min_signal <= 0)
        return CLAMPED_TRANSMISSION;
    return detector->min_signal /
           get_response(detector, frame, get_plane_index(detector, row, column));
}

/* The minimum of the neighbours that have a signal, so that a single drop-out causes no streak. */
float clamp_pixel(const struct detector *detector, int frame, int row, int column)
{
    float min_value = INFINITY;
#pragma unroll 1
    for (int side = 0; side < 4; side++) {
        const int step = side % 2 * 2 - 1;
        const float value = load_corrected(detector, frame, row + (side < 2 ? 0 : step),
                                           column + (side < 2 ? step : 0));
        if (isfinite(value))
            min_value = fmin(min_value, value);
    }
    return isfinite(min_value) ? min_value : get_clamp_level(detector, frame, row, column);
}

/* Between the nearest valid pixels on both sides, or from the only one; NAN if there is none. */
float interpolate_pixel(const struct detector *detector, int frame, int row, int column, int2 step,
                        int radius, bool needs_both_sides)
{
    float sum = 0, weight_sum = 0;
#pragma unroll 1
    for (int side = -1; side <= 1; side += 2) {
        float value = NAN;
        int2 position = (int2)(column, row);
        int distance = 0;
        for (; distance < radius && isnan(value); distance++) {
            position += side * step;
            value = load_corrected(detector, frame, position.y, position.x);
        }
        if (isinf(value))
            value = get_clamp_level(detector, frame, position.y, position.x);
        if (needs_both_sides || !isnan(value)) {
            sum += value / distance;
            weight_sum += 1.0f / distance;
        }
    }
    return weight_sum > 0 ? sum / weight_sum : NAN;
}

/* Tries both neighbours in the row, both in the column, the row further out, then the column. */
float repair_pixel(const struct detector *detector, int frame, int row, int column)
{
#pragma unroll 1
    for (int attempt = 0; attempt < 4; attempt++) {
        const int2 step = attempt % 2 ? (int2)(0, 1) : (int2)(1, 0);
        const float value = interpolate_pixel(detector, frame, row, column, step,
                                              attempt == 2 ? REPAIR_RADIUS : 1, attempt < 2);
        if (!isnan(value))
            return value;
    }
    return detector->is_attenuation ? 0.0f : 1.0f;
}

#define EACH_FRAME(load)                                                                           \
    (float8)(load(0), load(1), load(2), load(3), load(4), load(5), load(6), load(7))

/* The common types skip the switch, so that a GPU has all eight loads in flight at once. */
float8 samples_load8(const struct samples *samples, int frame, int last, int row, int column)
{
    const long first = samples_get_index(samples, frame, row, column);
    const long stride = (long)(samples->end_row - samples->first_row) * samples->column_count;
#define GET_INDEX(i) (first + min(i, last) * stride)
#define LOAD_USHORT(i) (float)((global const ushort *)samples->bytes)[GET_INDEX(i)]
#define LOAD_FLOAT(i) ((global const float *)samples->bytes)[GET_INDEX(i)]
    if (samples->type == SAMPLE_UINT16 && !samples->is_swapped)
        return EACH_FRAME(LOAD_USHORT);
    if (samples->type == SAMPLE_FLOAT32 && !samples->is_swapped)
        return EACH_FRAME(LOAD_FLOAT);
    float8 values = 0;
#pragma unroll 1
    for (int i = 0; i < FRAMES_PER_ITEM; i++)
        values = (float8)(values.s1234, values.s567, samples_load(samples, GET_INDEX(i)));
    return values;
}

/* Rotates through the lanes, as indexing them would move the vector out of the registers. */
float8 replace_faulty_pixels(const struct detector *detector,
                             const struct pixel_counters *pixel_counters, float8 values,
                             int8 is_faulty, int frame, int last, int row, int column)
{
    uint repaired_count = 0, clamped_count = 0;
#pragma unroll 1
    for (int i = 0; i < FRAMES_PER_ITEM; i++) {
        float value = values.s0;
        if (is_faulty.s0 && i <= last) {
            const bool is_invalid = !(fabs(value) < MAX_VALUE);
            value = is_invalid ? repair_pixel(detector, frame + i, row, column)
                               : clamp_pixel(detector, frame + i, row, column);
            repaired_count += is_invalid;
            clamped_count += !is_invalid;
        }
        values = (float8)(values.s1234, values.s567, value);
        is_faulty = is_faulty.s12345670;
    }
    pixel_counters_add(pixel_counters, COUNTER_REPAIRED, row, repaired_count);
    pixel_counters_add(pixel_counters, COUNTER_CLAMPED, row, clamped_count);
    return values;
}

kernel void correct_frames(SAMPLES_PARAMETERS, global const float *darks,
                           global const float *responses, int flat_group_count,
                           global const float2 *flat_positions, global const float *beam_levels,
                           int first_projection, float min_signal, int is_attenuation,
                           PIXEL_COUNTERS_PARAMETERS, IMAGE_VIEW_PARAMETERS(destination))
{
    const struct detector detector = {SAMPLES,
                                      darks,
                                      responses,
                                      flat_positions + first_projection,
                                      beam_levels + first_projection,
                                      min_signal,
                                      is_attenuation};
    const struct pixel_counters pixel_counters = PIXEL_COUNTERS;
    const struct image_view destination = IMAGE_VIEW(destination);
    const int column = get_global_id(0), row = destination.first_row + get_global_id(1);
    const int frame = get_global_id(2) * FRAMES_PER_ITEM,
              last = destination.frame_count - 1 - frame;
    if (column >= column_count)
        return;

    const long pixel = get_plane_index(&detector, row, column);
#define GET_RESPONSE(i) get_response(&detector, frame + min(i, last), pixel)
#define GET_BEAM_LEVEL(i) detector.beam_levels[frame + min(i, last)]
    const float8 response = flat_group_count > 1 ? EACH_FRAME(GET_RESPONSE)
                                                 : responses[pixel] * EACH_FRAME(GET_BEAM_LEVEL);
    const float8 signal = samples_load8(&detector.samples, frame, last, row, column) - darks[pixel];
    float8 values = signal / response;
    const int8 is_faulty = !(fabs(values) < MAX_VALUE) | (signal <= min_signal);
    if (any(is_faulty))
        values = replace_faulty_pixels(&detector, &pixel_counters, values, is_faulty, frame, last,
                                       row, column);
    image_view_store8(&destination, frame, row, column, values);
}
