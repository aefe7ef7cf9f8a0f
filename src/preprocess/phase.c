/* Paganin's phase retrieval (J. Microsc. 206, 33, 2002), on projections padded with their edges.
 *
 * Rows are Fourier transformed, and each frequency is then convolved down the columns with its own
 * kernel. That is the two-dimensional filter, yet a row's result does not depend on where a slab
 * begins, and all but the lowest frequencies have short kernels. */
#include "preprocess/phase.h"

#include "preprocess/stage.h"

#include <math.h>

constexpr int ROWS_PER_ITEM = 8;
constexpr int MIN_RADIUS = 16; /* for the ripple that the band limit adds to the kernels */
constexpr int ALIAS_POINT_COUNT = 128;
constexpr int MAX_PADDING_WIDTHS = 16;
constexpr size_t PASS_BYTES = 64 * MEBIBYTE;

/* Under 0.05% of the filter's weight lies beyond a slab's margin. */
constexpr double MARGIN_DECAY_LENGTHS = 7;
constexpr double KERNEL_DECAY_LENGTHS = 10;

struct phase {
    size_t half_width, length; /* a row's halves are the real and imaginary parts of a transform */
    size_t frames_per_pass;
    struct fft *forward_fft, *inverse_fft;
    struct buffer *weights; /* float [distance in rows][frequency] */
    struct buffer *radii;   /* int32_t [frequency] */
    struct kernel *pack_kernel, *convolve_kernel, *unpack_kernel;
};

static bool is_enabled(const struct recon_params *params)
{
    return params->job->preprocess.phase.method == PHASE_PAGANIN;
}

double phase_get_decay_length(const struct recon_params *params)
{
    const struct optics *optics = &params->optics;
    const double wavelength = 1.239841984e-3 / optics->energy.value; /* micrometres */
    const double distance = optics->distance.value * 1e3;
    const double delta_beta = params->job->preprocess.phase.delta_beta.value;
    const double pixel_size = optics->pixel_size.value * (double)params->geometry.binning;
    return fmin(fmax(sqrt(wavelength * distance * delta_beta / (4 * M_PI)) / pixel_size, 1e-3),
                1e6);
}

static size_t get_radius(double decay_length_count, double decay)
{
    return size_max((size_t)ceil(decay_length_count * decay), MIN_RADIUS);
}

static size_t get_margin(const struct recon_params *params)
{
    return size_min(get_radius(MARGIN_DECAY_LENGTHS, phase_get_decay_length(params)),
                    params->geometry.row_count - 1);
}

static struct range get_input_rows(const struct recon_params *params, struct range rows)
{
    return expand_rows(rows, get_margin(params), params->geometry.row_count);
}

/* One side of the kernel of 1 / (decay^2 (rate^2 + omega^2)), for |omega| < pi: the samples of an
 * exponential, minus their aliasing from beyond the band. The last weight represents all the
 * rows beyond it, which is exact at the detector's edges. */
static void compute_weights(float *weights, size_t stride, size_t radius, double decay, double rate)
{
    const double scale = 1 / (decay * decay), ratio = exp(-rate), complement = -expm1(-rate);
    double aliased[MIN_RADIUS] = {};
    for (int point = 0; point < ALIAS_POINT_COUNT; point++) {
        const double omega = M_PI * (point + 0.5) / ALIAS_POINT_COUNT, cosine = cos(omega);
        const double sampled = complement * (1 + ratio) /
                               (2 * rate * (complement * complement + 2 * ratio * (1 - cosine)));
        const double alias = (sampled - 1 / (rate * rate + omega * omega)) / ALIAS_POINT_COUNT;
        double harmonic = 1, previous = cosine;
        for (int distance = 0; distance < MIN_RADIUS; distance++) {
            aliased[distance] += alias * harmonic;
            const double next = 2 * cosine * harmonic - previous;
            previous = harmonic;
            harmonic = next;
        }
    }
    double tail_weight = 1 / (rate * rate);
    for (size_t distance = 0; distance < radius; distance++) {
        const double weight = exp(-rate * (double)distance) / (2 * rate) -
                              (distance < MIN_RADIUS ? aliased[distance] : 0);
        weights[distance * stride] = (float)(scale * weight);
        tail_weight -= distance ? 2 * weight : weight;
    }
    weights[radius * stride] = (float)(scale * (radius ? tail_weight / 2 : tail_weight));
}

struct row_kernel phase_create_row_kernel(struct workspace *workspace,
                                          const struct recon_params *params)
{
    const double decay = phase_get_decay_length(params);
    const size_t radius =
        size_min(get_radius(KERNEL_DECAY_LENGTHS, decay), params->geometry.column_count);
    float *weights = workspace_allocate(workspace, radius + 1, sizeof *weights);
    if (weights)
        compute_weights(weights, 1, radius, decay, 1 / decay);
    return (struct row_kernel){buffer_create(workspace, radius * sizeof *weights, weights), radius};
}

static void create_weights(struct phase *phase, struct workspace *workspace,
                           const struct recon_params *params)
{
    const size_t frequency_count = phase->length / 2 + 1, margin = get_margin(params);
    const size_t count = size_multiply(frequency_count, margin + 1);
    const bool is_live = workspace_is_live(workspace);
    float *weights = is_live ? workspace_allocate(workspace, count, sizeof *weights) : nullptr;
    int32_t *radii =
        is_live ? workspace_allocate(workspace, frequency_count, sizeof *radii) : nullptr;
    const double decay = phase_get_decay_length(params);
    for (size_t i = 0; weights && radii && i < frequency_count; i++) {
        const double rate = hypot(1 / decay, 2 * M_PI * (double)i / (double)phase->length);
        const size_t radius = size_min(get_radius(KERNEL_DECAY_LENGTHS, 1 / rate), margin);
        radii[i] = (int32_t)radius;
        compute_weights(weights + i, frequency_count, radius, decay, rate);
    }
    phase->weights = buffer_create(workspace, size_multiply(count, sizeof *weights), weights);
    phase->radii = buffer_create(workspace, frequency_count * sizeof *radii, radii);
}

static void *create_state(struct workspace *workspace, const struct recon_params *params,
                          const struct preprocess_limits *limits, const void *)
{
    struct phase *phase = workspace_allocate(workspace, 1, sizeof *phase);
    if (!phase)
        return nullptr;
    const size_t padding =
        size_min(get_radius(KERNEL_DECAY_LENGTHS, phase_get_decay_length(params)),
                 MAX_PADDING_WIDTHS * params->geometry.column_count);
    phase->half_width = divide_up(params->geometry.column_count, 2);
    phase->length = fft_round_up_length(phase->half_width + 2 * padding);
    const size_t row_count =
        size_min(limits->row_count + 2 * get_margin(params), params->geometry.row_count);
    const size_t frame_bytes = size_multiply(row_count, phase->length * sizeof(float[2]));
    phase->frames_per_pass = size_clamp(PASS_BYTES / frame_bytes, 1, limits->block_frame_count);
    phase->forward_fft = fft_create(workspace, phase->length, phase->frames_per_pass * row_count);
    phase->inverse_fft =
        fft_create(workspace, phase->length, phase->frames_per_pass * limits->row_count);
    create_weights(phase, workspace, params);

    const char *files = "image_view.cl phase.cl";
    phase->pack_kernel = kernel_create(workspace, files, "", "pack_halves");
    phase->convolve_kernel = kernel_create(workspace, files, "", "convolve_columns");
    phase->unpack_kernel = kernel_create(workspace, files, "", "unpack_halves");
    return phase;
}

static void filter_frames(const struct phase *phase, const struct image_view *source,
                          const struct image_view *destination)
{
    const size_t source_row_count = range_get_length(source->rows),
                 destination_row_count = range_get_length(destination->rows);
    kernel_launch(phase->pack_kernel,
                  get_column_grid(phase->length, source_row_count, source->frame_count),
                  ARGUMENTS(IMAGE_VIEW(source), INT(source->domain == DOMAIN_ATTENUATION),
                            INT(phase->half_width), INT(phase->length),
                            BUFFER(fft_get_buffer(phase->forward_fft))));
    fft_enqueue(phase->forward_fft, source->frame_count * source_row_count);
    kernel_launch(phase->convolve_kernel,
                  get_column_grid(phase->length, divide_up(destination_row_count, ROWS_PER_ITEM),
                                  destination->frame_count),
                  ARGUMENTS(BUFFER(fft_get_buffer(phase->forward_fft)), INT(source_row_count),
                            INT(phase->length), BUFFER(phase->weights), BUFFER(phase->radii),
                            INT(destination->rows.first - source->rows.first),
                            INT(destination_row_count),
                            BUFFER(fft_get_buffer(phase->inverse_fft))));
    fft_enqueue(phase->inverse_fft, destination->frame_count * destination_row_count);

    /* The filter's result is transmission, and the stage's output attenuation. */
    struct image_view log_destination = *destination;
    log_destination.takes_log = true;
    kernel_launch(
        phase->unpack_kernel,
        get_column_grid(phase->half_width, destination_row_count, destination->frame_count),
        ARGUMENTS(BUFFER(fft_get_buffer(phase->inverse_fft)), INT(phase->half_width),
                  INT(phase->length), IMAGE_VIEW(&log_destination)));
}

static void enqueue_frames(void *state, const struct recon_params *, const struct pixel_counters *,
                           const struct image_view *source, const struct image_view *destination)
{
    const struct phase *phase = state;
    for (size_t pass = 0; pass < divide_up(source->frame_count, phase->frames_per_pass); pass++) {
        const struct range projections =
            range_get_part(image_view_get_projections(source), phase->frames_per_pass, pass);
        const struct image_view source_part = image_view_get_part(source, projections);
        const struct image_view destination_part = image_view_get_part(destination, projections);
        filter_frames(phase, &source_part, &destination_part);
    }
}

const struct stage phase_stage = {.label = "phase",
                                  .input_domain = DOMAIN_ANY,
                                  .output_domain = DOMAIN_ATTENUATION,
                                  .is_enabled = is_enabled,
                                  .get_input_rows = get_input_rows,
                                  .create = create_state,
                                  .enqueue = enqueue_frames};
