#include "synthetic_scan.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>

constexpr int MAX_BODIES = 6000;
constexpr int FLAT_COUNT = 8;
constexpr int DARK_COUNT = 2;
constexpr int SUBPIXELS = 2;

constexpr double DARK_LEVEL = 100;
constexpr double NOISELESS_BEAM = 10000;

/* An upright elliptic rod, an ellipsoid or a Gaussian cloud. */
struct body {
    enum { SHAPE_ROD, SHAPE_ELLIPSOID, SHAPE_CLOUD } shape;
    double x, y, z, radius, aspect_ratio, rotation, density;
};

static uint64_t next_random_bits(uint64_t *state)
{
    const uint64_t bits = random_get_bits(*state, 0);
    *state += UINT64_C(0x9e3779b97f4a7c15);
    return bits;
}

static double random_uniform(uint64_t *state, double low, double high)
{
    return low + (high - low) * (double)(int64_t)(next_random_bits(state) >> 11) * 0x1p-53;
}

static bool random_bernoulli(uint64_t *state, double probability)
{
    return random_uniform(state, 0, 1) < probability;
}

static double random_approximate_normal(uint64_t *state)
{
    const uint64_t bits = next_random_bits(state), mask = (1 << 21) - 1;
    return (double)(int64_t)((bits & mask) + (bits >> 21 & mask) + (bits >> 43)) * 0x1p-20 - 3;
}

static uint64_t derive_seed(uint64_t seed, uint64_t stream_id, uint64_t first, uint64_t second)
{
    uint64_t state = seed;
    const uint64_t keys[] = {stream_id, first, second, 0};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        state = next_random_bits(&state) + keys[i];
    return state;
}

static void *allocate_zeroed(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        abort();
    return memory;
}

static void select_axis(struct synthetic_params *params, uint64_t *state)
{
    const double column_count = (double)params->column_count, middle = (column_count - 1) / 2;
    const bool is_full_turn = params->pattern != HALF_TURN &&
                              params->pattern != HALF_TURN_WITH_END &&
                              params->pattern != GOLDEN_HALF_TURN;
    const double side = random_bernoulli(state, 0.5) ? 1 : -1;
    if (is_full_turn)
        params->projection_count = 2 * params->projection_count - random_bernoulli(state, 0.3);
    if (is_full_turn && random_bernoulli(state, 0.5)) {
        const double overlap = random_uniform(state, 12, 0.15 * column_count + 12);
        params->center = middle + side * (middle - overlap);
        params->radius = (column_count - overlap) * random_uniform(state, 0.7, 1.1);
        return;
    }
    const double offset =
        random_uniform(state, 0, random_bernoulli(state, 0.2) ? 0.33 : 0.1) * column_count;
    params->center = middle + side * offset;
    params->radius = random_bernoulli(state, 0.3)
                         ? middle * random_uniform(state, 1, 2.5)
                         : (middle - offset) * random_uniform(state, 0.4, 0.95);
}

struct synthetic_params synthetic_params_generate(uint64_t seed)
{
    static const size_t row_counts[] = {1, 1, 2, 3, 4, 8, 16};
    const size_t choice_count = COUNT_OF(row_counts);
    uint64_t state = derive_seed(seed, 0, 0, 0);
    struct synthetic_params params = {.seed = seed, .height = {-0.5, 1.5}};
    params.column_count = (size_t)random_uniform(&state, 128, 640);
    params.row_count = row_counts[(size_t)random_uniform(&state, 0, (double)choice_count)];
    params.projection_count =
        (size_t)fmax((double)params.column_count * random_uniform(&state, 0.3, 1.6), 90);
    params.kind = (enum sample_kind)random_uniform(&state, 0, SAMPLE_KINDS);
    params.pattern = (enum angle_pattern)fmax(random_uniform(&state, -2, ANGLE_PATTERNS), 0);
    select_axis(&params, &state);
    if (params.row_count >= 8 && random_bernoulli(&state, 0.5)) {
        params.height[0] = random_uniform(&state, 0, 0.75);
        params.height[1] = params.height[0] + 0.25;
    }
    params.start = random_bernoulli(&state, 0.5) ? random_uniform(&state, -7, 7) : 0;
    params.is_reversed = random_bernoulli(&state, 0.3);
    params.is_shuffled = random_bernoulli(&state, 0.2);
    params.is_mirrored = random_bernoulli(&state, 0.1);
    params.shifts = random_bernoulli(&state, 0.15) ? random_uniform(&state, 0.5, 4) : 0;
    params.photons = random_bernoulli(&state, 0.8) ? pow(10, random_uniform(&state, 3, 4.7)) : 0;
    params.stripes = random_bernoulli(&state, 0.4) ? random_uniform(&state, 0.002, 0.02) : 0;
    params.drift = random_bernoulli(&state, 0.3) ? random_uniform(&state, 0.01, 0.05) : 0;
    params.has_defects = random_bernoulli(&state, 0.2);
    return params;
}

static double get_row_offset(const struct synthetic_params *params, double fraction)
{
    return (fraction - 0.5) * (double)params->row_count;
}

/* Adds randomly positioned bodies, with sizes and densities up to those of `largest`. */
static void add_random_bodies(struct synthetic_scan *synthetic, uint64_t *state, size_t count,
                              struct body largest, double max_distance)
{
    const struct synthetic_params *params = &synthetic->params;
    for (size_t i = 0; i < count && synthetic->body_count < MAX_BODIES; i++) {
        struct body body = largest;
        body.radius *= random_uniform(state, 0.4, 1);
        body.density *= largest.density < 0 ? 1 : random_uniform(state, -0.5, 1);
        body.aspect_ratio = fmin(random_uniform(state, 0.6, largest.shape == SHAPE_ROD ? 1 : 4), 1);
        body.rotation = random_uniform(state, 0, M_PI);
        const double distance = (max_distance - body.radius) * sqrt(random_uniform(state, 0, 1));
        const double direction = random_uniform(state, 0, 2 * M_PI);
        body.x = distance * cos(direction);
        body.y = distance * sin(direction);
        body.z =
            random_uniform(state, get_row_offset(params, params->height[0]) - largest.radius / 2,
                           get_row_offset(params, params->height[1]) + largest.radius / 2);
        synthetic->bodies[synthetic->body_count++] = body;
    }
}

static void build_sample(struct synthetic_scan *synthetic, uint64_t *state)
{
    const struct synthetic_params *params = &synthetic->params;
    const double radius = params->radius, density = random_uniform(state, 0.25, 0.9) / radius;
    const double sample_height =
        (double)params->row_count * (params->height[1] - params->height[0]);
    const double max_offset = params->kind == SAMPLE_CAPILLARY ? 1 : 0.04 * radius;
    struct body shell = {SHAPE_ROD, .radius = 0.95 * radius, .aspect_ratio = 1, .density = density};
    shell.x = random_uniform(state, -max_offset, max_offset);
    shell.y = random_uniform(state, -max_offset, max_offset);
    if (params->kind == SAMPLE_INCLUSIONS || params->kind == SAMPLE_FRINGES) {
        shell.aspect_ratio = random_uniform(state, 0.8, 1);
        synthetic->bodies[synthetic->body_count++] = shell;
        add_random_bodies(synthetic, state, 10,
                          (struct body){SHAPE_ROD, .radius = radius / 4, .density = density},
                          0.75 * radius);
        add_random_bodies(
            synthetic, state, (size_t)(40 * (1 + 10 * fmin(sample_height / radius, 2))),
            (struct body){SHAPE_ELLIPSOID, .radius = radius / 15, .density = 3 * density},
            0.75 * radius);
    } else if (params->kind == SAMPLE_FOAM) {
        const double bubble = random_uniform(state, 3, 8);
        synthetic->bodies[synthetic->body_count++] = shell;
        add_random_bodies(synthetic, state,
                          (size_t)(0.5 * pow(radius / bubble, 2) * (1 + sample_height / bubble)),
                          (struct body){SHAPE_ELLIPSOID, .radius = bubble, .density = -density},
                          0.9 * radius);
    } else if (params->kind == SAMPLE_SMOOTH) {
        add_random_bodies(
            synthetic, state, (size_t)(60 * (1 + 5 * sample_height / radius)),
            (struct body){SHAPE_CLOUD, .radius = radius / 4, .density = 1.5 * density}, radius);
    } else if (params->kind == SAMPLE_CAPILLARY) {
        shell.radius = fmin(shell.radius, 0.45 * (double)params->column_count);
        shell.density = density * radius / shell.radius;
        synthetic->bodies[synthetic->body_count++] = shell;
        shell.radius *= 0.85;
        shell.density *= -0.7;
        synthetic->bodies[synthetic->body_count++] = shell;
        add_random_bodies(
            synthetic, state, (size_t)(12 * (1 + 20 * sample_height / radius)),
            (struct body){SHAPE_ELLIPSOID, .radius = shell.radius / 10, .density = 2 * density},
            shell.radius);
    }
}

static double get_angle(const struct synthetic_params *params, size_t projection)
{
    const double k = (double)projection, count = (double)params->projection_count;
    const double golden = fmod(k * (sqrt(5) - 1) / 2, 1);
    const double half_turns[ANGLE_PATTERNS] = {[HALF_TURN] =
                                                   k / count * (1 - params->missing / M_PI),
                                               [HALF_TURN_WITH_END] = k / (count - 1),
                                               [FULL_TURN] = 2 * k / count,
                                               [FULL_TURN_WITH_END] = 2 * k / (count - 1),
                                               [SEVERAL_TURNS] = 6 * k / count,
                                               [GOLDEN_HALF_TURN] = golden,
                                               [GOLDEN_FULL_TURN] = 2 * golden};
    return params->start + (params->is_reversed ? -M_PI : M_PI) * half_turns[params->pattern];
}

/* The geometry of one frame. The detector is rotated by the tilt. */
struct exposure {
    const struct synthetic_scan *synthetic;
    enum stack_kind stack;
    size_t frame;
    double axis, slope, cosine;
    struct projected_body {
        double offset, half_width, depth;
    } *projected_bodies;
};

static void project_bodies(struct exposure *exposure)
{
    const struct synthetic_scan *synthetic = exposure->synthetic;
    const double angle = synthetic->scan.angles[exposure->frame];
    const double cosine = cos(angle), sine = sin(angle);
    exposure->axis = synthetic->params.center + synthetic->shifts[exposure->frame];
    exposure->slope = tan(synthetic->params.tilt * M_PI / 180);
    exposure->cosine = 1 / hypot(1, exposure->slope);
    for (size_t i = 0; i < synthetic->body_count; i++) {
        const struct body *body = &synthetic->bodies[i];
        const double width = body->aspect_ratio == 1
                                 ? 1
                                 : hypot(cos(angle + body->rotation),
                                         body->aspect_ratio * sin(angle + body->rotation));
        exposure->projected_bodies[i] =
            (struct projected_body){(body->x * cosine - body->y * sine) / exposure->cosine,
                                    body->radius * width / exposure->cosine,
                                    2 * body->density * body->radius * body->aspect_ratio / width};
    }
}

/* Adds a body's line integrals to a row's subpixels. */
static void render_body(const struct exposure *exposure, size_t index, double row, double *sums)
{
    const struct synthetic_params *params = &exposure->synthetic->params;
    const struct body *body = &exposure->synthetic->bodies[index];
    const struct projected_body projected = exposure->projected_bodies[index];
    const double slope = exposure->slope, cosine = exposure->cosine;
    const double middle = row * slope + projected.offset, half_width = projected.half_width;
    const double height = (row + middle * slope) * cosine - body->z;
    if (body->shape != SHAPE_ROD && fabs(height) > 1.1 * body->radius)
        return;
    const double top = get_row_offset(params, params->height[0]),
                 bottom = get_row_offset(params, params->height[1]);
    const long first = (long)((exposure->axis + middle - half_width) * SUBPIXELS) - 1;
    const long last = (long)((exposure->axis + middle + half_width + 1) * SUBPIXELS);
    const double inverse_half_width = 1 / half_width,
                 inverse_radius = body->shape == SHAPE_ROD ? 0 : 1 / body->radius;
    for (long i = first < 0 ? 0 : first; i <= last && i < (long)params->column_count * SUBPIXELS;
         i++) {
        const double u = ((double)i + 0.5) / SUBPIXELS - 0.5 - exposure->axis;
        const double x = (u - middle) * inverse_half_width, z = (row + u * slope) * cosine;
        const double h = (z - body->z) * inverse_radius;
        const double inside = 1 - x * x - h * h;
        if (inside > 0 && z >= top && z <= bottom)
            sums[i] += projected.depth *
                       (body->shape == SHAPE_CLOUD ? inside * inside * inside / 2 : sqrt(inside));
    }
}

static void render_attenuation(const struct exposure *exposure, size_t row, double *sums,
                               double *line)
{
    const struct synthetic_params *params = &exposure->synthetic->params;
    for (size_t i = 0; i < params->column_count * SUBPIXELS; i++)
        sums[i] = 0;
    for (size_t i = 0; i < exposure->synthetic->body_count; i++)
        render_body(exposure, i, (double)row - ((double)params->row_count - 1) / 2, sums);
    for (size_t i = 0; i < params->column_count; i++)
        line[i] = (sums[2 * i] + sums[2 * i + 1]) / SUBPIXELS;
    if (params->kind != SAMPLE_FRINGES)
        return;
    for (size_t i = 0; i < params->column_count; i++)
        sums[i] =
            2 * line[i] - line[i < 2 ? 0 : i - 2] - line[size_min(i + 2, params->column_count - 1)];
    for (size_t i = 0; i < params->column_count; i++)
        line[i] = 0.05 * line[i] + 2 * sums[i];
}

static void render_row(const struct exposure *exposure, size_t row, double *work, float *counts)
{
    const struct synthetic_params *params = &exposure->synthetic->params;
    const enum stack_kind stack = exposure->stack;
    const size_t frame = exposure->frame;
    const bool is_projection = stack == STACK_PROJECTIONS;
    double *line = work + params->column_count * SUBPIXELS;
    if (is_projection)
        render_attenuation(exposure, row, work, line);
    uint64_t noise_state = derive_seed(params->seed, 2 + stack, frame, row),
             column_state = derive_seed(params->seed, 5, 0, 0);
    uint64_t pixel_state = derive_seed(params->seed, 6, row, 0);
    const double drift =
        is_projection ? params->drift * (0.2 + (double)frame / (double)params->projection_count)
                      : 0;
    for (size_t i = 0; i < params->column_count; i++) {
        const double x = (double)i / (double)params->column_count - 0.5 - drift / 2;
        const double stripe = (random_bernoulli(&column_state, 0.03) ? 3 : 0.5) *
                                  random_approximate_normal(&column_state) +
                              0.5 * random_approximate_normal(&pixel_state);
        double intensity = (params->photons > 0 ? params->photons : NOISELESS_BEAM) * (1 - drift) *
                           (1 - x * x) * (1 + 0.05 * random_approximate_normal(&pixel_state));
        if (is_projection)
            intensity *= exp(-line[i]) * (1 + params->stripes * stripe);
        if (params->photons > 0)
            intensity += sqrt(intensity) * random_approximate_normal(&noise_state);
        if (params->has_defects && random_bernoulli(&noise_state, 3e-4))
            intensity += 3 * NOISELESS_BEAM;
        if ((params->has_defects && random_bernoulli(&pixel_state, 3e-3)) || stack == STACK_DARKS)
            intensity = 0;
        counts[params->is_mirrored ? params->column_count - 1 - i : i] =
            (float)(DARK_LEVEL + intensity);
    }
}

struct render_task {
    const struct synthetic_scan *synthetic;
    const struct frame_region *region;
    float *counts;
};

static bool render_frame(void *user_data, size_t index, struct error *)
{
    const struct render_task *task = user_data;
    const struct range rows = task->region->rows;
    const size_t column_count = task->synthetic->params.column_count;
    struct exposure exposure = {.synthetic = task->synthetic,
                                .stack = task->region->stack,
                                .frame = index_list_get(task->region->frames, index),
                                .projected_bodies = allocate_zeroed(task->synthetic->body_count + 1,
                                                                    sizeof(struct projected_body))};
    double *work = allocate_zeroed(column_count * (SUBPIXELS + 1), sizeof *work);
    if (exposure.stack == STACK_PROJECTIONS)
        project_bodies(&exposure);
    for (size_t row = 0; row < range_get_length(rows); row++)
        render_row(&exposure, rows.first + row, work,
                   task->counts + (index * range_get_length(rows) + row) * column_count);
    free(work);
    free(exposure.projected_bodies);
    return true;
}

static bool render_frames(void *user_data, const struct frame_region *region, void *destination,
                          struct error *error)
{
    struct render_task task = {user_data, region, destination};
    return thread_pool_run(task.synthetic->pool, region->frames.count, render_frame, &task, error);
}

struct synthetic_scan *synthetic_scan_create(const struct synthetic_params *params,
                                             struct thread_pool *pool)
{
    struct synthetic_scan *synthetic = allocate_zeroed(1, sizeof *synthetic);
    *synthetic = (struct synthetic_scan){
        .params = *params,
        .scan = {.row_count = params->row_count,
                 .column_count = params->column_count,
                 .is_mirrored = params->is_mirrored,
                 .stacks = {{DARK_COUNT, DTYPE_FLOAT32},
                            {FLAT_COUNT, DTYPE_FLOAT32},
                            {params->projection_count, DTYPE_FLOAT32}},
                 .angles = allocate_zeroed(params->projection_count, sizeof(double)),
                 .flat_group_count = 1,
                 .flat_group_end = &synthetic->flat_group_end,
                 .flat_exposure = 1},
        .source = {.scan = &synthetic->scan, .state = synthetic, .read = render_frames},
        .pool = pool,
        .shifts = allocate_zeroed(params->projection_count, sizeof(double)),
        .bodies = allocate_zeroed(MAX_BODIES, sizeof(struct body)),
        .flat_group_end = FLAT_COUNT};
    uint64_t state = derive_seed(params->seed, 1, 0, 0);
    build_sample(synthetic, &state);
    double *angles = synthetic->scan.angles;
    for (size_t k = 0; k < params->projection_count; k++) {
        const size_t index =
            params->is_shuffled ? (size_t)random_uniform(&state, 0, (double)k + 1) : k;
        angles[k] = angles[index];
        angles[index] = get_angle(params, k);
        synthetic->shifts[k] = params->shifts * random_uniform(&state, -0.7, 1);
    }
    return synthetic;
}

void synthetic_scan_destroy(struct synthetic_scan *synthetic)
{
    free(synthetic->scan.angles);
    free(synthetic->shifts);
    free(synthetic->bodies);
    free(synthetic);
}
