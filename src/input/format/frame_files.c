#include "input/format/frame_files.h"

#include "base/file.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "input/format/esrf_directory.h"
#include "input/format/mantid.h"
#include "input/projection_selection.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool is_frame_file_address(const char *address)
{
    return frame_format_find(address) || path_is_directory(address) ||
           strpbrk(path_get_basename(address), "*?[");
}

static const char *get_key_name(enum stack_kind stack)
{
    return stack == STACK_PROJECTIONS ? "data" : stack_get_name(stack);
}

bool frame_files_sort_series(struct scan_parser *parser, struct frame_series *series,
                             enum stack_kind stack, struct error *error)
{
    struct scan_reader *scan_reader = parser->scan_reader;
    /* Image keys count every file, and mark the alignment frames themselves. */
    if (stack != STACK_PROJECTIONS || *parser->job->input.image_key)
        return frame_series_sort(series, get_key_name(stack), error);
    return frame_series_remove_alignment_frames(series, &scan_reader->ignored_files, error) &&
           frame_series_sort(series, get_key_name(stack), error) &&
           esrf_remove_return_frames(scan_reader, series, error) &&
           (!series->is_interlaced || parser->job->geometry.angle_range.state != SETTING_GIVEN ||
            fail(error, STATUS_INVALID,
                 "a number in names such as %s rises and falls with the running index, like an "
                 "interlaced angle: list the angles with input.angles instead of "
                 "geometry.angle_range",
                 series->files.paths[0]));
}

bool frame_files_reject_mixed_series(const struct frame_series *series, size_t other_index,
                                     enum stack_kind stack, struct error *error)
{
    return fail(error, STATUS_INVALID,
                "there are several series of %s, such as %s and %s; name one with input.%s%s",
                stack_get_name(stack), series->files.paths[0], series->files.paths[other_index],
                get_key_name(stack),
                stack == STACK_PROJECTIONS
                    ? ", and the other frames with input.flats and input.darks"
                    : "");
}

struct series_pages {
    const struct listing *files;
    struct frame_pages *pages; /* of each file */
    size_t page_count;
    bool has_sinogram_label;
    bool defers_errors; /* a damaged file gets no pages, and fails only if it is selected */
};

static bool list_pages(void *user_data, size_t index, struct error *error)
{
    const struct series_pages *series_pages = user_data;
    struct frame_pages *pages = &series_pages->pages[index];
    if (frame_file_describe(series_pages->files->paths[index], SCAN_MAX_FRAMES, pages, error))
        return true;
    pages->count = 0;
    return series_pages->defers_errors && error->status == STATUS_INVALID;
}

/* Repeats the description that failed, for its message. */
static bool reject_damaged_file(const char *path, struct error *error)
{
    struct frame_pages pages;
    if (frame_file_describe(path, SCAN_MAX_FRAMES, &pages, error))
        error_set(error, STATUS_INVALID, "%s changed while it was read", path);
    free(pages.pages);
    return false;
}

/* The first page of the last file that is not damaged, or nullptr. */
static const struct frame_page *find_readable_page(const struct series_pages *series_pages)
{
    for (size_t i = series_pages->files->count; i-- > 0;)
        if (series_pages->pages[i].count > 0)
            return series_pages->pages[i].pages;
    return nullptr;
}

/* A damaged file can stand for one projection only if each of the others is one. */
static bool check_damaged_files(const struct series_pages *series_pages, bool has_sinograms,
                                struct error *error)
{
    const struct listing *files = series_pages->files;
    if (!has_sinograms && series_pages->page_count == files->count &&
        find_readable_page(series_pages))
        return true;
    for (size_t i = 0; i < files->count; i++)
        if (series_pages->pages[i].count == 0)
            return reject_damaged_file(files->paths[i], error);
    return true;
}

static bool describe_files(struct series_pages *series_pages, struct scan_reader *scan_reader,
                           struct error *error)
{
    struct mantid_metadata metadata = {};
    bool ok = thread_pool_run(scan_reader->context->pool, series_pages->files->count, list_pages,
                              series_pages, error);
    for (size_t i = 0; ok && i < series_pages->files->count; i++) {
        const struct frame_pages *list = &series_pages->pages[i];
        ok = mantid_load_metadata(&metadata, series_pages->files->paths[i],
                                  &scan_reader->dataset_index, error);
        for (size_t page = 0; ok && page < list->count; page++)
            ok = mantid_apply_slope(&metadata, &list->pages[page], error);
        series_pages->page_count += size_max(list->count, 1);
        series_pages->has_sinogram_label = metadata.has_sinograms;
    }
    return ok;
}

static struct dataset *add_page_dataset(struct dataset_index *dataset_index, const char *path,
                                        const struct frame_page *page, struct error *error)
{
    const struct frame_shape shape = frame_page_get_shape(page);
    struct dataset *dataset = dataset_index_add_dataset(dataset_index, path, error);
    if (!dataset)
        return nullptr;
    dataset->access = frame_page_is_plain(page) ? ACCESS_PLAIN : ACCESS_FRAME_FILE;
    dataset->offset = page->pixel_offset;
    dataset->page = *page;
    dataset->index = dataset_index->dataset_count - 1;
    dataset->dtype = shape.dtype;
    dataset->shape[0] = dataset->chunk[0] = 1;
    dataset->shape[1] = dataset->chunk[1] = shape.row_count;
    dataset->shape[2] = dataset->chunk[2] = shape.column_count;
    return dataset;
}

static bool add_page(struct dataset_index *dataset_index, const char *path,
                     const struct frame_page *page, struct frame_list *list, struct error *error)
{
    const struct frame_shape shape = frame_page_get_shape(page);
    if (!frame_list_accept(list, 1, shape.row_count, shape.column_count, shape.dtype, error))
        return fail_with_context(error, "%s", path);
    const struct dataset *dataset = add_page_dataset(dataset_index, path, page, error);
    return dataset && frame_list_add(list, (struct frame){.dataset = dataset}, error);
}

/* Each page is one detector row. The first page's dataset represents the whole stack. */
static bool add_sinograms(struct dataset_index *dataset_index,
                          const struct series_pages *series_pages, struct frame_list *list,
                          struct error *error)
{
    const struct frame_shape shape = frame_page_get_shape(series_pages->pages->pages);
    const size_t first_index = dataset_index->dataset_count;
    if (!frame_list_accept(list, shape.row_count, series_pages->page_count, shape.column_count,
                           shape.dtype, error))
        return fail_with_context(error, "%s", series_pages->files->paths[0]);
    for (size_t i = 0; i < series_pages->files->count; i++)
        for (size_t page = 0; page < series_pages->pages[i].count; page++) {
            const char *path = series_pages->files->paths[i];
            const struct dataset *dataset =
                add_page_dataset(dataset_index, path, &series_pages->pages[i].pages[page], error);
            if (!dataset)
                return false;
            if (dataset->shape[1] != shape.row_count || dataset->shape[2] != shape.column_count ||
                !dtype_equals(dataset->dtype, shape.dtype))
                return fail(
                    error, STATUS_INVALID,
                    "%s holds %zu x %zu pixels of %s, but the first sinogram %zu x %zu of %s", path,
                    dataset->shape[1], dataset->shape[2], dtype_get_name(dataset->dtype).text,
                    shape.row_count, shape.column_count, dtype_get_name(shape.dtype).text);
        }
    struct dataset *stack = dataset_index->datasets[first_index];
    stack->is_sinogram_order = true;
    stack->shape[0] = series_pages->page_count;
    if (series_pages->page_count > 1)
        stack->access = ACCESS_FRAME_FILE;
    bool ok = true;
    for (size_t i = 0; ok && i < shape.row_count; i++)
        ok = frame_list_add(list, (struct frame){.dataset = stack, .index = i}, error);
    return ok;
}

static bool detect_sinograms(const struct scan_parser *parser,
                             const struct series_pages *series_pages, bool *has_sinograms,
                             struct error *error)
{
    const struct job_input *input = &parser->job->input;
    const char *path = series_pages->files->paths[0];
    char directory[PATH_MAX];
    *has_sinograms = input->pages == PAGES_AUTO
                         ? series_pages->page_count == 1 || series_pages->has_sinogram_label
                         : input->pages == PAGES_SINOGRAMS;
    if (*has_sinograms || input->pages != PAGES_AUTO)
        return true;
    path_get_directory(path, directory);
    const char *const *words = STRING_LIST("sino", "sinos", "sinogram*");
    return !(name_has_word(path_get_basename(path), words) ||
             (series_pages->files->count > 1 &&
              name_has_word(path_get_basename(directory), words))) ||
           fail(error, STATUS_INVALID,
                "the name %s suggests sinograms: set input.pages to sinograms or projections",
                path);
}

static size_t count_missing_frames(const struct frame_series *series, size_t index,
                                   const double *reference_numbers, size_t reference_count)
{
    const double previous_number = series->numbers[index - 1], number = series->numbers[index];
    double missing_count = number - previous_number - 1;
    for (size_t i = 0; missing_count > 0 && i < reference_count; i++)
        missing_count -= reference_numbers[i] > previous_number && reference_numbers[i] < number;
    return missing_count > 0 ? (size_t)fmin(missing_count, SCAN_MAX_FRAMES) : 0;
}

/* Only evenly spaced angles depend on it. Mostly non-consecutive numbers are not frame numbers.
 */
static bool has_frame_numbering(const struct scan_parser *parser, const struct frame_series *series)
{
    const struct listing *files = &series->files;
    size_t consecutive_count = 0;
    for (size_t i = 1; i < files->count; i++)
        consecutive_count += series->numbers[i] - series->numbers[i - 1] == 1;
    return parser->job->geometry.angle_range.state == SETTING_GIVEN &&
           !*parser->job->input.image_key && 2 * consecutive_count > files->count;
}

static bool add_missing_frames(struct frame_list *list, size_t count, struct error *error)
{
    bool ok =
        frame_list_accept(list, count, list->row_count, list->column_count, list->dtype, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = frame_list_add(list, (struct frame){}, error);
    return ok;
}

static bool add_damaged_frame(const struct job_input *input,
                              const struct series_pages *series_pages, size_t index,
                              struct frame_list *list, struct error *error)
{
    if (is_projection_selected(input, list->count))
        return reject_damaged_file(series_pages->files->paths[index], error);
    const struct frame_shape shape = frame_page_get_shape(find_readable_page(series_pages));
    return frame_list_accept(list, 1, shape.row_count, shape.column_count, shape.dtype, error) &&
           frame_list_add(list, (struct frame){}, error);
}

static bool add_frames(struct scan_parser *parser, const struct frame_series *series,
                       const struct series_pages *series_pages, const double *reference_numbers,
                       size_t reference_count, enum stack_kind stack, struct frame_list *list,
                       struct error *error)
{
    const bool detects_gaps = stack == STACK_PROJECTIONS && has_frame_numbering(parser, series);
    bool ok = true;
    for (size_t i = 0; ok && i < series->files.count; i++) {
        if (detects_gaps && i > 0)
            ok = add_missing_frames(
                list, count_missing_frames(series, i, reference_numbers, reference_count), error);
        if (ok && series_pages->pages[i].count == 0)
            ok = add_damaged_frame(&parser->job->input, series_pages, i, list, error);
        for (size_t page = 0; ok && page < series_pages->pages[i].count; page++)
            ok = add_page(&parser->scan_reader->dataset_index, series->files.paths[i],
                          &series_pages->pages[i].pages[page], list, error);
    }
    return ok;
}

bool frame_files_add_series(struct scan_parser *parser, const struct frame_series *series,
                            const double *reference_numbers, size_t reference_count,
                            enum stack_kind stack, struct frame_list *list, struct error *error)
{
    const struct listing *files = &series->files;
    struct dataset_index *dataset_index = &parser->scan_reader->dataset_index;
    if (files->count == 0)
        return true;
    struct series_pages series_pages = {
        .files = files, .pages = allocate_array(files->count, sizeof *series_pages.pages, error)};
    if (!series_pages.pages)
        return false;
    const struct job_input *input = &parser->job->input;
    series_pages.defers_errors =
        stack == STACK_PROJECTIONS && !*input->image_key &&
        (input->exclude.count > 0 || input->projections.state == SETTING_GIVEN);
    bool has_sinograms = false;
    bool ok = describe_files(&series_pages, parser->scan_reader, error);
    if (ok && stack == STACK_PROJECTIONS) {
        /* The parts of a multi-page scan have names such as a.tif and a@0001.tif. */
        const bool has_single_pages = series_pages.page_count == files->count;
        ok = (!series->other_name_index || !has_single_pages || *parser->job->input.image_key ||
              frame_files_reject_mixed_series(series, series->other_name_index, stack, error)) &&
             detect_sinograms(parser, &series_pages, &has_sinograms, error) &&
             check_damaged_files(&series_pages, has_sinograms, error);
    }
    ok = ok && (has_sinograms ? add_sinograms(dataset_index, &series_pages, list, error)
                              : add_frames(parser, series, &series_pages, reference_numbers,
                                           reference_count, stack, list, error));
    if (ok) {
        const struct frame_page *page = find_readable_page(&series_pages);
        text_format(list->storage, sizeof list->storage, "%zu %s file%s, %s%s%s", files->count,
                    page->format->name, files->count == 1 ? "" : "s", page->compression,
                    has_sinograms ? ", as sinograms" : "",
                    page->slope != 0 ? ", rescaled by Mantid Imaging's slope" : "");
        if (stack == STACK_PROJECTIONS && !parser->input.handle)
            parser->scan_reader->format_name = page->format->name;
    }
    for (size_t i = 0; i < files->count; i++)
        free(series_pages.pages[i].pages);
    free(series_pages.pages);
    return ok;
}

static bool list_address_files(struct dataset_index *dataset_index, const char *address,
                               struct listing *files, struct error *error)
{
    struct stat status;
    char directory[PATH_MAX];
    const bool is_directory = path_is_directory(address);
    if (!is_directory &&
        (stat(address, &status) == 0 || !strpbrk(path_get_basename(address), "*?[")))
        return listing_append(files, address, error);
    const char *mask = is_directory ? "" : path_get_basename(address);
    if (is_directory)
        text_format(directory, sizeof directory, "%s", address);
    else
        path_get_directory(address, directory);
    return dataset_index_add_directory(dataset_index, directory, mask, error) &&
           listing_add_directory(files, directory, mask, error) &&
           (files->count > 0 ||
            fail(error, STATUS_INVALID, "no TIFF, FITS or EDF files found at %s", address));
}

bool frame_files_add_address(struct scan_parser *parser, const char *address, enum stack_kind stack,
                             struct frame_list *list, struct error *error)
{
    struct frame_series series = {};
    const bool ok =
        list_address_files(&parser->scan_reader->dataset_index, address, &series.files, error) &&
        frame_files_sort_series(parser, &series, stack, error) &&
        frame_files_add_series(parser, &series, nullptr, 0, stack, list, error);
    frame_series_release(&series);
    return ok;
}

/* nullptr unless the frame is in a frame file. */
static const char *get_frame_path(const struct dataset_index *dataset_index,
                                  const struct frame *frame)
{
    const struct dataset *dataset = frame->dataset;
    return dataset && dataset->page.format ? dataset_index->files[dataset->file_index].path
                                           : nullptr;
}

bool frame_files_find_sequence(const struct scan_reader *scan_reader, const struct scan *scan,
                               enum stack_kind stack, size_t *index, struct file_sequence *sequence)
{
    const struct dataset_index *dataset_index = &scan_reader->dataset_index;
    *sequence = (struct file_sequence){};
    for (; *index < scan->stacks[stack].frame_count; ++*index) {
        const struct frame *frame = scan_reader_get_frame(scan_reader, scan, stack, *index);
        const char *path = get_frame_path(dataset_index, frame);
        if (!path)
            continue;
        if (sequence->first_path && !names_differ_only_in_numbers(sequence->first_path, path))
            break;
        const struct dataset *last_page =
            dataset_index->datasets[frame->dataset->index + frame->dataset->shape[0] - 1];
        sequence->first_path = sequence->first_path ? sequence->first_path : path;
        sequence->last_path = dataset_index->files[last_page->file_index].path;
        sequence->frame_count++;
    }
    return sequence->frame_count > 0;
}

const char *frame_files_get_end_path(const struct scan_reader *scan_reader, const struct scan *scan,
                                     bool is_last)
{
    const size_t count = scan_get_projection_count(scan);
    if (count == 0)
        return nullptr;
    const struct frame *frame =
        scan_reader_get_frame(scan_reader, scan, STACK_PROJECTIONS, is_last ? count - 1 : 0);
    return frame->dataset && frame->dataset->is_sinogram_order
               ? nullptr
               : get_frame_path(&scan_reader->dataset_index, frame);
}
