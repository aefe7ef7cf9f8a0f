/* A line's total attenuation depends on the detector row but not on the angle, and its first
 * moment depends on the angle. So in a sinogram the total is constant down a page, while the
 * moment varies; in a projection the total is constant from page to page. */
#include "input/format/sinogram_check.h"

#include "input/file_source.h"

#include <math.h>
#include <stdlib.h>

constexpr size_t PAGE_SAMPLE_COUNT = 4;
constexpr size_t ROW_SAMPLE_COUNT = 16;
constexpr double MIN_TOTAL_RATIO = 10;
constexpr double MIN_MOMENT_RATIO = 3;

struct line_samples {
    double values[PAGE_SAMPLE_COUNT][ROW_SAMPLE_COUNT];
};

struct deviations {
    double between_pages, between_rows;
};

/* Root-mean-square differences between neighbouring samples. */
static struct deviations measure_deviations(const struct line_samples *samples)
{
    double page_sum = 0, row_sum = 0;
    for (size_t page = 0; page < PAGE_SAMPLE_COUNT; page++)
        for (size_t row = 0; row < ROW_SAMPLE_COUNT; row++) {
            const double value = samples->values[page][row];
            page_sum += pow(value - samples->values[(page + 1) % PAGE_SAMPLE_COUNT][row], 2);
            row_sum += pow(
                value - samples->values[page][(row + ROW_SAMPLE_COUNT / 4) % ROW_SAMPLE_COUNT], 2);
        }
    return (struct deviations){sqrt(page_sum), sqrt(row_sum)};
}

static void measure_line(const struct scan_reader *scan_reader, const char *pixels, double *total,
                         double *moment)
{
    const struct frame_list *list = &scan_reader->lists[STACK_PROJECTIONS];
    for (size_t column = 0; column < list->column_count; column++) {
        const double value = dtype_decode(list->dtype, pixels + column * list->dtype.bytes);
        const double attenuation = scan_reader->signal == SIGNAL_ATTENUATION ? value : -log(value);
        if (isfinite(attenuation)) {
            *total += attenuation;
            *moment += attenuation * (((double)column + 0.5) / (double)list->column_count - 0.5);
        }
    }
}

static bool sample_lines(const struct scan_reader *scan_reader, struct line_samples *totals,
                         struct line_samples *moments, struct error *error)
{
    const struct frame_list *list = &scan_reader->lists[STACK_PROJECTIONS];
    const struct scan *scan = &scan_reader->written.scan;
    const size_t row_bytes = list->column_count * list->dtype.bytes;
    struct range rows[ROW_SAMPLE_COUNT];
    for (size_t i = 0; i < ROW_SAMPLE_COUNT; i++) {
        rows[i].first = i * list->row_count / ROW_SAMPLE_COUNT;
        rows[i].end = rows[i].first + 1;
    }
    char *pixels = allocate_array(ROW_SAMPLE_COUNT, row_bytes, error);
    bool ok = pixels != nullptr;
    for (size_t page = 0; ok && page < PAGE_SAMPLE_COUNT; page++) {
        const size_t index =
            (2 * page + 1) * scan_get_projection_count(scan) / (2 * PAGE_SAMPLE_COUNT);
        struct read_request request = file_source_create_request(
            scan_reader, STACK_PROJECTIONS,
            index_list_from_array(&scan->file_indices[STACK_PROJECTIONS][index], 1));
        request.rows = rows;
        request.row_range_count = ROW_SAMPLE_COUNT;
        request.destination = pixels;
        ok = read_request_run(&request, error);
        for (size_t row = 0; ok && row < ROW_SAMPLE_COUNT; row++)
            measure_line(scan_reader, pixels + row * row_bytes, &totals->values[page][row],
                         &moments->values[page][row]);
    }
    free(pixels);
    return ok;
}

bool sinogram_check_pages(const struct scan_reader *scan_reader, struct error *error)
{
    const struct frame_list *list = &scan_reader->lists[STACK_PROJECTIONS];
    const struct scan *scan = &scan_reader->written.scan;
    if (scan_get_projection_count(scan) < 2)
        return true;
    const struct dataset *first =
        scan_reader_get_frame(scan_reader, scan, STACK_PROJECTIONS, 0)->dataset;
    /* Flats or darks of the pages' shape show that the pages are projections. */
    if (list->row_count < ROW_SAMPLE_COUNT || !first->page.format || first->is_sinogram_order ||
        scan_reader->lists[STACK_FLATS].count > 0 || scan_reader->lists[STACK_DARKS].count > 0)
        return true;
    struct line_samples totals = {}, moments = {};
    if (!sample_lines(scan_reader, &totals, &moments, error))
        return false;
    const struct deviations total = measure_deviations(&totals),
                            moment = measure_deviations(&moments);
    /* A uniform sample in a decaying beam meets the first condition, but not the others. */
    const bool resembles_sinograms = total.between_pages > MIN_TOTAL_RATIO * total.between_rows &&
                                     moment.between_rows > total.between_rows &&
                                     MIN_MOMENT_RATIO * moment.between_rows > moment.between_pages;
    return !resembles_sinograms ||
           fail(error, STATUS_INVALID,
                "the pages of %s look like sinograms: set input.pages to sinograms or projections",
                list->name);
}
