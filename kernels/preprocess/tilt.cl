/* Six-point Lagrange interpolation: exact up to the fifth degree, so it hardly blurs. */
#define TAP_COUNT 6
#define TAPS_BEFORE 2

void compute_lagrange_weights(float fraction, float weights[TAP_COUNT])
{
#pragma unroll
    for (int tap = 0; tap < TAP_COUNT; tap++) {
        float product = 1;
        int divisor = 1;
#pragma unroll
        for (int other = 0; other < TAP_COUNT; other++)
            if (other != tap) {
                product *= fraction - (other - TAPS_BEFORE);
                divisor *= tap - other;
            }
        weights[tap] = product * (1.0f / divisor);
    }
}

kernel void rotate_frames(IMAGE_VIEW_PARAMETERS(source), float fixed_column, float fixed_row,
                          float sine, float cosine_minus_one, int is_attenuation,
                          IMAGE_VIEW_PARAMETERS(destination))
{
    const struct image_view source = IMAGE_VIEW(source), destination = IMAGE_VIEW(destination);
    const int column = get_global_id(0), row = destination.first_row + get_global_id(1);
    const int first_frame = get_global_id(2) * FRAMES_PER_ITEM;
    if (column >= destination.column_count)
        return;

    /* The displacement is small, so its fraction is more precise than the position's would be. */
    const float x = column - fixed_column, y = row - fixed_row;
    const float2 displacement =
        (float2)(x * cosine_minus_one + y * sine, y * cosine_minus_one - x * sine);
    const float2 integer_part = floor(displacement);
    float column_weights[TAP_COUNT], row_weights[TAP_COUNT];
    compute_lagrange_weights(displacement.x - integer_part.x, column_weights);
    compute_lagrange_weights(displacement.y - integer_part.y, row_weights);
    const int left = column + (int)integer_part.x - TAPS_BEFORE,
              top = row + (int)integer_part.y - TAPS_BEFORE;

#pragma unroll 1
    for (int frame = first_frame;
         frame < min(first_frame + FRAMES_PER_ITEM, destination.frame_count); frame++) {
        float sum = 0, min_value = INFINITY;
#pragma unroll
        for (int j = 0; j < TAP_COUNT; j++) {
            global const float *line = image_view_get_nearest_row(&source, frame, top + j);
            float line_sum = 0;
#pragma unroll
            for (int i = 0; i < TAP_COUNT; i++) {
                const float value = line[clamp(left + i, 0, source.column_count - 1)];
                line_sum = fma(column_weights[i], value, line_sum);
                if (i / 2 == 1 && j / 2 == 1)
                    min_value = fmin(min_value, value);
            }
            sum = fma(row_weights[j], line_sum, sum);
        }
        /* Beside an opaque edge, the undershoot must not reach zero transmission. */
        image_view_store(&destination, frame, row, column,
                         is_attenuation ? sum : fmax(sum, 0.5f * min_value));
    }
}

kernel void shift_rows(IMAGE_VIEW_PARAMETERS(source), global const float *shifts,
                       int first_projection, int is_attenuation, IMAGE_VIEW_PARAMETERS(destination))
{
    const struct image_view source = IMAGE_VIEW(source), destination = IMAGE_VIEW(destination);
    const int column = get_global_id(0), row = destination.first_row + get_global_id(1);
    const int frame = get_global_id(2);
    if (column >= destination.column_count)
        return;

    const float shift = shifts[first_projection + frame], integer_part = floor(shift);
    const int top = row + (int)integer_part - TAPS_BEFORE;
    float weights[TAP_COUNT], sum = 0, min_value = INFINITY;
    compute_lagrange_weights(shift - integer_part, weights);
#pragma unroll
    for (int tap = 0; tap < TAP_COUNT; tap++) {
        const float value = image_view_get_nearest_row(&source, frame, top + tap)[column];
        sum = fma(weights[tap], value, sum);
        if (tap / 2 == 1)
            min_value = fmin(min_value, value);
    }
    image_view_store(&destination, frame, row, column,
                     is_attenuation ? sum : fmax(sum, 0.5f * min_value));
}
