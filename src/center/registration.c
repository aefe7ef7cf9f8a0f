#include "center/registration.h"

#include "base/order.h"
#include "center/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_SMOOTHING_RADIUS = 24;
constexpr int MAX_DESCENT_STEPS = 8;
constexpr int SEARCH_STEP = 2;
/* The columns are divided into this many blocks, which alternate between the two halves. */
constexpr int BLOCK_COUNT = 16;
constexpr size_t ERROR_SAMPLE_COUNT = 48;
constexpr double SIGMAS_PER_MEDIAN_DEVIATION = 1.4826;

enum pixel_subset { EVEN_BLOCKS, ODD_BLOCKS, ALL_BLOCKS };

struct registration_task {
    struct image_stack *views;
    double sigma;
    int radii[SHIFT_DIRECTIONS];
    double *differences[SHIFT_DIRECTIONS]; /* as for series_integrate */
    double discrepancies[SHIFT_DIRECTIONS][ERROR_SAMPLE_COUNT];
};

struct view_pair {
    const struct registration_task *task;
    size_t first, second;
    enum pixel_subset subset;
};

struct offset {
    int x, y;
};

static bool smooth_view(void *user_data, size_t view, struct error *error)
{
    const struct registration_task *task = user_data;
    const struct image_stack *views = task->views;
    const size_t width = views->column_count, height = views->line_count;
    const size_t radius = size_min((size_t)ceil(3 * task->sigma), MAX_SMOOTHING_RADIUS);
    float *smoothed = allocate_array(height * width, sizeof *smoothed, error);
    if (!smoothed)
        return false;
    for (size_t tap = 0; tap <= 2 * radius; tap++) {
        const float weight =
            (float)(exp(-pow(((double)tap - (double)radius) / task->sigma, 2) / 2) /
                    (task->sigma * sqrt(2 * M_PI)));
        for (size_t y = 0; y < height; y++) {
            const float *line = image_stack_get_line(views, view, y);
            for (size_t x = 0; x < width; x++)
                smoothed[y * width + x] +=
                    weight * line[size_clamp(x + tap, radius, width - 1 + radius) - radius];
        }
    }
    for (size_t y = 0; y < height; y++) {
        const float *above = smoothed + (y > 0 ? y - 1 : y) * width,
                    *below = smoothed + size_min(y + 1, height - 1) * width;
        float *line = image_stack_get_line(views, view, y);
        for (size_t x = 0; x < width; x++)
            line[x] = (above[x] + 2 * smoothed[y * width + x] + below[x]) / 4;
    }
    free(smoothed);
    return true;
}

/* The indices that stay `margin` inside [0, count), also after adding `offset` - 1 to `offset` + 1;
 * all of them if `margin` is 0. */
static struct range get_overlap(size_t count, int offset, int margin)
{
    if (margin == 0)
        return (struct range){0, count};
    return (struct range){(size_t)(margin + (offset < 1 ? 1 - offset : 0)),
                          count - (size_t)(margin + (offset > -1 ? offset + 1 : 0))};
}

/* The variance of the views' difference at `offset`, over the overlap at `origin`, which is at most
 * one pixel away. Unlike the mean square, it does not depend on the beam's intensity. */
static double compute_mismatch(const struct view_pair *pair, struct offset origin,
                               struct offset offset)
{
    const struct image_stack *views = pair->task->views;
    const struct range lines =
        get_overlap(views->line_count, origin.y, pair->task->radii[SHIFT_VERTICAL] > 0);
    const struct range columns = get_overlap(views->column_count, origin.x, 2);
    double sum = 0, square_sum = 0, count = 0;
    for (size_t y = lines.first; y < lines.end; y++) {
        const float *first = image_stack_get_line(views, pair->first, y);
        const float *second =
            image_stack_get_line(views, pair->second, (size_t)((ptrdiff_t)y + offset.y));
        for (size_t block = pair->subset == ODD_BLOCKS; block < BLOCK_COUNT;
             block += pair->subset == ALL_BLOCKS ? 1 : 2) {
            const size_t start = size_max(block * views->column_count / BLOCK_COUNT, columns.first);
            const size_t end =
                size_min((block + 1) * views->column_count / BLOCK_COUNT, columns.end);
            for (size_t x = start; x < end; x++) {
                const double difference = second[(ptrdiff_t)x + offset.x] - first[x];
                sum += difference;
                square_sum += difference * difference;
            }
            count += (double)(size_max(end, start) - start);
        }
    }
    return square_sum / count - pow(sum / count, 2);
}

/* The best offset on a line through `start`. Of equal ones, the smallest. */
static struct offset search_line(const struct view_pair *pair, struct offset start,
                                 enum shift_direction direction)
{
    struct offset best = start;
    double best_mismatch = INFINITY;
    for (int distance = 0; distance <= pair->task->radii[direction]; distance += SEARCH_STEP)
        for (int sign = distance ? -1 : 1; sign <= 1; sign += 2) {
            struct offset offset = start;
            *(direction == SHIFT_HORIZONTAL ? &offset.x : &offset.y) = sign * distance;
            const double mismatch = compute_mismatch(pair, offset, offset);
            if (mismatch < best_mismatch) {
                best_mismatch = mismatch;
                best = offset;
            }
        }
    return best;
}

/* Fills the mismatches around `origin`, and returns the lowest one's offset within the radii. */
static struct offset sample_neighborhood(const struct view_pair *pair, struct offset origin,
                                         double mismatches[3][3])
{
    const int *radii = pair->task->radii;
    struct offset best = origin;
    double best_mismatch = compute_mismatch(pair, origin, origin);
    mismatches[1][1] = best_mismatch;
    for (int i = 0; i < 9; i++) {
        const int row = i / 3, column = i % 3;
        const struct offset offset = {origin.x + column - 1, origin.y + row - 1};
        if (i == 4 || (row != 1 && radii[SHIFT_VERTICAL] == 0))
            continue;
        mismatches[row][column] = compute_mismatch(pair, origin, offset);
        if (mismatches[row][column] < best_mismatch && abs(offset.x) <= radii[SHIFT_HORIZONTAL] &&
            abs(offset.y) <= radii[SHIFT_VERTICAL]) {
            best_mismatch = mismatches[row][column];
            best = offset;
        }
    }
    return best;
}

static double divide_step(double numerator, double denominator)
{
    return denominator > 0 ? fmax(-1, fmin(numerator / denominator, 1)) : 0;
}

/* The displacement of the second view: the minimum of a quadric around the best integer offset. */
static void register_pair(const struct view_pair *pair, double result[SHIFT_DIRECTIONS])
{
    struct offset origin = search_line(pair, (struct offset){}, SHIFT_HORIZONTAL);
    origin = search_line(pair, origin, SHIFT_VERTICAL);
    if (origin.y != 0)
        origin = search_line(pair, origin, SHIFT_HORIZONTAL);
    double m[3][3] = {};
    for (int step = 1;; step++) {
        const struct offset best = sample_neighborhood(pair, origin, m);
        if ((best.x == origin.x && best.y == origin.y) || step == MAX_DESCENT_STEPS)
            break;
        origin = best;
    }
    /* The overlap's borders bias the minimum. Exchanging the views reverses that bias, which would
     * otherwise accumulate over the scan. */
    double reversed[3][3] = {};
    sample_neighborhood(&(struct view_pair){pair->task, pair->second, pair->first, pair->subset},
                        (struct offset){-origin.x, -origin.y}, reversed);
    for (int i = 0; i < 9; i++)
        m[i / 3][i % 3] += reversed[2 - i / 3][2 - i % 3];
    const double dx = (m[1][2] - m[1][0]) / 2, dxx = m[1][2] + m[1][0] - 2 * m[1][1];
    const double dy = (m[2][1] - m[0][1]) / 2, dyy = m[2][1] + m[0][1] - 2 * m[1][1];
    const double dxy = (m[2][2] + m[0][0] - m[0][2] - m[2][0]) / 4;
    const double determinant = dxx * dyy - dxy * dxy;
    const bool is_definite = dxx > 0 && dyy > 0 && determinant > 0.1 * dxx * dyy;
    result[SHIFT_HORIZONTAL] =
        origin.x +
        (is_definite ? divide_step(dxy * dy - dyy * dx, determinant) : divide_step(-dx, dxx));
    result[SHIFT_VERTICAL] = origin.y + (is_definite ? divide_step(dxy * dx - dxx * dy, determinant)
                                                     : divide_step(-dy, dyy));
}

static bool register_with_successors(void *user_data, size_t view, struct error *)
{
    const struct registration_task *task = user_data;
    for (size_t lag = 1; lag <= SERIES_MAX_LAG && view + lag < task->views->count; lag++) {
        double offset[SHIFT_DIRECTIONS];
        register_pair(&(struct view_pair){task, view, view + lag, ALL_BLOCKS}, offset);
        for (enum shift_direction direction = 0; direction < SHIFT_DIRECTIONS; direction++)
            task->differences[direction][view * SERIES_MAX_LAG + lag - 1] = offset[direction];
    }
    return true;
}

/* Compares the two halves' second differences, in which the apparent motion cancels. */
static bool measure_discrepancy(void *user_data, size_t sample, struct error *)
{
    struct registration_task *task = user_data;
    const size_t view = sample * (task->views->count - 2) / ERROR_SAMPLE_COUNT;
    double sums[SHIFT_DIRECTIONS] = {};
    for (enum pixel_subset subset = EVEN_BLOCKS; subset <= ODD_BLOCKS; subset++)
        for (size_t i = 0; i < 2; i++) {
            double offset[SHIFT_DIRECTIONS];
            register_pair(&(struct view_pair){task, view + i, view + i + 1, subset}, offset);
            for (enum shift_direction direction = 0; direction < SHIFT_DIRECTIONS; direction++)
                sums[direction] += (i == subset ? 1 : -1) * offset[direction];
        }
    /* A second difference has 6 times a position's variance, and a half twice that of the whole. */
    for (enum shift_direction direction = 0; direction < SHIFT_DIRECTIONS; direction++)
        task->discrepancies[direction][sample] = fabs(sums[direction]) / sqrt(6 * 2 * 2);
    return true;
}

bool register_views(struct thread_pool *pool, struct image_stack *views, double sigma,
                    struct registration *registration, struct error *error)
{
    const size_t pair_count = views->count * SERIES_MAX_LAG;
    double *differences = allocate_array(pair_count, SHIFT_DIRECTIONS * sizeof(double), error);
    if (!differences)
        return false;
    const size_t max_radii[] = {views->column_count / 4, views->line_count < REGISTRATION_MIN_LINES
                                                             ? 0
                                                             : (views->line_count - 2) / 2};
    struct registration_task task = {.views = views,
                                     .sigma = fmin(sigma, MAX_SMOOTHING_RADIUS / 3.0),
                                     .differences = {differences, differences + pair_count}};
    for (enum shift_direction direction = 0; direction < SHIFT_DIRECTIONS; direction++)
        task.radii[direction] =
            (int)size_min((size_t)registration->search_radii[direction], max_radii[direction]);
    bool ok = thread_pool_run(pool, views->count, smooth_view, &task, error) &&
              thread_pool_run(pool, views->count, register_with_successors, &task, error) &&
              thread_pool_run(pool, ERROR_SAMPLE_COUNT, measure_discrepancy, &task, error);
    for (enum shift_direction direction = 0; ok && direction < SHIFT_DIRECTIONS; direction++) {
        registration->errors[direction] =
            task.radii[direction] == 0
                ? INFINITY
                : SIGMAS_PER_MEDIAN_DEVIATION *
                      compute_quantile(task.discrepancies[direction], ERROR_SAMPLE_COUNT, 0.5);
        ok = series_integrate(task.differences[direction], views->count,
                              registration->positions[direction], error);
    }
    free(differences);
    return ok;
}
