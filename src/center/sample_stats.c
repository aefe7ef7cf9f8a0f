/* Measures where in the views the sample is. */
#include "center/search.h"

#include "base/order.h"

#include <math.h>
#include <stdlib.h>

constexpr int SIGNAL_SCALE = 8;
constexpr int GAIN_VIEWS = 8;
constexpr int MOTION_SCALE = 6;

/* The mean square of second differences between blocks of pixels, scaled so that white noise
 * gives the same for any block. */
static double compute_roughness(const struct image_stack *views, size_t line, size_t block)
{
    const size_t block_count = views->column_count / block,
                 stride = divide_up(views->count, GAIN_VIEWS);
    double sum_of_squares = 0, term_count = 0;
    for (size_t view = 0; view < views->count; view += stride) {
        const float *values = image_stack_get_line(views, view, line);
        double sums[3] = {};
        for (size_t b = 0; b < block_count; b++) {
            sums[0] = sums[1];
            sums[1] = sums[2];
            sums[2] = 0;
            for (size_t i = 0; i < block; i++)
                sums[2] += values[b * block + i];
            const double second_difference = b < 2 ? 0 : sums[0] - 2 * sums[1] + sums[2];
            sum_of_squares += second_difference * second_difference;
            term_count += b >= 2;
        }
    }
    return sum_of_squares / fmax(term_count, 1) / (double)block;
}

struct gain_task {
    const struct image_stack *views;
    double *noise, *power;
};

static bool measure_line_power(void *user_data, size_t line, struct error *)
{
    const struct gain_task *task = user_data;
    task->noise[line] = compute_roughness(task->views, line, 1);
    task->power[line] = compute_roughness(task->views, line, SIGNAL_SCALE);
    return true;
}

float *compute_line_gains(struct thread_pool *pool, const struct image_stack *views,
                          struct error *error)
{
    double *measurements = allocate_array(2 * views->line_count, sizeof *measurements, error);
    if (!measurements)
        return nullptr;
    struct gain_task task = {views, measurements, measurements + views->line_count};
    float *gains = thread_pool_run(pool, views->line_count, measure_line_power, &task, error)
                       ? allocate_array(views->line_count, sizeof *gains, error)
                       : nullptr;
    if (gains) {
        /* The noise floor is a hundredth of the strongest signal, even for a noiseless line. */
        double noise_floor = 1e-30;
        for (size_t line = 0; line < views->line_count; line++)
            noise_floor = fmax(noise_floor, 0.01 * (task.power[line] - 3 * task.noise[line]));
        for (size_t line = 0; line < views->line_count; line++) {
            const double noise = task.noise[line], power = fmax(task.power[line], noise);
            gains[line] =
                (float)sqrt((power - 0.95 * noise) / (power + noise_floor) / (noise + noise_floor));
        }
    }
    free(measurements);
    return gains;
}

/* Statistics of the reference views in one line, or in all. */
struct line_stats {
    double *motion; /* by block of columns: the variance of its second difference */
    /* By reference view: its maximum attenuation, the squared difference of its second differences
     * from a distant view's, and its second difference at the current block. */
    double *attenuation, *change, *second_difference;
};

struct motion_task {
    const struct image_stack *views;
    const size_t *reference_views;
    size_t count, block_count;
    double *records; /* the line_stats of each line, and then their combination */
};

static size_t get_record_length(const struct motion_task *task)
{
    return task->block_count + 3 * task->count;
}

static struct line_stats get_line_stats(const struct motion_task *task, size_t record)
{
    double *motion = task->records + record * get_record_length(task);
    double *by_view = motion + task->block_count;
    return (struct line_stats){motion, by_view, by_view + task->count, by_view + 2 * task->count};
}

static void measure_block(const struct motion_task *task, size_t line, size_t block,
                          const struct line_stats *line_stats)
{
    for (size_t i = 0; i < task->count; i++) {
        const float *values = image_stack_get_line(task->views, task->reference_views[i], line) +
                              block * MOTION_SCALE;
        float middle = 0, sides = 0;
        for (ptrdiff_t j = 0; j < MOTION_SCALE; j++) {
            middle += values[j];
            sides += values[j - MOTION_SCALE] + values[j + MOTION_SCALE];
        }
        line_stats->second_difference[i] = (sides - 2 * middle) / MOTION_SCALE;
        const double attenuation = fabsf(middle) / MOTION_SCALE;
        if (attenuation > line_stats->attenuation[i])
            line_stats->attenuation[i] = attenuation;
    }
}

static bool measure_line_motion(void *user_data, size_t line, struct error *)
{
    const struct motion_task *task = user_data;
    const struct line_stats line_stats = get_line_stats(task, line);
    const size_t count = task->count;
    const double *second_difference = line_stats.second_difference;
    for (size_t block = 1; block + 1 < task->block_count; block++) {
        measure_block(task, line, block, &line_stats);
        double sum = 0, sum_of_squares = 0;
        for (size_t i = 0, distant = count / 3; i < count; i++) {
            const double difference = second_difference[i] - second_difference[distant];
            sum += second_difference[i];
            sum_of_squares += second_difference[i] * second_difference[i];
            line_stats.change[i] += difference * difference / 2;
            distant = distant + 1 < count ? distant + 1 : 0;
        }
        line_stats.motion[block] =
            fmax(sum_of_squares - sum * sum / (double)count, 0) / (double)count;
    }
    return true;
}

/* In the order of the lines, so that the number of threads changes no bit. */
static struct line_stats combine_lines(const struct motion_task *task, const float *gains)
{
    const size_t line_count = task->views->line_count;
    const struct line_stats total = get_line_stats(task, line_count);
    double weight_sum = 0;
    for (size_t line = 0; line < line_count; line++)
        weight_sum += (double)gains[line] * gains[line];
    for (size_t line = 0; weight_sum > 0 && line < line_count; line++) {
        const struct line_stats line_stats = get_line_stats(task, line);
        const double weight = (double)gains[line] * gains[line] / weight_sum;
        for (size_t block = 0; block < task->block_count; block++)
            total.motion[block] += weight * line_stats.motion[block];
        for (size_t i = 0; i < task->count; i++) {
            total.attenuation[i] = fmax(total.attenuation[i], line_stats.attenuation[i]);
            total.change[i] += weight * line_stats.change[i];
        }
    }
    return total;
}

static void find_extent(struct sample_stats *stats, const double *motion, size_t block_count)
{
    const size_t edge = size_max(block_count / 16, 1);
    double sides[2] = {}, mean = 0;
    for (size_t i = 1; i <= edge; i++) {
        sides[0] += motion[i] / (double)edge;
        sides[1] += motion[block_count - 1 - i] / (double)edge;
    }
    for (size_t block = 0; block < block_count; block++)
        mean += motion[block] / (double)block_count;
    const double air_threshold = 2 * fmax(sides[0], sides[1]);
    for (size_t block = 0; mean > air_threshold && block < block_count; block++)
        if (motion[block] > air_threshold + 1e-3 * mean) {
            if (stats->columns.end == 0)
                stats->columns.first = block * MOTION_SCALE;
            stats->columns.end = (block + 1) * MOTION_SCALE;
        }
}

bool sample_stats_measure(struct thread_pool *pool, struct sample_stats *stats,
                          const struct image_stack *views, const float *gains,
                          const size_t *reference_views, size_t reference_view_count,
                          struct error *error)
{
    const size_t block_count = views->column_count / MOTION_SCALE;
    struct motion_task task = {views, reference_views, reference_view_count,
                               .block_count = block_count};
    task.records =
        allocate_array(views->line_count + 1, get_record_length(&task) * sizeof(double), error);
    const bool ok =
        task.records && thread_pool_run(pool, views->line_count, measure_line_motion, &task, error);
    if (ok) {
        const struct line_stats total = combine_lines(&task, gains);
        /* A sample is in most views; the residue of a zinger is in few. */
        *stats = (struct sample_stats){
            .attenuation = compute_quantile(total.attenuation, reference_view_count, 0.5),
            .motion = sqrt(compute_quantile(total.change, reference_view_count, 0.5) /
                           (double)block_count)};
        find_extent(stats, total.motion, block_count);
    }
    free(task.records);
    return ok;
}
