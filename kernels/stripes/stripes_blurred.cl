/* Paganin's filter spreads a stripe too wide and too low to be distinguished from the sample. So
 * the filter is inverted along the rows, stripes are removed from that copy, and the changes are
 * filtered and added to the sinograms, which hold transmission meanwhile. */

#define UNBLUR_RADIUS 12 /* even, for the kernel to be exact on parabolas */

#define BLURRED_PARAMETERS                                                                         \
    global float *sinograms, long origin, int projection_count, int column_count,                  \
        global float *unblurred, float decay, global const float *weights, int tap_count,          \
        global const float *offsets, global const float2 *bounds

/* Of the work-item's pixel in its first projection, and just past its last. */
long2 get_item_pixels(int projection_count, int column_count)
{
    const int first = get_global_id(1) * PROJECTIONS_PER_ITEM;
    const int count =
        get_global_id(0) < column_count ? min(PROJECTIONS_PER_ITEM, projection_count - first) : 0;
    const long start =
        (get_global_id(2) * projection_count + first) * column_count + get_global_id(0);
    return (long2)(start, start + count * column_count);
}

kernel void undo_logarithm(BLURRED_PARAMETERS)
{
    const long2 pixels = get_item_pixels(projection_count, column_count);
    for (long index = pixels.x; index < pixels.y; index += column_count)
        sinograms[origin + index] = exp(-sinograms[origin + index]);
}

/* Times 1 + (decay * omega)^2. */
float unblur_pixel(global const float *pixel, int column_count, float decay)
{
    const struct line line = get_line(pixel - get_global_id(0), 0, column_count);
    const float value = read_at_offset(line, 0);
    float sum = 0;
#pragma unroll
    for (int i = UNBLUR_RADIUS; i > 0; i--) {
        const float weight = (i == UNBLUR_RADIUS ? 1.0f : i % 2 ? -2.0f : 2.0f) / (i * i);
        sum = fma(weight, (read_at_offset(line, -i) - value) + (read_at_offset(line, i) - value),
                  sum);
    }
    return fmax(fma(decay * decay, sum, value), 0.1f * value);
}

kernel void unblur(BLURRED_PARAMETERS)
{
    const long2 pixels = get_item_pixels(projection_count, column_count);
    for (long index = pixels.x; index < pixels.y; index += column_count)
        unblurred[index] = -log(unblur_pixel(sinograms + origin + index, column_count, decay));
}

/* The filter's padding cannot be inverted, so the detector's ends are excluded. */
bool was_changed(global const float *offsets, global const float2 *bounds, int column_count,
                 int column)
{
    const long index = get_global_id(2) * column_count + column;
    return column >= UNBLUR_RADIUS && column < column_count - UNBLUR_RADIUS &&
           (offsets[index] != 0 || has_bounds(bounds[index]));
}

kernel void find_changes(BLURRED_PARAMETERS)
{
    if (!was_changed(offsets, bounds, column_count, get_global_id(0)))
        return;
    const long2 pixels = get_item_pixels(projection_count, column_count);
    for (long index = pixels.x; index < pixels.y; index += column_count)
        unblurred[index] =
            exp(-unblurred[index]) - unblur_pixel(sinograms + origin + index, column_count, decay);
}

kernel void blur_changes(BLURRED_PARAMETERS)
{
    const int column = get_global_id(0), first = get_global_id(1) * PROJECTIONS_PER_ITEM;
    const int last = projection_count - 1 - first;
    const long start = (get_global_id(2) * projection_count + first) * column_count;
    if (column >= column_count)
        return;
    /* A whole group visits the same columns, so that it skips the unchanged ones together. */
    const int left = column - (int)get_local_id(0), right = left + (int)get_local_size(0);
    float sums[PROJECTIONS_PER_ITEM] = {0};
    for (int x = max(left - tap_count, 0); x < min(right + tap_count, column_count); x++)
        if (was_changed(offsets, bounds, column_count, x) && abs(x - column) < tap_count) {
#pragma unroll
            for (int i = 0; i < PROJECTIONS_PER_ITEM; i++)
                sums[i] = fma(weights[abs(x - column)],
                              unblurred[start + min(i, last) * column_count + x], sums[i]);
        }
    sinograms += origin + start + column;
#pragma unroll
    for (int i = 0; i < PROJECTIONS_PER_ITEM; i++)
        if (i <= last)
            sinograms[i * column_count] = -log(
                fmax(sinograms[i * column_count] + sums[i], 0.1f * sinograms[i * column_count]));
}
