/* Fuzzes the parsers of EDF and TIFF frame files and of text tables. An input's first byte selects
 * the parser, and the remaining bytes are the file. */
#include "base/sizes.h"
#include "base/text.h"
#include "image/frame_file.h"
#include "input/format/number_list.h"

#include "fuzz.h"

#include <math.h>
#include <string.h>

constexpr size_t MAX_PAGE_COUNT = 64;
constexpr size_t MAX_READ_BYTES = MEBIBYTE;

static const uint8_t *table_data;
static size_t table_size;

/* Replaces file_load, whose 64 MiB buffer is slow under ASan and hides a read past the end. */
char *__wrap_file_load(const char *path, size_t max_bytes, size_t *size, struct error *error);
char *__wrap_file_load(const char *, size_t, size_t *size, struct error *error)
{
    char *content = allocate_array(table_size + 1, 1, error);
    *size = table_size;
    return memcpy(content, table_data, table_size);
}

static bool is_angle_unit(const char *text)
{
    return strcmp(text, "deg") == 0 || strcmp(text, "rad") == 0;
}

static void check_table(const uint8_t *data, size_t size, unsigned options)
{
    const struct list_query query = {.names = "angle theta θ y",
                                     .rejected_names = options & 1 ? "y" : nullptr,
                                     .is_unit = options & 2 ? is_angle_unit : nullptr,
                                     .may_be_evenly_spaced = options & 4,
                                     .min_count = options >> 3,
                                     .max_magnitude = 1e12};
    struct number_list list;
    struct error error = {};
    table_data = data;
    table_size = size;
    if (!number_list_load("input", &query, &list, &error)) {
        require_invalid_input_error(&error);
        return;
    }
    for (size_t i = 0; i < list.count; i++)
        require_true(fabs(list.values[i]) <= query.max_magnitude, "a value exceeds max_magnitude");
    free(list.values);
}

static void check_page(const struct frame_file *file, const struct frame_page *page)
{
    struct error error = {};
    const size_t byte_count = frame_page_count_bytes(page);
    require_true(byte_count > 0 && dtype_is_supported(page->dtype), "a page has no valid pixels");
    require_true(!page->pixel_offset ||
                     frame_file_check_extent(file, page->pixel_offset, byte_count, &error),
                 error.message);
    if (byte_count > MAX_READ_BYTES)
        return;
    void *pixels = malloc(byte_count);
    if (!frame_file_read(file->path, page, pixels, &error))
        require_invalid_input_error(&error);
    free(pixels);
}

static void check_frame_file(const uint8_t *data, size_t size, const struct frame_format *format)
{
    char path[32];
    const struct frame_file file = {path, create_memory_file(data, size), size};
    struct frame_pages list = {.max_count = MAX_PAGE_COUNT};
    struct error error = {};
    text_format(path, sizeof path, "/proc/self/fd/%d", file.descriptor);
    if (format->describe(&file, &list, &error)) {
        require_true(list.count > 0, "an accepted file has no page");
        for (size_t i = 0; i < list.count; i++) {
            list.pages[i].format = format;
            check_page(&file, &list.pages[i]);
        }
    } else {
        require_invalid_input_error(&error);
    }
    free(list.pages);
    close(file.descriptor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return -1;
    if (data[0] == 'E' || data[0] == 'T')
        check_frame_file(data + 1, size - 1, frame_format_find(data[0] == 'E' ? ".edf" : ".tif"));
    else
        check_table(data + 1, size - 1, data[0]);
    return 0;
}
