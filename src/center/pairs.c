#include "center/pairs.h"

#include "center/host_fft.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int LINES_PER_TASK = 16;
constexpr int BLOCK_SIZE = 8;

struct pair_builder {
    const struct center_search *search;
    const struct seam_list *seams;
    const struct image_stack *views;
    const float *gains;
    double radius;
    struct host_fft fft;
    float complex *filters; /* [seam][side][view][frequency], up to the Nyquist frequency */
    size_t max_views, frequency_count;
    double *cutoffs;
    struct image_pairs *pairs;
};

static double get_shift(const struct pair_builder *builder, size_t image_index)
{
    const double *shifts = builder->search->shifts;
    return shifts ? shifts[builder->seams->projections[image_index]] : 0;
}

static void measure_shifts(struct pair_builder *builder)
{
    double min_shift = INFINITY, max_shift = -INFINITY;
    for (size_t j = 0; j < builder->seams->count; j++) {
        const struct seam *seam = &builder->seams->items[j];
        builder->max_views = size_max(builder->max_views, seam->view_count);
        for (size_t i = 0; i < 2 * seam->view_count; i++) {
            const double shift = get_shift(builder, seam->image_indices[i % 2][i / 2]);
            min_shift = fmin(min_shift, shift);
            max_shift = fmax(max_shift, shift);
        }
    }
    builder->pairs->common_shift = (min_shift + max_shift) / 2;
    builder->pairs->margin =
        (size_t)fmin(ceil((max_shift - min_shift) / 2), (double)builder->views->column_count);
}

static float complex *get_filter(const struct pair_builder *builder, size_t image_index,
                                 size_t view)
{
    return builder->filters + (image_index * builder->max_views + view) * builder->frequency_count;
}

static bool design_filters(void *user_data, size_t index, struct error *error)
{
    const struct pair_builder *builder = user_data;
    const struct seam *seam = &builder->seams->items[index];
    const double step = 2 * M_PI / (double)builder->fft.length;
    float *spectrum = allocate_array(builder->frequency_count, sizeof *spectrum, error);
    if (!spectrum)
        return false;
    struct taps taps;
    taps_design(&taps, seam, builder->radius);
    builder->cutoffs[index] = taps.cutoff;
    for (size_t i = 0; i < 2 * seam->view_count; i++) {
        const size_t side = i % 2, view = i / 2;
        const double shift = get_shift(builder, seam->image_indices[side][view]);
        const double complex phase_step = cexp(I * step * (shift - builder->pairs->common_shift));
        float complex *filter = get_filter(builder, 2 * index + side, view);
        taps_get_spectrum(&taps, side, view, step, builder->frequency_count, spectrum);
        /* The real part of a one-sided spectrum's transform is the line. */
        double complex phase = 2 / (double)builder->fft.length;
        spectrum[0] /= 2;
        for (size_t k = 0; k < builder->frequency_count; k++, phase *= phase_step)
            filter[k] = (float complex)(spectrum[k] * phase);
    }
    free(spectrum);
    return true;
}

static bool combine_views(void *user_data, size_t index, struct error *error)
{
    const struct pair_builder *builder = user_data;
    const struct image_stack *views = builder->views;
    const size_t task_count = divide_up(views->line_count, LINES_PER_TASK),
                 image_index = index / task_count;
    const struct range lines =
        range_get_part((struct range){0, views->line_count}, LINES_PER_TASK, index % task_count);
    const struct seam *seam = &builder->seams->items[image_index / 2];
    const size_t length = builder->fft.length;
    float complex *work = allocate_array(3 * length, sizeof *work, error);
    if (!work)
        return false;
    float complex *spectrum = work + length, *sum = spectrum + length;
    for (size_t line = lines.first; line < lines.end; line++) {
        memset(sum, 0, length * sizeof *sum);
        for (size_t view = 0; view < seam->view_count; view++) {
            const float complex *filter = get_filter(builder, image_index, view);
            const float *values =
                image_stack_get_line(views, seam->image_indices[image_index % 2][view], line);
            host_fft_transform_line(&builder->fft, values, views->column_count, work, spectrum);
            /* A constant is no evidence, and would mask faint detail in single precision. */
            for (size_t k = 1; k < builder->frequency_count; k++)
                sum[k] += filter[k] * spectrum[k];
        }
        host_fft_inverse(&builder->fft, sum, work);
        float *destination = image_stack_get_line(&builder->pairs->images, image_index, line);
        for (size_t i = 0; i < views->column_count; i++)
            destination[i] = builder->gains[line] * crealf(work[i]);
    }
    free(work);
    return true;
}

bool pairs_create(struct image_pairs *pairs, const struct center_search *search,
                  const struct seam_list *seams, const struct image_stack *views,
                  const float *gains, double radius, struct error *error)
{
    *pairs = (struct image_pairs){.pool = search->pool,
                                  .middle_row = ((double)search->scan->row_count - 1) / 2};
    struct pair_builder builder = {search, seams, views, gains, radius, .pairs = pairs};
    measure_shifts(&builder);
    const size_t image_count = 2 * seams->count;
    bool ok = host_fft_create(&builder.fft, views->column_count * 5 / 4 + 16, error) &&
              image_stack_create(&pairs->images, views, image_count, error);
    builder.frequency_count = builder.fft.length / 2;
    builder.filters = allocate_array(image_count * builder.max_views * builder.frequency_count,
                                     sizeof *builder.filters, error);
    builder.cutoffs = allocate_array(seams->count, sizeof *builder.cutoffs, error);
    ok = ok && builder.filters && builder.cutoffs &&
         thread_pool_run(search->pool, seams->count, design_filters, &builder, error) &&
         thread_pool_run(search->pool, image_count * divide_up(views->line_count, LINES_PER_TASK),
                         combine_views, &builder, error);
    for (size_t j = 0; ok && j < seams->count; j++)
        pairs->cutoff = fmax(pairs->cutoff, builder.cutoffs[j]);
    free(builder.filters);
    free(builder.cutoffs);
    host_fft_destroy(&builder.fft);
    return ok;
}

bool pairs_split_mean(struct image_pairs *pairs, struct image_pairs *mean, struct error *error)
{
    const struct image_stack *images = &pairs->images;
    *mean = *pairs;
    pairs->static_component = mean;
    if (!image_stack_create(&mean->images, images, 2, error))
        return false;
    const size_t pixel_count = 2 * images->line_count * images->column_count,
                 count = images->count / 2;
    for (size_t pair = 0; pair < count; pair++)
        for (size_t i = 0; i < pixel_count; i++)
            mean->images.values[i] += images->values[pair * pixel_count + i] / (float)count;
    for (size_t pair = 0; pair < count; pair++)
        for (size_t i = 0; i < pixel_count; i++)
            images->values[pair * pixel_count + i] -= mean->images.values[i];
    return true;
}

void pairs_read(const struct image_pairs *pairs, size_t pair, size_t line, double slope,
                struct range columns, float complex *destination)
{
    const struct image_stack *images = &pairs->images;
    const float *first = image_stack_get_line(images, 2 * pair, 0);
    const float *second = image_stack_get_line(images, 2 * pair + 1, 0);
    const double middle = ((double)images->column_count - 1) / 2,
                 last = (double)images->line_count - 1;
    const double line_slope = slope / (double)images->rows_per_line;
    for (size_t i = columns.first; i < columns.end; i++) {
        const double position = (double)line - ((double)i - middle) * line_slope;
        const double clamped = position < 0 ? 0 : position > last ? last : position;
        const size_t upper_line = (size_t)clamped, above = upper_line * images->column_count + i;
        const float fraction = (float)(clamped - (double)upper_line);
        const size_t below = fraction > 0 ? above + images->column_count : above;
        *destination++ = first[above] + fraction * (first[below] - first[above]) +
                         (second[above] + fraction * (second[below] - second[above])) * I;
    }
}

static double compute_block_mean(const float *line, size_t first)
{
    double sum = 0;
    for (size_t i = first; i < first + BLOCK_SIZE; i++)
        sum += line[i];
    return sum / BLOCK_SIZE;
}

struct moments {
    double count, sum, sum_of_squares;
};

static void moments_add(struct moments *moments, double value)
{
    *moments = (struct moments){moments->count + 1, moments->sum + value,
                                moments->sum_of_squares + value * value};
}

static double moments_get_variance(struct moments moments)
{
    return moments.count > 0
               ? moments.sum_of_squares / moments.count - pow(moments.sum / moments.count, 2)
               : 0;
}

double pairs_compute_mismatch(const struct image_pairs *pair, struct axis_line axis)
{
    const struct image_stack *images = &pair->images;
    const ptrdiff_t last = (ptrdiff_t)images->column_count - BLOCK_SIZE;
    double mismatch = 0, contrast = 0;
    for (size_t line = 0; line < images->line_count; line++) {
        const double height = image_stack_get_row(images, (double)line) - pair->middle_row;
        const ptrdiff_t doubled_center = lround(2 * (axis.center + axis.slope * height));
        struct moments values = {}, differences = {};
        for (ptrdiff_t i = 0; i <= last; i += BLOCK_SIZE) {
            const double value =
                compute_block_mean(image_stack_get_line(images, 0, line), (size_t)i);
            const ptrdiff_t mirrored = doubled_center - i - (BLOCK_SIZE - 1);
            moments_add(&values, value);
            if (mirrored >= 0 && mirrored <= last)
                moments_add(&differences,
                            value - compute_block_mean(image_stack_get_line(images, 1, line),
                                                       (size_t)mirrored));
        }
        mismatch += moments_get_variance(differences);
        contrast += moments_get_variance(values);
    }
    return contrast > 0 ? sqrt(mismatch / contrast) : 0;
}
