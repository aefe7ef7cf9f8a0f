/* Prepares the input of back-projection. Packed rows are stored as
 * [slice / LANES][projection][bin][slice % LANES], in half precision if HALF is defined. */

#define PEAK_GROUP_SIZE 256

/* Sets peaks[slice], initially 0, to the bits of the sinogram's maximum magnitude. The bits order
 * as the floats do. */
__kernel __attribute__((reqd_work_group_size(PEAK_GROUP_SIZE, 1, 1))) void
find_peaks(__global const float *sinograms, int first_sinogram, long sample_count,
           __global const slice_entry *entries, int first_entry, __global uint *peaks)
{
    __local uint group_peak;
    const int slice = get_global_id(1);
    __global const float *sinogram =
        sinograms + (first_sinogram + entries[first_entry + slice].sinogram_index) * sample_count;
    if (get_local_id(0) == 0)
        group_peak = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    float peak = 0;
#pragma unroll 8
    for (long i = get_global_id(0); i < sample_count; i += get_global_size(0))
        peak = fmax(peak, fabs(sinogram[i]));
    atomic_max(&group_peak, as_uint(peak));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        atomic_max(&peaks[slice], group_peak);
}

/* Keeps the bins around each slice's axis. Column u of `rows` is at index -u modulo `length`. */
__kernel void pack_rows(__global const float2 *rows, int length, int first_pair, int first_slice,
                        int slice_count, __global const slice_entry *entries, int first_entry,
                        __global const float *weights, __global const uint *peaks, int axis_bin,
                        int bin_count, int padded_projection_count, __global void *packed)
{
    const int bin = get_global_id(0), pair = get_global_id(1), even = 2 * (first_pair + pair);
    if (bin >= bin_count)
        return;
    float values[2][LANES];
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        const int slice = min(lane, slice_count - 1);
        const int column = entries[first_entry + slice].center_integer + bin - axis_bin;
        float2 value = rows[((long)pair * slice_count + slice) * length + (-column & (length - 1))];
#ifdef HALF
        value *= get_half_gain(peaks[first_slice + slice]);
#endif
        values[0][lane] = value.x * weights[even];
        values[1][lane] = value.y * weights[even + 1];
    }
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const long index =
            ((long)(first_slice / LANES) * padded_projection_count + even + i) * bin_count + bin;
#ifdef HALF
        uint4 halves;
        vstore_half8(vload8(0, values[i]), 0, (half *)&halves);
        ((__global uint4 *)packed)[index] = halves;
#else
#pragma unroll
        for (int quad = 0; quad < LANES / 4; quad++)
            ((__global float4 *)packed)[index * (LANES / 4) + quad] = vload4(quad, values[i]);
#endif
    }
}
