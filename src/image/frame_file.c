#include "image/frame_file.h"

#include "base/file.h"
#include "base/sizes.h"
#include "image/edf_read.h"
#include "image/fits_read.h"
#include "image/tiff_read.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

const struct frame_format FRAME_FORMATS[FRAME_FORMAT_COUNT] = {
    {"TIFF", {".tif", ".tiff"}, tiff_describe_pages, tiff_read_page},
    {"FITS", {".fits", ".fit", ".fts"}, fits_describe_pages, fits_read_page},
    {"EDF", {".edf"}, edf_describe_pages, nullptr}};

const struct frame_format *frame_format_find(const char *name)
{
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < FRAME_FORMAT_COUNT; i++)
        for (const char *const *extension = FRAME_FORMATS[i].extensions; *extension; extension++)
            if (strcasecmp(dot, *extension) == 0)
                return &FRAME_FORMATS[i];
    return nullptr;
}

static bool open_file(struct frame_file *file, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(error, STATUS_INVALID, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, STATUS_INVALID, "%s is not a regular file", path);
    *file = (struct frame_file){path, open(path, O_RDONLY | O_CLOEXEC), (size_t)status.st_size};
    return file->descriptor >= 0 || fail_errno(error, STATUS_INVALID, "cannot open %s", path);
}

bool frame_file_describe(const char *path, size_t max_page_count, struct frame_pages *list,
                         struct error *error)
{
    const struct frame_format *format = frame_format_find(path);
    struct frame_file file;
    if (!format)
        format = FRAME_FORMATS;
    *list = (struct frame_pages){.max_count = max_page_count};
    if (!open_file(&file, path, error))
        return false;
    const bool ok = format->describe(&file, list, error);
    close(file.descriptor);
    for (size_t i = 0; i < list->count; i++)
        list->pages[i].format = format;
    return ok;
}

struct frame_shape frame_page_get_shape(const struct frame_page *page)
{
    const struct dtype float32 = {DTYPE_FLOAT, sizeof(float), HOST_IS_BIG_ENDIAN};
    return (struct frame_shape){page->is_transposed ? page->column_count : page->row_count,
                                page->is_transposed ? page->row_count : page->column_count,
                                page->slope != 0 ? float32 : page->dtype};
}

static bool needs_conversion(const struct frame_page *page)
{
    return page->is_inverted || page->has_reversed_rows || page->has_reversed_columns ||
           page->is_transposed || page->slope != 0;
}

bool frame_page_is_plain(const struct frame_page *page)
{
    return page->pixel_offset != 0 && !needs_conversion(page);
}

static bool read_stored_pixels(const char *path, const struct frame_page *page, void *destination,
                               struct error *error)
{
    struct frame_file file;
    if (!open_file(&file, path, error))
        return false;
    const bool ok = page->pixel_offset
                        ? file_read_at(file.descriptor, path, destination,
                                       frame_page_count_bytes(page), page->pixel_offset, error)
                        : page->format->read(&file, page, destination, error);
    close(file.descriptor);
    return ok;
}

static void convert_pixel(const struct frame_page *page, const unsigned char *stored,
                          unsigned char *destination)
{
    for (size_t i = 0; i < page->dtype.bytes; i++)
        destination[i] = page->is_inverted ? (unsigned char)~stored[i] : stored[i];
    if (page->slope == 0)
        return;
    const int level =
        destination[!page->dtype.big_endian] << 8 | destination[page->dtype.big_endian];
    const float value = (float)(page->intercept + page->slope * level);
    memcpy(destination, &value, sizeof value);
}

static void convert_pixels(const struct frame_page *page, const unsigned char *stored,
                           unsigned char *destination)
{
    const size_t pixel_bytes = frame_page_get_shape(page).dtype.bytes;
    for (size_t i = 0; i < page->row_count; i++)
        for (size_t j = 0; j < page->column_count; j++, stored += page->dtype.bytes) {
            const size_t row = page->has_reversed_rows ? page->row_count - 1 - i : i;
            const size_t column = page->has_reversed_columns ? page->column_count - 1 - j : j;
            const size_t index = page->is_transposed ? column * page->row_count + row
                                                     : row * page->column_count + column;
            convert_pixel(page, stored, destination + index * pixel_bytes);
        }
}

bool frame_file_read(const char *path, const struct frame_page *page, void *destination,
                     struct error *error)
{
    if (!needs_conversion(page))
        return read_stored_pixels(path, page, destination, error);
    unsigned char *stored = allocate_array(frame_page_count_bytes(page), 1, error);
    const bool ok = stored && read_stored_pixels(path, page, stored, error);
    if (ok)
        convert_pixels(page, stored, destination);
    free(stored);
    return ok;
}
