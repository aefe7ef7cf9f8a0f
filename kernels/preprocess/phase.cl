/* The filter is real, so a row's two halves, each with its padding, pass through it as the
 * real and imaginary parts of one transform. */

#define ROWS_PER_ITEM 8

/* Below this, a filtered transmission is the transforms' rounding error. */
#define MIN_FILTERED 1e-6f
#define MIN_ATTENUATION -30.0f

kernel void pack_halves(IMAGE_VIEW_PARAMETERS(source), int is_attenuation, int half_width,
                        int length, global float2 *lines)
{
    const struct image_view source = IMAGE_VIEW(source);
    const int i = get_global_id(0), row = get_global_id(1), frame = get_global_id(2);
    if (i >= length)
        return;
    global const float *line = image_view_get_row(&source, frame, source.first_row + row);
    const int column = i - (length - half_width) / 2;
    const float2 pair = (float2)(line[clamp(column, 0, source.column_count - 1)],
                                 line[clamp(column + half_width, 0, source.column_count - 1)]);
    lines[((long)frame * (source.end_row - source.first_row) + row) * length + i] =
        is_attenuation ? exp(-fmax(pair, MIN_ATTENUATION)) : pair;
}

/* Each row's taps are summed in the same order, whatever its index within the work-item. */
kernel void convolve_columns(global const float2 *spectra, int source_row_count, int length,
                             global const float *weights, global const int *radii, int margin,
                             int destination_row_count, global float2 *filtered)
{
    const int i = get_global_id(0), first = get_global_id(1) * ROWS_PER_ITEM;
    const long frame = get_global_id(2);
    if (i >= length)
        return;
    const int frequency = min(i, length - i), frequency_count = length / 2 + 1;
    const int radius = radii[frequency];
    spectra += frame * source_row_count * length + i;
    weights += frequency;

    float8 taps = 0, reals = 0, imaginaries = 0;
#pragma unroll 8
    for (int distance = -radius; distance < radius + ROWS_PER_ITEM; distance++) {
        const float weight =
            distance <= radius ? weights[(long)abs(distance) * frequency_count] : 0;
        taps = (float8)(weight, taps.s0123, taps.s456);
        const float2 value =
            spectra[(long)clamp(margin + first + distance, 0, source_row_count - 1) * length];
        reals = fma(taps, (float8)value.x, reals);
        imaginaries = fma(taps, (float8)value.y, imaginaries);
    }

    float real[ROWS_PER_ITEM], imaginary[ROWS_PER_ITEM];
    vstore8(reals, 0, real);
    vstore8(imaginaries, 0, imaginary);
#pragma unroll
    for (int row = 0; row < ROWS_PER_ITEM; row++)
        if (first + row < destination_row_count)
            filtered[(frame * destination_row_count + first + row) * length + i] =
                (float2)(real[row], imaginary[row]);
}

kernel void unpack_halves(global const float2 *lines, int half_width, int length,
                          IMAGE_VIEW_PARAMETERS(destination))
{
    const struct image_view destination = IMAGE_VIEW(destination);
    const int column = get_global_id(0), row = get_global_id(1), frame = get_global_id(2);
    if (column >= half_width)
        return;
    const int reversed = length - (column + (length - half_width) / 2);
    const float2 sums =
        lines[((long)frame * (destination.end_row - destination.first_row) + row) * length +
              reversed];
    const float2 pair = fmax(sums * (1.0f / length), MIN_FILTERED);
    image_view_store(&destination, frame, destination.first_row + row, column, pair.x);
    if (column + half_width < destination.column_count)
        image_view_store(&destination, frame, destination.first_row + row, column + half_width,
                         pair.y);
}
