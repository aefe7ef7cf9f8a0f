#include "center/sharpness.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

constexpr int RUN_LENGTH = 64;
constexpr int STRIP_ROWS = 32;

/* Of the binned images that are scored. A large slice's own pixels hold mostly noise. */
constexpr int MIN_SIDE = 48;
constexpr int MAX_UNBINNED_SIDE = 512;
constexpr int MAX_HALVINGS = 4;

constexpr float RADIAL_WEIGHT = 0.2f;

/* A 5 x 5 Sobel filter. The fixed length lets the compiler use vectors. */
static void add_run(struct gradients *gradients, const struct image *image, size_t row,
                    size_t column, size_t count)
{
    const size_t width = image->width;
    const float *first = image->values + row * width + column;
    const float first_dx = (float)((double)column - image->disc.x);
    const float dy = (float)((double)row - image->disc.y);
    float smoothed[RUN_LENGTH + 4] = {}, differenced[RUN_LENGTH + 4] = {}, squares[RUN_LENGTH];
    const float *top = first - GRADIENT_RADIUS * (width + 1);
    for (size_t i = 0; i < count + 4; i++) {
        const float a = top[i], b = top[i + width], c = top[i + 2 * width];
        const float d = top[i + 3 * width], e = top[i + 4 * width];
        smoothed[i] = a + e + 4 * (b + d) + 6 * c;
        differenced[i] = e - a + 2 * (d - b);
    }
    for (int i = 0; i < RUN_LENGTH; i++) {
        const float x = smoothed[i + 4] - smoothed[i] + 2 * (smoothed[i + 3] - smoothed[i + 1]);
        const float y = differenced[i] + differenced[i + 4] +
                        4 * (differenced[i + 1] + differenced[i + 3]) + 6 * differenced[i + 2];
        const float dx = first_dx + (float)i;
        const float tangential = x * dy - y * dx, radial = RADIAL_WEIGHT * (x * dx + y * dy);
        squares[i] = (tangential * tangential + radial * radial) / (dx * dx + dy * dy + 1);
    }
    float sum = 0, sum_of_squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += sqrtf(squares[i]);
        sum_of_squares += squares[i];
    }
    *gradients = gradients_add(*gradients, (struct gradients){(double)count, sum, sum_of_squares});
}

struct range image_get_scored_columns(const struct image *image, size_t row)
{
    const struct disc disc = image->disc;
    const double squared_half_width =
        pow(disc.radius - GRADIENT_RADIUS, 2) - pow((double)row - disc.y, 2);
    if (squared_half_width <= 0 || row < GRADIENT_RADIUS || row + GRADIENT_RADIUS >= image->height)
        return (struct range){0, 0};
    const double first = fmax(disc.x - sqrt(squared_half_width), GRADIENT_RADIUS);
    const double end =
        fmin(disc.x + sqrt(squared_half_width), (double)image->width - GRADIENT_RADIUS);
    return first < end ? (struct range){(size_t)first, (size_t)end} : (struct range){0, 0};
}

struct gradients image_sum_gradients(const struct image *image, struct range columns,
                                     struct range rows)
{
    struct gradients gradients = {};
    for (size_t row = rows.first; row < rows.end; row++) {
        const struct range scored_columns = image_get_scored_columns(image, row);
        const size_t end = size_min(scored_columns.end, columns.end);
        for (size_t first = size_max(scored_columns.first, columns.first); first < end;
             first += RUN_LENGTH)
            add_run(&gradients, image, row, first, size_min(RUN_LENGTH, end - first));
    }
    return gradients;
}

double gradients_get_sharpness(struct gradients gradients)
{
    const double ratio = sqrt(gradients.squares * gradients.count) / gradients.sum;
    return isfinite(ratio) ? ratio : 1;
}

/* One pass over an image, in strips, scores it and bins it for the next. */
struct pyramid_level {
    struct image image;
    bool is_scored;
    float *halved;
    struct gradients *strips;
};

static bool process_strip(void *user_data, size_t strip, struct error *)
{
    const struct pyramid_level *level = user_data;
    const size_t width = level->image.width;
    const struct range rows =
        range_get_part((struct range){0, level->image.height}, STRIP_ROWS, strip);
    if (level->is_scored)
        level->strips[strip] = image_sum_gradients(&level->image, (struct range){0, width}, rows);
    for (size_t y = rows.first / 2; y < rows.end / 2; y++) {
        const float *upper = level->image.values + 2 * y * width, *lower = upper + width;
        for (size_t x = 0; x < width / 2; x++)
            level->halved[y * (width / 2) + x] =
                (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) / 4;
    }
    return true;
}

static double compute_total_sharpness(const struct gradients *strips, size_t count)
{
    struct gradients total = {};
    for (size_t i = 0; i < count; i++)
        total = gradients_add(total, strips[i]);
    return gradients_get_sharpness(total);
}

static struct image get_halved_image(const struct pyramid_level *level)
{
    const struct image *image = &level->image;
    const struct disc disc = image->disc;
    return (struct image){level->halved,
                          image->width / 2,
                          image->height / 2,
                          {disc.x / 2 - 0.25, disc.y / 2 - 0.25, disc.radius / 2}};
}

bool image_compute_sharpness(struct thread_pool *pool, const struct image *image, double *sharpness,
                             struct error *error)
{
    /* Each binning is a quarter of the one before, so together they are under a third. */
    float *pyramid = allocate_array(image->width * image->height / 3 + 1, sizeof *pyramid, error);
    struct pyramid_level level = {
        .image = *image,
        .is_scored = size_min(image->width, image->height) <= MAX_UNBINNED_SIDE,
        .halved = pyramid,
        .strips =
            allocate_array(divide_up(image->height, STRIP_ROWS), sizeof *level.strips, error)};
    double product = 1, factor_count = 0;
    bool ok = pyramid && level.strips;
    for (size_t halving_count = 0; ok && halving_count <= MAX_HALVINGS; halving_count++) {
        const size_t strip_count = divide_up(level.image.height, STRIP_ROWS);
        ok = thread_pool_run(pool, strip_count, process_strip, &level, error);
        if (level.is_scored) {
            product *= compute_total_sharpness(level.strips, strip_count);
            factor_count++;
        }
        level.image = get_halved_image(&level);
        level.halved += level.image.width * level.image.height;
        level.is_scored = true;
        if (size_min(level.image.width, level.image.height) < MIN_SIDE)
            break;
    }
    *sharpness = pow(product, 1 / factor_count);
    free(pyramid);
    free(level.strips);
    return ok;
}
