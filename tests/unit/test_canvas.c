#include "base/text.h"
#include "image/canvas.h"

#include <png.h>
#include <stdlib.h>
#include <unistd.h>

#include "job_checks.h"

constexpr int WIDTH = 8;
constexpr int HEIGHT = 4;

static void test_draw_scales_clips_and_saves_software_chunk(void **)
{
    struct error error;
    struct canvas *canvas = canvas_create(WIDTH, HEIGHT, &error);
    assert_accepted(canvas, &error);
    const float values[] = {-5, 1, 2, 9, 3, 3, 3, 3};
    canvas_draw_image(canvas, 1, 1, &(struct grey_image){values, 4, 2, 4},
                      (struct grey_range){0, 4}, 2);
    canvas_fill_box(canvas, (struct box){7, 3, 100, 100}, COLOR_ORANGE);
    canvas_draw_outline(canvas, (struct box){100, 0, 5, 5}, 1, COLOR_WHITE);
    canvas_draw_text(canvas, WIDTH, 0, "\xc2\xb5m", 1, COLOR_WHITE);

    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/canvas-XXXXXX",
                getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    assert_int_equal(close(mkstemp(path)), 0);
    assert_false(canvas_may_replace(path));
    assert_accepted(canvas_save(canvas, path, &error), &error);
    assert_true(canvas_may_replace(path));
    canvas_destroy(canvas);

    png_image image = {.version = PNG_IMAGE_VERSION};
    unsigned char pixels[HEIGHT][WIDTH][3];
    assert_true(png_image_begin_read_from_file(&image, path));
    image.format = PNG_FORMAT_RGB;
    assert_true(png_image_finish_read(&image, nullptr, pixels, 0, nullptr));
    assert_int_equal(image.warning_or_error, 0);
    assert_int_equal(unlink(path), 0);
    const unsigned char expected_green[HEIGHT][WIDTH] = {{},
                                                         {0, 0, 0, 64, 64, 128, 128, 255},
                                                         {0, 0, 0, 64, 64, 128, 128, 255},
                                                         {0, 192, 192, 192, 192, 192, 192, 160}};
    for (size_t y = 0; y < HEIGHT; y++)
        for (size_t x = 0; x < WIDTH; x++)
            assert_int_equal(pixels[y][x][1], expected_green[y][x]);
}

static void test_grey_range_ignores_outliers_and_is_not_empty(void **)
{
    constexpr int COUNT = 100000;
    static float values[COUNT];
    struct grey_range range = grey_range_estimate(values, COUNT);
    assert_true(range.low == 0 && range.high > 0);
    for (size_t i = 0; i < COUNT; i++)
        values[i] = i % 2000 == 0 ? 1e9F : (float)(i % 101);
    range = grey_range_estimate(values, COUNT);
    assert_true(range.low <= 1 && range.high >= 99 && range.high <= 100);
}

static void test_grey_range_excludes_an_inclusion_but_not_a_small_sample(void **)
{
    constexpr int COUNT = 10000;
    static float values[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        values[i] = (i < 150 ? 40.0F : 0.0F) + 0.01F * ((float)(i % 21) - 10);
    assert_true(grey_range_estimate(values, COUNT).high >= 40);
    for (size_t i = 150; i < COUNT / 2; i++)
        values[i] += 1;
    const struct grey_range range = grey_range_estimate(values, COUNT);
    assert_true(range.low < 0 && range.high > 1.1 && range.high < 3);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_draw_scales_clips_and_saves_software_chunk),
        cmocka_unit_test(test_grey_range_ignores_outliers_and_is_not_empty),
        cmocka_unit_test(test_grey_range_excludes_an_inclusion_but_not_a_small_sample)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
