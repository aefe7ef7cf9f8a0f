/* The Fourier method. A projection's spectrum is a ray of samples through the slice's spectrum.
 * Each block of 2 x 2 grid cells gathers the samples near it, so that sums have a fixed order and
 * one set of weights serves four slices. The slice is real, so only the cells with x from 0 to
 * size / 2 are needed.
 *
 * Samples are float8 [ray][k][slice / 4]: four real parts, then four imaginary ones. They are
 * stored conjugated, so that forward transforms act as inverse ones. Cells are [slice][x][y]. */

/* The maximum distance from a block's middle of a sample that contributes to its cells. */
#define SUPPORT_RADIUS (KERNEL_WIDTH * 0.5f + 0.5f)

static inline float4 compute_kernel_weights(float4 distance)
{
    const float4 z = distance * (2.f / KERNEL_WIDTH), t = fmax(1.f - z * z, 0.f);
    return t * (KERNEL_1 + t * (KERNEL_2 + t * (KERNEL_3 + t * (KERNEL_4 + t * KERNEL_5))));
}

/* Mirrors struct ray_source in gridding.c. */
typedef struct {
    uint phase_step; /* turns for each sample, times 2^32 */
    float weight;
    int ray;
} ray_source;

/* Separates the paired rows, filters them, and moves their origin to the slice's middle. Samples
 * beyond Nyquist repeat the spectrum: they are the images that linear interpolation leaves. */
__kernel void make_rays(__global const float2 *rows, int length, int first_pair, int slice_count,
                        __global const slice_entry *entries, int first_entry,
                        __global const ray_source *sources, int projection_count,
                        __global const float *response, int sample_count, int quad_count,
                        __global float8 *rays)
{
    const int k = get_global_id(0) / quad_count, quad = get_global_id(0) % quad_count;
    const int pair = get_global_id(1), even = 2 * (first_pair + pair);
    if (k >= sample_count)
        return;
    const uint phase_per_column = 0x80000000u / length * 2;
    float2 positive[4], negative[4];
    uint axis_steps[4];
#pragma unroll
    for (int lane = 0; lane < 4; lane++) {
        const int slice = min(4 * quad + lane, slice_count - 1);
        const slice_entry entry = entries[first_entry + slice];
        __global const float2 *row = rows + ((long)pair * slice_count + slice) * length;
        positive[lane] = row[k];
        negative[lane] = row[-k & (length - 1)];
        axis_steps[lane] = entry.center_integer * phase_per_column +
                           (uint)(entry.center_fraction * phase_per_column);
    }
    const float8 a = (float8)(positive[0], positive[1], positive[2], positive[3]);
    const float8 b = (float8)(negative[0], negative[1], negative[2], negative[3]);
    const float4 real[2] = {a.even + b.even, a.odd + b.odd};
    const float4 imaginary[2] = {a.odd - b.odd, b.even - a.even};

#pragma unroll
    for (int i = 0; i < 2; i++) {
        if (even + i == projection_count)
            break;
        const ray_source source = sources[even + i];
        const uint4 turns = (vload4(0, axis_steps) + source.phase_step) * (uint)k;
        const float4 phase = convert_float4(as_int4(turns)) * (M_PI_F * 0x1p-31f);
        const float gain = 0.5f * source.weight * response[k];
        const float4 c = gain * native_cos(phase), s = gain * native_sin(phase);
        rays[((long)source.ray * sample_count + k) * quad_count + quad] =
            (float8)(real[i] * c - imaginary[i] * s, -real[i] * s - imaginary[i] * c);
    }
}

/* Rays are sorted by direction modulo pi. `steps` holds the cells for each sample and their
 * reciprocals; `first_rays` the first ray in each of `sector_count` equal parts of a half turn. */
#define RAY_PARAMETERS                                                                             \
    __global const float8 *rays, int ray_count, int sample_count, int quad_count,                  \
        __global const float4 *steps, __global const int *first_rays, int sector_count,            \
        float radius
#define RAY_ARGUMENTS                                                                              \
    rays, ray_count, sample_count, quad_count, steps, first_rays, sector_count, radius

/* The rays that may pass near a point, as indices that wrap at ray_count. */
static inline int2 find_nearby_rays(float2 point, __global const int *first_rays, int sector_count,
                                    int ray_count)
{
    const float sine = SUPPORT_RADIUS * M_SQRT2_F / length(point);
    if (sine > 0.9f)
        return (int2)(0, ray_count);
    const float spread = asin(sine) * M_1_PI_F, min_direction = atan2pi(point.y, point.x) - spread;
    const float start = min_direction - floor(min_direction);
    const int first = min((int)(start * sector_count), sector_count - 1);
    const int end = (int)((start + 2 * spread) * sector_count) + 1;
    return (int2)(first_rays[first], end > sector_count ? first_rays[end - sector_count] + ray_count
                                                        : first_rays[end]);
}

/* Adds every `stride`-th ray near the block whose middle is `point`. */
static inline void gather_rays(float8 sum[4], float2 point, int quad, int part, int stride,
                               RAY_PARAMETERS)
{
    if (dot(point, point) > radius * radius)
        return;
    const int2 nearby = find_nearby_rays(point, first_rays, sector_count, ray_count);
    for (int i = nearby.x + part; i < nearby.y; i += stride) {
        const int ray = i < ray_count ? i : i - ray_count;
        const float4 step = steps[ray];
        const float2 enter = (point - SUPPORT_RADIUS) * step.zw,
                     leave = (point + SUPPORT_RADIUS) * step.zw;
        const float2 low = fmin(enter, leave), high = fmax(enter, leave);
        const float last = sample_count - 1;
        const int first_k = ceil(clamp(fmax(low.x, low.y), -last, last + 1));
        const int last_k = floor(clamp(fmin(high.x, high.y), -last - 1, last));
        __global const float8 *ray_samples = rays + (long)ray * sample_count * quad_count + quad;
        for (int k = first_k; k <= last_k; k++) {
            float8 sample = ray_samples[abs(k) * quad_count];
            sample.hi *= k < 0 ? -1.f : 1.f;
            const float2 offset = fma((float2)k, step.xy, -point);
            const float4 w =
                compute_kernel_weights(offset.xxyy + (float4)(0.5f, -0.5f, 0.5f, -0.5f));
            sum[0] += w.x * w.z * sample;
            sum[1] += w.x * w.w * sample;
            sum[2] += w.y * w.z * sample;
            sum[3] += w.y * w.w * sample;
        }
    }
}

/* Blocks near the origin intersect most rays, and would finish long after the others. So
 * SHARES work-items split each of those within CORE blocks of it. */
static inline long get_core_index(int2 block, int part, int quad, int quad_count)
{
    return (((part * CORE + block.x) * 2 * CORE + block.y + CORE) * quad_count + quad) * 4;
}

__kernel void grid_core(RAY_PARAMETERS, __global float8 *core)
{
    const int quad = get_global_id(0) % quad_count, part = get_global_id(2);
    const int2 block = (int2)(get_global_id(1), (int)(get_global_id(0) / quad_count) - CORE);
    if (block.y >= CORE)
        return;
    float8 sum[4] = {0, 0, 0, 0};
    gather_rays(sum, convert_float2(2 * block) + 0.5f, quad, part, SHARES, RAY_ARGUMENTS);
#pragma unroll
    for (int cell = 0; cell < 4; cell++)
        core[get_core_index(block, part, quad, quad_count) + cell] = sum[cell];
}

__kernel void grid_cells(RAY_PARAMETERS, __global const float8 *core, int grid_size,
                         int slice_count, __global float4 *cells)
{
    const int quad = get_global_id(0) % quad_count, blocks_x = grid_size / 4 + 1,
              blocks_y = grid_size / 2;
    const int2 block = (int2)(get_global_id(1), get_global_id(0) / quad_count);
    if (block.x >= blocks_x || block.y >= blocks_y)
        return;
    float8 sum[4] = {0, 0, 0, 0};
    /* Sampling the slice aliases the frequencies beyond the grid onto it. */
    for (int alias = 0; alias < 4; alias++) {
        const int2 image = block - blocks_y * (int2)(alias / 2, alias % 2);
        if (image.x >= 0 && image.x < CORE && image.y >= -CORE && image.y < CORE) {
            for (int part = 0; part < SHARES; part++)
#pragma unroll
                for (int cell = 0; cell < 4; cell++)
                    sum[cell] += core[get_core_index(image, part, quad, quad_count) + cell];
        } else {
            gather_rays(sum, convert_float2(2 * image) + 0.5f, quad, 0, 1, RAY_ARGUMENTS);
        }
    }
    const long slice_stride = (long)2 * blocks_x * blocks_y;
#pragma unroll
    for (int x = 0; x < 2; x++) {
        const float8 a = sum[2 * x], b = sum[2 * x + 1];
        const float4 lanes[4] = {(float4)(a.s04, b.s04), (float4)(a.s15, b.s15),
                                 (float4)(a.s26, b.s26), (float4)(a.s37, b.s37)};
#pragma unroll
        for (int lane = 0; lane < 4; lane++)
            if (4 * quad + lane < slice_count)
                cells[(4 * quad + lane) * slice_stride + (long)(2 * block.x + x) * blocks_y +
                      block.y] = lanes[lane];
    }
}

static inline int wrap_index(int index, int grid_size)
{
    return index < 0 ? index + grid_size : index;
}

/* After the transform along y: joins the spectra of two real slice rows into one complex row.
 * `first_y` is relative to the slice's middle. */
__kernel void pair_slice_rows(__global const float2 *cells, int grid_size, int first_y,
                              int pair_count, __global float2 *rows)
{
    const int x = get_global_id(0), pair = get_global_id(1), slice = get_global_id(2);
    if (x > grid_size / 2 || pair >= pair_count)
        return;
    __global const float2 *column = cells + ((long)slice * (grid_size / 2 + 2) + x) * grid_size;
    __global float2 *row = rows + ((long)slice * pair_count + pair) * grid_size;
    const float2 a = column[wrap_index(first_y + 2 * pair, grid_size)];
    const float2 b = column[wrap_index(first_y + 2 * pair + 1, grid_size)];
    if (x == 0 || x == grid_size / 2) {
        row[x] = (float2)(a.x, b.x);
    } else {
        row[x] = (float2)(a.x - b.y, a.y + b.x);
        row[grid_size - x] = (float2)(a.x + b.y, b.x - a.y);
    }
}

/* Crops, and divides by the kernel's transform. `skipped_row_count` is 1 if the first pair's first
 * row lies above the region. */
__kernel void finish_slices(__global const float2 *rows, int grid_size, int first_x, int first_y,
                            int skipped_row_count, int width, int height,
                            __global const float *correction, __global const slice_entry *entries,
                            int first_entry, __global float *slices)
{
    const int x = get_global_id(0), pair = get_global_id(1), slice = get_global_id(2);
    if (x >= width)
        return;
    const float2 value = rows[((long)slice * get_global_size(1) + pair) * grid_size +
                              wrap_index(first_x + x, grid_size)] *
                         correction[abs(first_x + x)];
    __global float *destination =
        slices + (long)entries[first_entry + slice].output_index * height * width + x;
    const int y = 2 * pair - skipped_row_count;
    if (y >= 0)
        destination[(long)y * width] = value.x * correction[abs(first_y + 2 * pair)];
    if (y + 1 < height)
        destination[(long)(y + 1) * width] = value.y * correction[abs(first_y + 2 * pair + 1)];
}
