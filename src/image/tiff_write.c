#include "image/tiff_write.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <tiffio.h>

constexpr double MICROMETRES_PER_CENTIMETRE = 1e4;

/* Classic TIFF has 32-bit offsets; BigTIFF has fewer readers. */
constexpr size_t MAX_CLASSIC_BYTES = 4 * GIBIBYTE - MEBIBYTE;

/* libtiff would print its messages, which are less specific than errno. */
static int ignore_message(TIFF *, void *, const char *, const char *, va_list)
{
    return 1;
}

/* ImageJ takes a linear calibration (cf=0) of integers from the description. */
static void set_scale(TIFF *tiff, const struct tiff_image_format *format)
{
    char spacing[64] = "", calibration[128] = "", description[256];
    if (format->pixel_size > 0) {
        const double centimetres = format->pixel_size / MICROMETRES_PER_CENTIMETRE;
        TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER);
        TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 1 / centimetres);
        TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 1 / centimetres);
        text_format(spacing, sizeof spacing, "unit=cm\nspacing=%.9g\n", centimetres);
    }
    if (format->sample_bytes < sizeof(float))
        text_format(calibration, sizeof calibration, "cf=0\nc0=%.17g\nc1=%.17g\n", format->offset,
                    format->scaling);
    text_format(description, sizeof description, "ImageJ=1.11a\n%s%svunit=%s\n", spacing,
                calibration, format->value_unit);
    TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, description);
}

static void set_tags(TIFF *tiff, const struct tiff_image_format *format)
{
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)format->column_count);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)format->row_count);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)format->row_count);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, (int)(8 * format->sample_bytes));
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                 format->sample_bytes == sizeof(float) ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_SOFTWARE, PACKAGE_STRING);
    set_scale(tiff, format);
}

static bool needs_bigtiff(const struct tiff_image_format *format)
{
    return format->row_count * format->column_count * format->sample_bytes > MAX_CLASSIC_BYTES;
}

size_t tiff_get_data_offset(const struct tiff_image_format *format)
{
    return needs_bigtiff(format) ? sizeof(TIFFHeaderBig) : sizeof(TIFFHeaderClassic);
}

bool tiff_write(int descriptor, const char *path, const struct tiff_image_format *format,
                const void *samples, struct error *error)
{
    const size_t bytes = format->row_count * format->column_count * format->sample_bytes;
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return fail_errno(error, STATUS_FAILED, "cannot write %s", path);
    TIFFOpenOptionsSetErrorHandlerExtR(options, ignore_message, nullptr);
    TIFF *tiff = TIFFFdOpenExt(descriptor, path, needs_bigtiff(format) ? "w8" : "w", options);
    if (tiff)
        set_tags(tiff, format);
    /* One raw strip goes from the caller's memory to the file without a copy. */
    const bool ok = (tiff && TIFFWriteRawStrip(tiff, 0, (void *)samples, (tmsize_t)bytes) >= 0 &&
                     TIFFFlush(tiff)) ||
                    fail_errno(error, STATUS_FAILED, "cannot write %s", path);
    if (tiff)
        TIFFCleanup(tiff);
    TIFFOpenOptionsFree(options);
    return ok;
}
