/* Lays out projections for the FFT. See struct paired_rows. Column u is at index u modulo the
 * length. */

#define INDICES_PER_ITEM 4 /* consecutive ones are a group's width apart */

/* Weights at equal distances either side of the axis add up to 1. */
static inline float get_overlap_weight(float distance, float inverse_half_width)
{
    return 0.5f + 0.5f * sinpi(0.5f * clamp(distance * inverse_half_width, -1.f, 1.f));
}

/* `overlaps` is NULL for a normal field of view; else 1 / signed half-width, by entry. */
__kernel void pad_rows(__global const float *sinograms, int first_sinogram, int projection_count,
                       int column_count, __global const slice_entry *entries, int first_entry,
                       __global const float *overlaps, __global const float *shifts, int first_pair,
                       int length, __global float2 *rows)
{
    const int slice = get_global_id(1), slice_count = get_global_size(1), pair = get_global_id(2);
    const slice_entry entry = entries[first_entry + slice];
    const int even = 2 * (first_pair + pair), odd = min(even + 1, projection_count - 1);
    const int right_end = length - (length - column_count) / 2;
    __global const float *sinogram =
        sinograms + (long)(first_sinogram + entry.sinogram_index) * projection_count * column_count;
    __global float2 *row = rows + ((long)pair * slice_count + slice) * length;

#pragma unroll
    for (int i = 0; i < INDICES_PER_ITEM; i++) {
        const int index =
            (get_group_id(0) * INDICES_PER_ITEM + i) * get_local_size(0) + get_local_id(0);
        if (index >= length)
            break;
        const int column = index < right_end ? min(index, column_count - 1) : 0;
        float2 value = (float2)(sinogram[(long)even * column_count + column],
                                sinogram[(long)odd * column_count + column]);
        if (overlaps) {
            const float distance = column - entry.center_integer - entry.center_fraction;
            value.x *= get_overlap_weight(distance - shifts[even], overlaps[first_entry + slice]);
            value.y *= get_overlap_weight(distance - shifts[odd], overlaps[first_entry + slice]);
        }
        row[index] = value;
    }
}
