/* Portable back-projection for GPUs, from windows in local memory. A work-item sums 2 x 2 pixels,
 * which together touch at most 4 bins, so 4 local reads serve 4 pixels. */

#define GROUP_SIZE (TILE_X * TILE_Y / 4)
#define LOADER_COUNT (GROUP_SIZE / STAGE) /* work-items that fetch each projection */
#define QUAD_COUNT (SLICES / 4)

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
backproject(BACKPROJECT_PARAMETERS)
{
    __local float4 windows[STAGE][QUAD_COUNT][WINDOW];
    __local float4 views[STAGE]; /* step, corner, and the minimum offset of 2 x 2 pixels */
    const int item = get_local_id(0), x = item % (TILE_X / 2) * 2, y = item / (TILE_X / 2) * 2;
    const int loaded_index = item / LOADER_COUNT, loader = item % LOADER_COUNT;
    __global const float4 *group_rows =
        (__global const float4 *)packed +
        get_group_id(2) * padded_projection_count * bin_count * QUAD_COUNT;
    float4 sum[4][QUAD_COUNT];
#pragma unroll
    for (int i = 0; i < 4 * QUAD_COUNT; i++)
        sum[i / QUAD_COUNT][i % QUAD_COUNT] = 0;

    for (int first = 0; first < padded_projection_count; first += STAGE) {
        const tile_view view =
            get_tile_view(projections[first + loaded_index], axis_fraction, TILE_CORNER);
        __global const float4 *source =
            group_rows + ((long)(first + loaded_index) * bin_count + view.start) * QUAD_COUNT;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (loader == 0)
            views[loaded_index] = (float4)(view.step, view.corner, get_min_offset(view.step, 2, 2));
#pragma unroll
        for (int i = 0; i < WINDOW * QUAD_COUNT; i += LOADER_COUNT)
            if (i + loader < WINDOW * QUAD_COUNT)
                windows[loaded_index][(i + loader) % QUAD_COUNT][(i + loader) / QUAD_COUNT] =
                    source[i + loader];
        barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll 2
        for (int stage_index = 0; stage_index < STAGE; stage_index++) {
            const float4 v = views[stage_index];
            const float position = v.z + x * v.x + y * v.y, bin = floor(position + v.w);
            float4 weights[4];
#pragma unroll
            for (int p = 0; p < 4; p++) {
                const float offset =
                    SNAPPED(position - bin + (p % 2 ? v.x : 0) + (p / 2 ? v.y : 0));
                weights[p] = clamp(1.f - fabs(offset - (float4)(0, 1, 2, 3)), 0.f, 1.f);
            }
#pragma unroll
            for (int quad = 0; quad < QUAD_COUNT; quad++) {
                __local const float4 *s = &windows[stage_index][quad][(int)bin];
#pragma unroll
                for (int p = 0; p < 4; p++) {
                    const float4 w = weights[p];
                    sum[p][quad] = sum[p][quad] + w.x * s[0] + w.y * s[1] + w.z * s[2] + w.w * s[3];
                }
            }
        }
    }

    const int item_x = get_group_id(0) * TILE_X + x, item_y = get_group_id(1) * TILE_Y + y;
#pragma unroll
    for (int lane = 0; lane < SLICES; lane++) {
        const int slice = get_group_id(2) * SLICES + lane;
#pragma unroll
        for (int p = 0; p < 4; p++) {
            const float4 s = sum[p][lane / 4];
            const float value = lane % 4 == 0   ? s.x
                                : lane % 4 == 1 ? s.y
                                : lane % 4 == 2 ? s.z
                                                : s.w;
            if (slice < slice_count && item_x + p % 2 < width && item_y + p / 2 < height)
                slices[((long)entries[first_entry + slice].output_index * height + item_y + p / 2) *
                           width +
                       item_x + p % 2] = value * scale;
        }
    }
}
