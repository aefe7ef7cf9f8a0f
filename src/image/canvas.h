/* An 8-bit canvas for previews: grey images, labels and markers on black, saved as PNG. Coordinates
 * count pixels from the top left; drawing is clipped to the canvas. */
#pragma once

#include "base/sizes.h"

struct canvas;

struct canvas *canvas_create(size_t width, size_t height, struct error *error);
void canvas_destroy(struct canvas *canvas);

struct grey_image {
    const float *values;
    size_t width, height;
    size_t stride; /* values from one row to the next */
};

/* The values shown as black and as white. */
struct grey_range {
    double low, high;
};

/* Spans some finite attenuation coefficients, except the most extreme and those of dense
 * inclusions; `high` is always above `low`. */
struct grey_range grey_range_estimate(const float *values, size_t count);

/* Each value becomes a square of `zoom` pixels. */
void canvas_draw_image(struct canvas *canvas, size_t x, size_t y, const struct grey_image *image,
                       struct grey_range range, size_t zoom);

enum color { COLOR_BLACK = 0, COLOR_WHITE = 254, COLOR_ORANGE = 255 };

struct box {
    size_t x, y, width, height;
};

void canvas_fill_box(struct canvas *canvas, struct box box, enum color color);

/* The outline lies inside the box. */
void canvas_draw_outline(struct canvas *canvas, struct box box, size_t thickness, enum color color);

/* A character takes this many pixels, times `zoom`. */
constexpr int CANVAS_TEXT_WIDTH = 6;
constexpr int CANVAS_TEXT_HEIGHT = 9;

/* Supports digits, lower-case letters and ( ) + , - . / : = _ %. Capitals become lower case. */
void canvas_draw_text(struct canvas *canvas, size_t x, size_t y, const char *text, size_t zoom,
                      enum color color);

/* Replaces `path` atomically. */
bool canvas_save(const struct canvas *canvas, const char *path, struct error *error);

/* Whether `path` does not exist, or is an image from canvas_save. */
bool canvas_may_replace(const char *path);
