#include "image/canvas.h"

#include "base/file.h"
#include "base/order.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int COLOR_COUNT = 256;
constexpr int MAX_SAMPLE_COUNT = 16384;

/* The fraction of values that saturates at each end of the range. */
constexpr double SATURATED_FRACTION = 0.002;

constexpr double NOISE_QUANTILE = 0.05;
constexpr double MIN_MATERIAL_FRACTION = 0.08; /* of all values; noise alone gives under 0.05 */
constexpr double MAX_INCLUSION_FRACTION = 0.1; /* of the material */
constexpr double MIN_INCLUSION_RATIO = 3;      /* to the bulk material's value */

/* A text chunk with its length and checksum. It follows the signature and the header chunk. */
static const char SOFTWARE_CHUNK[] = "\0\0\0\x11tEXtSoftware\0tomolith\xec\x98\x6e\xa5";
constexpr int SOFTWARE_CHUNK_OFFSET = 33;
constexpr int SOFTWARE_CHUNK_BYTES = sizeof SOFTWARE_CHUNK - 1;

struct canvas {
    size_t width, height;
    unsigned char pixels[];
};

struct canvas *canvas_create(size_t width, size_t height, struct error *error)
{
    struct canvas *canvas = allocate_array(1, sizeof *canvas + width * height, error);
    if (canvas)
        *canvas = (struct canvas){width, height};
    return canvas;
}

void canvas_destroy(struct canvas *canvas)
{
    free(canvas);
}

/* Narrows `range` to the bulk material if a small part of the sample is far denser. The values are
 * attenuation coefficients, so air is zero, and its negative values measure the noise. */
static struct grey_range exclude_dense_inclusions(const float *sorted, size_t count,
                                                  struct grey_range range)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += fmin(sorted[i], range.high);
    const double noise = -sorted[(size_t)(NOISE_QUANTILE * (double)count)];
    /* The corners of a slice, which few projections cover, can reach a fifth of the mean. */
    const double max_air = fmax(fmax(2 * noise, sum / (double)count / 3), 0);
    size_t material_count = 0;
    while (material_count < count && sorted[count - 1 - material_count] > max_air)
        material_count++;
    if ((double)material_count < MIN_MATERIAL_FRACTION * (double)count)
        return range;
    const double bulk =
        sorted[count - 1 - (size_t)(MAX_INCLUSION_FRACTION * (double)material_count)];
    if (range.high <= MIN_INCLUSION_RATIO * bulk)
        return range;
    return (struct grey_range){fmax(range.low, -bulk / 2), 2 * bulk};
}

struct grey_range grey_range_estimate(const float *values, size_t count)
{
    /* Golden-ratio sampling does not alias with an image's row length. */
    const double golden_ratio = 0.6180339887498949;
    float samples[MAX_SAMPLE_COUNT];
    const size_t sample_count = size_min(count, MAX_SAMPLE_COUNT);
    if (sample_count == 0)
        return (struct grey_range){0, 1};
    for (size_t i = 0; i < sample_count; i++)
        samples[i] = values[sample_count == count
                                ? i
                                : (size_t)(fmod((double)i * golden_ratio, 1) * (double)count)];
    qsort(samples, sample_count, sizeof *samples, compare_floats);
    const size_t saturated_count = (size_t)(SATURATED_FRACTION * (double)sample_count);
    struct grey_range range = {samples[saturated_count],
                               samples[sample_count - 1 - saturated_count]};
    range = exclude_dense_inclusions(samples, sample_count, range);
    if (!(range.high > range.low))
        range = (struct grey_range){samples[0], samples[sample_count - 1]};
    if (!(range.high > range.low))
        range.high = range.low + fmax(fabs(range.low), 1);
    return range;
}

void canvas_draw_image(struct canvas *canvas, size_t x, size_t y, const struct grey_image *image,
                       struct grey_range range, size_t zoom)
{
    const double gain = COLOR_WHITE / (range.high - range.low);
    const size_t right = size_min(x + image->width * zoom, canvas->width);
    const size_t bottom = size_min(y + image->height * zoom, canvas->height);
    for (size_t row = y; row < bottom; row++) {
        const float *value = image->values + (row - y) / zoom * image->stride;
        for (size_t column = x; column < right; value++) {
            const double level = (*value - range.low) * gain + 0.5;
            const unsigned char grey = level > COLOR_WHITE ? COLOR_WHITE
                                       : level > 0         ? (unsigned char)level
                                                           : 0;
            for (const size_t end = size_min(column + zoom, right); column < end; column++)
                canvas->pixels[row * canvas->width + column] = grey;
        }
    }
}

void canvas_fill_box(struct canvas *canvas, struct box box, enum color color)
{
    const size_t right = size_min(box.x + box.width, canvas->width);
    const size_t bottom = size_min(box.y + box.height, canvas->height);
    for (size_t row = box.y; row < bottom && box.x < right; row++)
        memset(canvas->pixels + row * canvas->width + box.x, (int)color, right - box.x);
}

void canvas_draw_outline(struct canvas *canvas, struct box box, size_t thickness, enum color color)
{
    const size_t line_width = size_min(thickness, size_min(box.width, box.height));
    canvas_fill_box(canvas, (struct box){box.x, box.y, box.width, line_width}, color);
    canvas_fill_box(
        canvas, (struct box){box.x, box.y + box.height - line_width, box.width, line_width}, color);
    canvas_fill_box(canvas, (struct box){box.x, box.y, line_width, box.height}, color);
    canvas_fill_box(
        canvas, (struct box){box.x + box.width - line_width, box.y, line_width, box.height}, color);
}

bool canvas_save(const struct canvas *canvas, const char *path, struct error *error)
{
    unsigned char palette[COLOR_COUNT][3] = {[COLOR_ORANGE] = {255, 160, 0}};
    for (int grey = 0; grey <= COLOR_WHITE; grey++)
        memset(palette[grey], (grey * 255 + COLOR_WHITE / 2) / COLOR_WHITE, sizeof palette[grey]);
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)canvas->width,
                       .height = (png_uint_32)canvas->height,
                       .format = PNG_FORMAT_RGB_COLORMAP,
                       .flags = PNG_IMAGE_FLAG_FAST,
                       .colormap_entries = COLOR_COUNT};
    png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
    unsigned char *file = allocate_array(SOFTWARE_CHUNK_BYTES + bytes, 1, error);
    if (!file)
        return false;
    bool ok = png_image_write_to_memory(&image, file + SOFTWARE_CHUNK_BYTES, &bytes, 0,
                                        canvas->pixels, 0, palette) ||
              fail(error, STATUS_FAILED, "cannot encode %s: %s", path, image.message);
    memmove(file, file + SOFTWARE_CHUNK_BYTES, SOFTWARE_CHUNK_OFFSET);
    memcpy(file + SOFTWARE_CHUNK_OFFSET, SOFTWARE_CHUNK, SOFTWARE_CHUNK_BYTES);
    ok = ok && file_write_atomically(path, file, SOFTWARE_CHUNK_BYTES + bytes, error);
    free(file);
    return ok;
}

bool canvas_may_replace(const char *path)
{
    const int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return errno == ENOENT;
    char chunk[SOFTWARE_CHUNK_BYTES];
    const bool has_software_chunk = pread(descriptor, chunk, SOFTWARE_CHUNK_BYTES,
                                          SOFTWARE_CHUNK_OFFSET) == SOFTWARE_CHUNK_BYTES &&
                                    memcmp(chunk, SOFTWARE_CHUNK, SOFTWARE_CHUNK_BYTES) == 0;
    close(descriptor);
    return has_software_chunk;
}
