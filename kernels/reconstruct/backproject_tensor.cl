/* Back-projection on NVIDIA's tensor cores; backproject_local.cl is the portable equivalent.
 *
 * Interpolation weights are the same for every slice, so they form a matrix. A patch of 4 x 6
 * pixels touches at most 8 bins, so one product covers two projections:
 * (16 slices x (8 + 8) bins) times ((8 + 8) bins x 8 pixels). A warp sums PATCHES_X by PATCHES_Y
 * patches. Windows lie in local memory as [projection][slice / 8][bin][8 halves], where any eight
 * consecutive bins load without bank conflicts. */

#define WARPS_X (TILE_X / (4 * PATCHES_X))
#define WARPS (WARPS_X * (TILE_Y / (6 * PATCHES_Y)))
#define PATCHES (PATCHES_X * PATCHES_Y)
#define OCTETS (SLICES / 8)
#define ROW_BYTES (WINDOW * 16)
#define STAGE_BYTES (STAGE * OCTETS * ROW_BYTES)
#define VIEW_STAGES 3 /* being summed, being fetched, being prepared */

/* Adding this leaves a small number's integer part in the low bits. */
#define ROUNDING_BIAS 0x1p23f

static inline float add_rounding_down(float a, float b)
{
    float sum;
    __asm__("add.rm.f32 %0, %1, %2;" : "=f"(sum) : "f"(a), "f"(b));
    return sum;
}

/* The weights of two neighbouring bins for a position relative to the first, as packed halves. */
static inline uint compute_weight_pair(float position)
{
    uint distances, weights;
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(distances) : "f"(position - 1.f), "f"(position));
    __asm__("{.reg .b32 t; abs.f16x2 t, %1; fma.rn.relu.f16x2 %0, t, %2, %3;}"
            : "=r"(weights)
            : "r"(distances), "r"(0xBC00BC00u /* -1 */), "r"(0x3C003C00u /* +1 */));
    return weights;
}

/* Starts copying a stage's windows; each warp takes whole rows. */
static inline void fetch_stage(__global const uint4 *stage, long octet_stride, int bin_count,
                               __local const int *starts, uint buffer)
{
    const int lane = get_local_id(0) % 32, warp = get_local_id(0) / 32;
#pragma unroll
    for (int iteration = 0; iteration < (STAGE * OCTETS + WARPS - 1) / WARPS; iteration++) {
        const int row = iteration * WARPS + warp, stage_index = row / OCTETS;
        if (STAGE * OCTETS % WARPS != 0 && row >= STAGE * OCTETS)
            break;
        __global const uint4 *source = stage + row % OCTETS * octet_stride +
                                       (stage_index * bin_count + starts[stage_index] + lane);
#pragma unroll
        for (int bin = 0; bin < WINDOW; bin += 32)
            if (bin + lane < WINDOW)
                __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(
                                     buffer + row * ROW_BYTES + (bin + lane) * 16),
                                 "l"((ulong)(source + bin)));
    }
}

/* A view holds the step, the minimum position of the tile's first patch, and the offset from it of
 * that patch's first pixel. */
static inline void store_view(tile_view view, __local float4 *views, __local int *starts, int index)
{
    const float min_offset = get_min_offset(view.step, 4, 6);
    views[index] = (float4)(view.step, view.corner + min_offset, -min_offset);
    starts[index] = view.start;
}

/* Adds two projections. `rows` is the start address of this lane's part of the matrix loads. */
static inline void add_pair(float sum[PATCHES][SLICES / 16][3][4], __local const float4 *views,
                            uint rows, float2 warp_corner, float2 pixel, float lane_bin,
                            bool loads_second)
{
    float4 view[2];
    float warp_min_position[2], offsets[2][3];
#pragma unroll
    for (int p = 0; p < 2; p++) {
        view[p] = views[p];
        warp_min_position[p] =
            fma(warp_corner.x, view[p].x, fma(warp_corner.y, view[p].y, view[p].z));
        offsets[p][0] = fma(pixel.x, view[p].x, fma(pixel.y, view[p].y, view[p].w - lane_bin));
        offsets[p][1] = fma(2.f, view[p].y, offsets[p][0]);
        offsets[p][2] = fma(4.f, view[p].y, offsets[p][0]);
    }
#pragma unroll
    for (int patch = 0; patch < PATCHES; patch++) {
        uint bin_bits[2], weights[3][2];
#pragma unroll
        for (int p = 0; p < 2; p++) {
            float min_position = warp_min_position[p];
            if (patch % PATCHES_X)
                min_position = fma(4.f * (patch % PATCHES_X), view[p].x, min_position);
            if (patch / PATCHES_X)
                min_position = fma(6.f * (patch / PATCHES_X), view[p].y, min_position);
            const float rounded = add_rounding_down(min_position, ROUNDING_BIAS);
            const float fraction = min_position - (rounded - ROUNDING_BIAS);
            bin_bits[p] = as_uint(rounded);
#pragma unroll
            for (int third = 0; third < 3; third++)
                weights[third][p] = compute_weight_pair(SNAPPED(fraction + offsets[p][third]));
        }
        const uint row = rows + (loads_second ? bin_bits[1] : bin_bits[0]) * 16;
#pragma unroll
        for (int m = 0; m < SLICES / 16; m++) {
            uint a0, a1, a2, a3;
            __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                             : "=r"(a0), "=r"(a1), "=r"(a2), "=r"(a3)
                             : "r"(row + 2 * m * ROW_BYTES));
#pragma unroll
            for (int third = 0; third < 3; third++)
                __asm__("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                        "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                        : "+f"(sum[patch][m][third][0]), "+f"(sum[patch][m][third][1]),
                          "+f"(sum[patch][m][third][2]), "+f"(sum[patch][m][third][3])
                        : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(weights[third][0]),
                          "r"(weights[third][1]));
        }
    }
}

__kernel __attribute__((reqd_work_group_size(32 * WARPS, 1, 1))) void
backproject(BACKPROJECT_PARAMETERS)
{
    __local uint4 buffers[2 * STAGE_BYTES / 16];
    __local float4 views[VIEW_STAGES * STAGE];
    __local int starts[VIEW_STAGES * STAGE];
    const uint shared = (uint)(size_t)buffers;
    const int item = get_local_id(0), lane = item % 32, warp = item / 32;
    const int2 warp_corner = (int2)(warp % WARPS_X * 4 * PATCHES_X, warp / WARPS_X * 6 * PATCHES_Y);
    const long octet_stride = (long)padded_projection_count * bin_count;
    __global const uint4 *group_rows =
        (__global const uint4 *)packed + get_group_id(2) * OCTETS * octet_stride;
    const uint lane_rows = shared + (lane / 16 * OCTETS + lane / 8 % 2) * ROW_BYTES +
                           lane % 8 * 16 - as_uint(ROUNDING_BIAS) * 16;
    float sum[PATCHES][SLICES / 16][3][4] = {{{{0}}}};

    if (item < 2 * STAGE)
        store_view(get_tile_view(projections[min(item, padded_projection_count - 1)], axis_fraction,
                                 TILE_CORNER),
                   views, starts, item);
    barrier(CLK_LOCAL_MEM_FENCE);
    fetch_stage(group_rows, octet_stride, bin_count, starts, shared);

    for (int first = 0, buffer_index = 0, view_stage = 0; first < padded_projection_count;
         first += STAGE, buffer_index ^= 1) {
        const int next_view_stage = view_stage == VIEW_STAGES - 1 ? 0 : view_stage + 1;
        const int previous_view_stage = view_stage == 0 ? VIEW_STAGES - 1 : view_stage - 1;
        __asm__ volatile("cp.async.wait_all;" ::: "memory");
        barrier(CLK_LOCAL_MEM_FENCE);
        if (first + STAGE < padded_projection_count)
            fetch_stage(group_rows + (long)(first + STAGE) * bin_count, octet_stride, bin_count,
                        starts + next_view_stage * STAGE,
                        shared + (buffer_index ^ 1) * STAGE_BYTES);
        if (item < STAGE && first + 2 * STAGE < padded_projection_count)
            store_view(
                get_tile_view(projections[first + 2 * STAGE + item], axis_fraction, TILE_CORNER),
                views, starts, previous_view_stage * STAGE + item);
#pragma unroll
        for (int stage_index = 0; stage_index < STAGE; stage_index += 2)
            add_pair(sum, views + view_stage * STAGE + stage_index,
                     lane_rows + buffer_index * STAGE_BYTES + stage_index * OCTETS * ROW_BYTES,
                     convert_float2(warp_corner), (float2)(lane / 4 % 4, lane / 16), 2 * (lane % 4),
                     lane >= 16);
        view_stage = next_view_stage;
    }

    const int item_x = get_group_id(0) * TILE_X + warp_corner.x + 2 * (lane % 2);
    const int item_y = get_group_id(1) * TILE_Y + warp_corner.y + lane / 2 % 2;
#pragma unroll
    for (int octet = 0; octet < OCTETS; octet++) {
        const int slice = get_group_id(2) * SLICES + 8 * octet + lane / 4;
        if (slice >= slice_count)
            break;
        const float inverse_gain = 1 / get_half_gain(peaks[slice]);
        __global float *destination =
            slices + (long)entries[first_entry + slice].output_index * height * width;
#pragma unroll
        for (int i = 0; i < PATCHES * 6; i++) {
            const int patch = i / 6, third = i / 2 % 3;
            const int x = item_x + 4 * (patch % PATCHES_X) + i % 2;
            const int y = item_y + 6 * (patch / PATCHES_X) + 2 * third;
            if (x < width && y < height)
                destination[(long)y * width + x] =
                    sum[patch][octet / 2][third][octet % 2 * 2 + i % 2] * scale * inverse_gain;
        }
    }
}
