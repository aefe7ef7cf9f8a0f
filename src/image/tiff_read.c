#include "image/tiff_read.h"

#include "base/sizes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>
#include <unistd.h>

constexpr size_t MAX_UNCHECKED_TILE_BYTES = 256 * MEBIBYTE;

struct reader {
    TIFF *tiff;
    const struct frame_file *file;
    size_t position;
    size_t first_directory; /* replaces the header's offset of the first directory, unless 0 */
    char reason[256];
};

static int store_first_message(TIFF *, void *reason, const char *, const char *format,
                               va_list arguments)
{
    if (reason && !*(char *)reason)
        vsnprintf(reason, sizeof((struct reader *)nullptr)->reason, format, arguments);
    return 1;
}

static bool report_unreadable(const struct reader *reader, struct error *error)
{
    return fail(error, STATUS_INVALID, "%s is truncated, damaged or not TIFF: %s",
                reader->file->path, reader->reason);
}

/* TIFFSetSubDirectory walks the whole chain of directories, so reading each of n pages through it
 * takes quadratic time. Instead libtiff reads a header that points to the requested page. */
static void redirect_header(const struct reader *reader, unsigned char *bytes, size_t byte_count)
{
    unsigned char magic[4];
    if (pread(reader->file->descriptor, magic, sizeof magic, 0) != sizeof magic)
        return;
    const bool big_endian = magic[0] == 'M';
    /* The offset's field starts at the byte that equals its width. */
    const size_t width = magic[big_endian ? 3 : 2] == TIFF_VERSION_BIG ? 8 : 4;
    for (size_t i = 0; i < width; i++) {
        const size_t index = width + (big_endian ? width - 1 - i : i) - reader->position;
        if (index < byte_count)
            bytes[index] = (unsigned char)(reader->first_directory >> 8 * i);
    }
}

static tmsize_t read_bytes(thandle_t handle, void *destination, tmsize_t byte_count)
{
    struct reader *reader = handle;
    const ssize_t count =
        pread(reader->file->descriptor, destination, (size_t)byte_count, (off_t)reader->position);
    if (count > 0 && reader->first_directory && reader->position < sizeof(TIFFHeaderBig))
        redirect_header(reader, destination, (size_t)count);
    reader->position += count > 0 ? (size_t)count : 0;
    return count;
}

static tmsize_t reject_write(thandle_t, void *, tmsize_t)
{
    return -1;
}

static toff_t get_file_size(thandle_t handle)
{
    return ((const struct reader *)handle)->file->byte_count;
}

static toff_t seek_position(thandle_t handle, toff_t offset, int origin)
{
    struct reader *reader = handle;
    reader->position = offset + (origin == SEEK_CUR   ? reader->position
                                 : origin == SEEK_END ? reader->file->byte_count
                                                      : 0);
    return reader->position;
}

static int skip_close(thandle_t)
{
    return 0;
}

static bool reader_open(struct reader *reader, const struct frame_file *file,
                        size_t first_directory, struct error *error)
{
    const char *path = file->path;
    *reader = (struct reader){.file = file, .first_directory = first_directory};
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return fail_errno(error, STATUS_FAILED, "cannot open %s", path);
    TIFFOpenOptionsSetErrorHandlerExtR(options, store_first_message, reader->reason);
    TIFFOpenOptionsSetWarningHandlerExtR(options, store_first_message, nullptr);
    /* Not mapped, so that a file that shrinks is an error instead of SIGBUS; strips stay as
     * stored. */
    reader->tiff = TIFFClientOpenExt(path, "rmc", reader, read_bytes, reject_write, seek_position,
                                     skip_close, get_file_size, nullptr, nullptr, options);
    TIFFOpenOptionsFree(options);
    return reader->tiff || report_unreadable(reader, error);
}

static uint16_t get_short_tag(TIFF *tiff, uint32_t tag)
{
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static uint32_t get_long_tag(TIFF *tiff, uint32_t tag)
{
    uint32_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static bool locate_pixels(const struct reader *reader, struct frame_page *page, struct error *error)
{
    TIFF *tiff = reader->tiff;
    const uint16_t compression = get_short_tag(tiff, TIFFTAG_COMPRESSION);
    const TIFFCodec *codec = TIFFFindCODEC(compression);
    if (!codec || !TIFFIsCODECConfigured(compression))
        return fail(error, STATUS_INVALID, "%s needs TIFF compression %u, which is not available",
                    reader->file->path, compression);
    page->compression = compression == COMPRESSION_NONE ? "uncompressed" : codec->name;
    bool is_contiguous = compression == COMPRESSION_NONE && !TIFFIsTiled(tiff) &&
                         get_short_tag(tiff, TIFFTAG_FILLORDER) == FILLORDER_MSB2LSB;
    const uint32_t strile_count =
        TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    const size_t start = TIFFGetStrileOffset(tiff, 0);
    for (uint32_t i = 0; i < strile_count; i++) {
        const size_t offset = TIFFGetStrileOffset(tiff, i);
        if (!frame_file_check_extent(reader->file, offset, TIFFGetStrileByteCount(tiff, i), error))
            return false;
        is_contiguous = is_contiguous && offset == start + i * TIFFStripSize64(tiff);
    }
    page->pixel_offset = is_contiguous ? start : 0;
    return !is_contiguous ||
           frame_file_check_extent(reader->file, start, frame_page_count_bytes(page), error);
}

static bool check_samples(const struct reader *reader, struct dtype dtype, struct error *error)
{
    static const char *const format_names[] = {
        "unknown", "unsigned integer", "signed integer", "float",
        "untyped", "complex integer",  "complex float"};
    const uint16_t bit_count = get_short_tag(reader->tiff, TIFFTAG_BITSPERSAMPLE);
    const uint16_t format = get_short_tag(reader->tiff, TIFFTAG_SAMPLEFORMAT);
    const uint16_t channel_count = get_short_tag(reader->tiff, TIFFTAG_SAMPLESPERPIXEL);
    return (channel_count == 1 && bit_count % 8 == 0 && format <= SAMPLEFORMAT_VOID &&
            dtype_is_supported(dtype)) ||
           fail(error, STATUS_INVALID,
                "%s has %u %u-bit %s sample%s in a pixel; frames must be grey, with integers or "
                "floats of 8, 16, 32 or 64 bits",
                reader->file->path, channel_count, bit_count,
                format_names[format < COUNT_OF(format_names) ? format : 0],
                channel_count == 1 ? "" : "s");
}

/* read_tiles allocates one tile. Padding can double each of an image's two lengths. */
static bool check_tile_size(const struct reader *reader, const struct frame_page *page,
                            struct error *error)
{
    const size_t width = get_long_tag(reader->tiff, TIFFTAG_TILEWIDTH);
    const size_t height = get_long_tag(reader->tiff, TIFFTAG_TILELENGTH);
    const size_t tile_bytes = size_multiply(width * height, page->dtype.bytes);
    return !TIFFIsTiled(reader->tiff) || tile_bytes <= MAX_UNCHECKED_TILE_BYTES ||
           tile_bytes / 4 <= frame_page_count_bytes(page) ||
           fail(error, STATUS_INVALID,
                "%s is damaged: it declares tiles of %zu x %zu pixels for an image of %zu x %zu",
                reader->file->path, height, width, page->row_count, page->column_count);
}

static void describe_orientation(TIFF *tiff, struct frame_page *page)
{
    const uint16_t orientation = get_short_tag(tiff, TIFFTAG_ORIENTATION);
    const bool is_rotated_180 =
        orientation == ORIENTATION_BOTRIGHT || orientation == ORIENTATION_RIGHTBOT;
    page->has_reversed_rows =
        is_rotated_180 || orientation == ORIENTATION_BOTLEFT || orientation == ORIENTATION_RIGHTTOP;
    page->has_reversed_columns =
        is_rotated_180 || orientation == ORIENTATION_TOPRIGHT || orientation == ORIENTATION_LEFTBOT;
    page->is_transposed = orientation >= ORIENTATION_LEFTTOP;
}

static bool describe_page(const struct reader *reader, struct frame_page *page, struct error *error)
{
    TIFF *tiff = reader->tiff;
    const uint16_t bit_count = get_short_tag(tiff, TIFFTAG_BITSPERSAMPLE);
    const uint16_t format = get_short_tag(tiff, TIFFTAG_SAMPLEFORMAT);
    uint16_t photometric = PHOTOMETRIC_MINISBLACK;
    *page = (struct frame_page){.row_count = get_long_tag(tiff, TIFFTAG_IMAGELENGTH),
                                .column_count = get_long_tag(tiff, TIFFTAG_IMAGEWIDTH),
                                .dtype = {format == SAMPLEFORMAT_IEEEFP ? DTYPE_FLOAT
                                          : format == SAMPLEFORMAT_INT  ? DTYPE_SIGNED
                                                                        : DTYPE_UNSIGNED,
                                          bit_count / 8, bit_count > 8 && TIFFIsBigEndian(tiff)},
                                .locator = TIFFCurrentDirOffset(tiff)};
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &photometric);
    page->is_inverted =
        photometric == PHOTOMETRIC_MINISWHITE && page->dtype.class == DTYPE_UNSIGNED;
    describe_orientation(tiff, page);
    return check_samples(reader, page->dtype, error) && check_tile_size(reader, page, error) &&
           locate_pixels(reader, page, error);
}

/* nullptr unless ImageJ wrote the current directory. */
static const char *get_imagej_description(TIFF *tiff)
{
    const char *text = nullptr;
    return TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text) &&
                   strncmp(text, "ImageJ=", strlen("ImageJ=")) == 0
               ? text
               : nullptr;
}

/* ImageJ gives a stack of over 4 GiB one directory, and the number of images in its description. */
static bool add_imagej_pages(const struct reader *reader, struct frame_pages *list,
                             struct error *error)
{
    static const char label[] = "\nimages=";
    const char *text = get_imagej_description(reader->tiff);
    struct frame_page page = list->pages[0];
    if (!page.pixel_offset || !text || !strstr(text, label))
        return true;
    const size_t image_count = strtoull(strstr(text, label) + strlen(label), nullptr, 10);
    bool ok =
        frame_file_check_extent(reader->file, page.pixel_offset,
                                size_multiply(image_count, frame_page_count_bytes(&page)), error);
    while (ok && list->count < image_count) {
        page.pixel_offset += frame_page_count_bytes(&page);
        ok = frame_pages_append(list, reader->file, page, error);
    }
    return ok;
}

bool tiff_describe_pages(const struct frame_file *file, struct frame_pages *list,
                         struct error *error)
{
    struct reader reader;
    if (!reader_open(&reader, file, 0, error))
        return false;
    /* ImageJ marks an inverting display table with MinIsWhite, and stores the values unchanged. */
    const bool is_from_imagej = get_imagej_description(reader.tiff) != nullptr;
    bool ok = true;
    for (bool is_last = false; ok && !is_last;) {
        struct frame_page page;
        if (!(get_long_tag(reader.tiff, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE)) {
            ok = describe_page(&reader, &page, error);
            page.is_inverted = page.is_inverted && !is_from_imagej;
            ok = ok && frame_pages_append(list, file, page, error);
        }
        is_last = TIFFLastDirectory(reader.tiff);
        ok = ok && (is_last || TIFFReadDirectory(reader.tiff) || report_unreadable(&reader, error));
    }
    if (ok && list->count == 0)
        ok = fail(error, STATUS_INVALID, "%s holds only thumbnails", file->path);
    ok = ok && (list->count > 1 || add_imagej_pages(&reader, list, error));
    TIFFClose(reader.tiff);
    return ok;
}

static bool read_strips(TIFF *tiff, char *destination, size_t bytes)
{
    size_t offset = 0;
    for (uint32_t strip = 0; offset < bytes; strip++) {
        const tmsize_t count =
            TIFFReadEncodedStrip(tiff, strip, destination + offset, (tmsize_t)(bytes - offset));
        if (count <= 0)
            return false;
        offset += (size_t)count;
    }
    return true;
}

static bool read_tiles(TIFF *tiff, const struct frame_page *page, char *destination)
{
    const size_t width = get_long_tag(tiff, TIFFTAG_TILEWIDTH), pixel_bytes = page->dtype.bytes;
    const size_t height = get_long_tag(tiff, TIFFTAG_TILELENGTH);
    char *tile = width && height ? calloc(width * height, pixel_bytes) : nullptr;
    bool ok = tile != nullptr;
    for (size_t top = 0; ok && top < page->row_count; top += height)
        for (size_t left = 0; ok && left < page->column_count; left += width) {
            ok = TIFFReadTile(tiff, tile, (uint32_t)left, (uint32_t)top, 0, 0) > 0;
            for (size_t row = 0; ok && row < size_min(height, page->row_count - top); row++)
                memcpy(destination + ((top + row) * page->column_count + left) * pixel_bytes,
                       tile + row * width * pixel_bytes,
                       size_min(width, page->column_count - left) * pixel_bytes);
        }
    free(tile);
    return ok;
}

static void restore_byte_order(void *pixels, size_t bytes, size_t pixel_bytes)
{
    const tmsize_t count = (tmsize_t)(bytes / pixel_bytes);
    if (pixel_bytes == 2)
        TIFFSwabArrayOfShort(pixels, count);
    else if (pixel_bytes == 4)
        TIFFSwabArrayOfLong(pixels, count);
    else if (pixel_bytes == 8)
        TIFFSwabArrayOfLong8(pixels, count);
}

bool tiff_read_page(const struct frame_file *file, const struct frame_page *page, void *destination,
                    struct error *error)
{
    const size_t bytes = frame_page_count_bytes(page);
    struct reader reader;
    struct frame_page current;
    if (!reader_open(&reader, file, page->locator, error))
        return false;
    TIFF *tiff = reader.tiff;
    const bool ok =
        describe_page(&reader, &current, error) &&
        (frame_page_count_bytes(&current) == bytes ||
         fail(error, STATUS_INVALID, "the input %s changed during the job", file->path)) &&
        ((TIFFIsTiled(tiff) ? read_tiles(tiff, &current, destination)
                            : read_strips(tiff, destination, bytes)) ||
         report_unreadable(&reader, error));
    if (ok && TIFFIsByteSwapped(tiff))
        restore_byte_order(destination, bytes, current.dtype.bytes);
    TIFFClose(tiff);
    return ok;
}
