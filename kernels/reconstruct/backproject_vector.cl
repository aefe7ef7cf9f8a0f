/* Back-projection for CPUs. One work-item sums a whole tile, with 16 slices in each vector. A
 * stage's windows stay in the first-level cache while the tile's sums are updated. */

__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void backproject(BACKPROJECT_PARAMETERS)
{
    const float16 lane_indices = (float16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const int tile_x = get_group_id(0) * TILE_X, tile_y = get_group_id(1) * TILE_Y;
    const int row_count = min(TILE_Y, height - tile_y), column_count = min(TILE_X, width - tile_x);
    __global const float16 *group_rows =
        (__global const float16 *)packed + get_group_id(2) * padded_projection_count * bin_count;
    float16 sum[TILE_Y][TILE_X];
    for (int i = 0; i < TILE_Y * TILE_X; i++)
        sum[i / TILE_X][i % TILE_X] = 0;

    for (int first = 0; first < padded_projection_count; first += STAGE) {
        tile_view views[STAGE];
        for (int stage_index = 0; stage_index < STAGE; stage_index++)
            views[stage_index] =
                get_tile_view(projections[first + stage_index], axis_fraction, TILE_CORNER);
        __global const char *stage = (__global const char *)(group_rows + (long)first * bin_count);

        for (int y = 0; y < row_count; y++) {
            uint16 offsets[STAGE][TILE_X / 16];
            float16 fractions[STAGE][TILE_X / 16];
            for (int stage_index = 0; stage_index < STAGE; stage_index++)
                for (int part = 0; part < TILE_X / 16; part++) {
                    const tile_view view = views[stage_index];
                    const float16 position = SNAPPED((lane_indices + 16 * part) * view.step.x +
                                                     (view.corner + y * view.step.y));
                    const int16 bin = convert_int16(position);
                    fractions[stage_index][part] = position - convert_float16(bin);
                    offsets[stage_index][part] =
                        as_uint16(bin + (stage_index * bin_count + view.start)) *
                        (uint)sizeof(float16);
                }
            for (int x = 0; x < column_count; x++) {
                float16 total = sum[y][x];
#pragma unroll
                for (int stage_index = 0; stage_index < STAGE; stage_index++) {
                    __global const float16 *s =
                        (__global const float16 *)(stage + ((uint *)offsets[stage_index])[x]);
                    total += s[0] + ((float *)fractions[stage_index])[x] * (s[1] - s[0]);
                }
                sum[y][x] = total;
            }
        }
    }

    const int first_slice = get_group_id(2) * SLICES;
    for (int lane = 0; lane < min(SLICES, slice_count - first_slice); lane++) {
        const long output_index = entries[first_entry + first_slice + lane].output_index;
        for (int y = 0; y < row_count; y++)
            for (int x = 0; x < column_count; x++)
                slices[(output_index * height + tile_y + y) * width + tile_x + x] =
                    ((float *)&sum[y][x])[lane] * scale;
    }
}
