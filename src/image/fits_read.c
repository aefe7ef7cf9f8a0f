#include "image/fits_read.h"

#include "base/sizes.h"

#include <fitsio.h>

constexpr int MAX_AXIS_COUNT = 8;

static const struct pixel_type {
    int image_type, data_type;
    enum dtype_class class;
    size_t byte_count;
} PIXEL_TYPES[] = {{BYTE_IMG, TBYTE, DTYPE_UNSIGNED, 1},
                   {SBYTE_IMG, TSBYTE, DTYPE_SIGNED, 1},
                   {USHORT_IMG, TUSHORT, DTYPE_UNSIGNED, 2},
                   {SHORT_IMG, TSHORT, DTYPE_SIGNED, 2},
                   {ULONG_IMG, TUINT, DTYPE_UNSIGNED, 4},
                   {LONG_IMG, TINT, DTYPE_SIGNED, 4},
                   {ULONGLONG_IMG, TULONGLONG, DTYPE_UNSIGNED, 8},
                   {LONGLONG_IMG, TLONGLONG, DTYPE_SIGNED, 8},
                   {FLOAT_IMG, TFLOAT, DTYPE_FLOAT, 4},
                   {DOUBLE_IMG, TDOUBLE, DTYPE_FLOAT, 8}};

struct image_header {
    int bitpix, axis_count;
    LONGLONG lengths[MAX_AXIS_COUNT]; /* columns, rows, frames; 1 for an absent axis */
};

static bool check_status(const struct frame_file *file, int status, struct error *error)
{
    char reason[FLEN_STATUS];
    if (status == 0)
        return true;
    fits_get_errstatus(status, reason);
    return fail(error, STATUS_INVALID, "%s is truncated, damaged or not FITS: %s", file->path,
                reason);
}

/* Moves to the first unit from the current one on that holds an image of two or more axes. */
static void find_image(fitsfile *fits, struct image_header *header, int *status)
{
    for (int unit_type; *status == 0; fits_movrel_hdu(fits, 1, nullptr, status)) {
        *header = (struct image_header){};
        for (size_t i = 0; i < MAX_AXIS_COUNT; i++)
            header->lengths[i] = 1;
        if (fits_get_hdu_type(fits, &unit_type, status) == 0 && unit_type == IMAGE_HDU)
            fits_get_img_paramll(fits, MAX_AXIS_COUNT, &header->bitpix, &header->axis_count,
                                 header->lengths, status);
        if (header->axis_count >= 2)
            return;
    }
}

/* fits_open_diskfile, unlike fits_open_file, gives brackets in the path no meaning. */
static bool open_image(const struct frame_file *file, fitsfile **fits, struct image_header *header,
                       struct error *error)
{
    int status = 0;
    if (!fits_is_reentrant())
        return fail(error, STATUS_FAILED, "reading %s needs CFITSIO built with --enable-reentrant",
                    file->path);
    if (fits_open_diskfile(fits, file->path, READONLY, &status) != 0)
        return check_status(file, status, error);
    find_image(*fits, header, &status);
    return status == END_OF_FILE
               ? fail(error, STATUS_INVALID, "%s holds no image of 2 or 3 axes", file->path)
               : check_status(file, status, error);
}

static void close_image(fitsfile *fits)
{
    int status = 0;
    if (fits)
        fits_close_file(fits, &status);
}

/* The type that holds the pixels after BSCALE and BZERO. */
static const struct pixel_type *find_pixel_type(const struct frame_file *file, fitsfile *fits,
                                                struct error *error)
{
    int status = 0, image_type = 0;
    if (!check_status(file, fits_get_img_equivtype(fits, &image_type, &status), error))
        return nullptr;
    for (size_t i = 0; i < COUNT_OF(PIXEL_TYPES); i++)
        if (PIXEL_TYPES[i].image_type == image_type)
            return &PIXEL_TYPES[i];
    error_set(error, STATUS_INVALID, "%s has samples of BITPIX %d, which is not supported",
              file->path, image_type);
    return nullptr;
}

static bool append_pages(const struct frame_file *file, fitsfile *fits,
                         const struct image_header *header, struct frame_pages *list,
                         struct error *error)
{
    const struct pixel_type *type = find_pixel_type(file, fits, error);
    if (!type)
        return false;
    bool is_supported = header->axis_count <= MAX_AXIS_COUNT && header->lengths[2] > 0;
    for (size_t i = 3; i < MAX_AXIS_COUNT; i++)
        is_supported = is_supported && header->lengths[i] == 1;
    if (!is_supported)
        return fail(error, STATUS_INVALID,
                    "%s has an image of %d axes; expected one frame, or a cube of at least one",
                    file->path, header->axis_count);
    int status = 0;
    LONGLONG header_start = 0, data_start = 0, data_end = 0;
    const bool is_compressed = fits_is_compressed_image(fits, &status);
    fits_get_hduaddrll(fits, &header_start, &data_start, &data_end, &status);
    struct frame_page page = {
        .row_count = (size_t)header->lengths[1],
        .column_count = (size_t)header->lengths[0],
        .dtype = {type->class, type->byte_count, type->byte_count > 1 && HOST_IS_BIG_ENDIAN},
        .compression = is_compressed ? "tile-compressed" : "uncompressed"};
    /* Some cameras omit the padding of the last record. */
    const size_t max_padding = 2879;
    bool ok = check_status(file, status, error) &&
              frame_file_check_extent(file, 0,
                                      size_max((size_t)data_end, max_padding) - max_padding, error);
    for (; ok && page.locator < (size_t)header->lengths[2]; page.locator++)
        ok = frame_pages_append(list, file, page, error);
    return ok;
}

/* A later image of the same size may be a further frame, a mask or a variance. */
static bool check_single_image(const struct frame_file *file, fitsfile *fits,
                               const struct image_header *first, struct error *error)
{
    for (int status = 0; fits_movrel_hdu(fits, 1, nullptr, &status) == 0;) {
        struct image_header header;
        find_image(fits, &header, &status);
        if (status == 0 && header.lengths[0] == first->lengths[0] &&
            header.lengths[1] == first->lengths[1])
            return fail(error, STATUS_INVALID,
                        "%s has several image extensions of one size; expected one frame or one "
                        "cube in a FITS file",
                        file->path);
    }
    return true;
}

bool fits_describe_pages(const struct frame_file *file, struct frame_pages *list,
                         struct error *error)
{
    fitsfile *fits = nullptr;
    struct image_header header = {};
    const bool ok = open_image(file, &fits, &header, error) &&
                    append_pages(file, fits, &header, list, error) &&
                    check_single_image(file, fits, &header, error);
    close_image(fits);
    return ok;
}

bool fits_read_page(const struct frame_file *file, const struct frame_page *page, void *destination,
                    struct error *error)
{
    fitsfile *fits = nullptr;
    struct image_header header = {};
    const LONGLONG pixel_count = (LONGLONG)page->row_count * (LONGLONG)page->column_count;
    int status = 0, has_nulls = 0;
    const struct pixel_type *type =
        open_image(file, &fits, &header, error) ? find_pixel_type(file, fits, error) : nullptr;
    const bool ok =
        type &&
        (type->byte_count == page->dtype.bytes ||
         fail(error, STATUS_INVALID, "the input %s changed during the job", file->path)) &&
        check_status(file,
                     fits_read_img(fits, type->data_type, 1 + (LONGLONG)page->locator * pixel_count,
                                   pixel_count, nullptr, destination, &has_nulls, &status),
                     error);
    close_image(fits);
    return ok;
}
