/* Definitions common to the back-projection kernels. A work-group sums TILE_X by TILE_Y pixels of
 * SLICES slices, STAGE projections at a time; a tile touches at most WINDOW bins of each. */

/* Positions are fixed-point up to a tile's corner, so that wide slices lose no accuracy. */
typedef struct {
    int2 step;   /* bins for each pixel along x and y, times 2^30 */
    long offset; /* the axis's bin, times 2^31 */
} projection;

#define BACKPROJECT_PARAMETERS                                                                     \
    __global const void *packed, __global const projection *projections,                           \
        int padded_projection_count, int bin_count, long axis_fraction, int doubled_x,             \
        int doubled_y, int width, int height, __global const slice_entry *entries,                 \
        int first_entry, int slice_count, __global const uint *peaks, float scale,                 \
        __global float *slices

/* Twice the coordinates of this group's first pixel. */
#define TILE_CORNER                                                                                \
    (int2)(doubled_x + 2 * TILE_X * (int)get_group_id(0),                                          \
           doubled_y + 2 * TILE_Y * (int)get_group_id(1))

typedef struct {
    float2 step;
    float corner; /* where the tile's first pixel projects, relative to `start` */
    int start;    /* the window's first bin */
} tile_view;

/* The minimum position of a block's pixels, relative to its first pixel's. */
static inline float get_min_offset(float2 step, float width, float height)
{
    return fma(width - 1, fmin(step.x, 0.f), (height - 1) * fmin(step.y, 0.f));
}

static inline tile_view get_tile_view(projection p, long axis_fraction, int2 doubled_corner)
{
    const long position = p.offset + axis_fraction + (long)doubled_corner.x * p.step.x +
                          (long)doubled_corner.y * p.step.y;
    const float2 step = convert_float2(p.step) * 0x1p-30f;
    const float fraction = (float)(int)(position & 0x7fffffff) * 0x1p-31f;
    const float start_offset = floor(fraction + get_min_offset(step, TILE_X, TILE_Y) - 0.01f);
    const tile_view view = {step, fraction - start_offset,
                            (int)(position >> 31) + (int)start_offset};
    return view;
}

/* Rounds to SNAP positions per bin; 0 disables rounding. The bias rounds exact ties up. */
#if SNAP
#define SNAPPED(position) (floor((position) * SNAP + (0.5f + SNAP * 0x1p-14f)) * (1.f / SNAP))
#else
#define SNAPPED(position) (position)
#endif

/* The power of two that brings a sinogram's peak to about 2^12. Filtering then cannot reach the
 * maximum of half precision, and values a hundred million times smaller keep their precision. */
static inline float get_half_gain(uint peak_bits)
{
    const int exponent = (int)(peak_bits >> 23) - 127;
    return as_float((clamp(11 - exponent, -126, 126) + 127) << 23);
}
