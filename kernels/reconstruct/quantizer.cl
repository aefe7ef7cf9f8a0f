/* Masks slices and converts them to the output's type. `voxels` may be `slices` itself. */

/* `max_level` is the integer type's maximum, or 0 for float32. Coordinates are doubled and
 * relative to the axis. Clipped voxels are counted for each work-item's column. */
__kernel void quantize_voxels(__global const float *slices, int width, int height, int doubled_x,
                              int doubled_y, long squared_diameter, float range_min, float gain,
                              int max_level, int rows_per_item, __global void *voxels,
                              __global uint *clipped_counts)
{
    const int x = get_global_id(0), first_y = get_global_id(1) * rows_per_item;
    if (x >= width)
        return;
    const long dx = doubled_x + 2 * x;
    uint clipped_count = 0;
    for (int y = first_y; y < min(first_y + rows_per_item, height); y++) {
        const long index = ((long)get_global_id(2) * height + y) * width + x,
                   dy = doubled_y + 2 * y;
        const bool is_inside = dx * dx + dy * dy <= squared_diameter;
        const float value = is_inside ? slices[index] : 0;
        const float level = rint((value - range_min) * gain),
                    stored = clamp(level, 0.f, (float)max_level);
        if (max_level == 0)
            ((__global float *)voxels)[index] = value;
        else if (max_level == UCHAR_MAX)
            ((__global uchar *)voxels)[index] = (uchar)stored;
        else
            ((__global ushort *)voxels)[index] = (ushort)stored;
        clipped_count += is_inside && max_level != 0 && level != stored;
    }
    if (clipped_count)
        atomic_add(&clipped_counts[x], clipped_count);
}
