#include "output/format/format_table.h"

#include <string.h>

extern const struct output_format HDF5_SINGLE_FORMAT, HDF5_PARTS_FORMAT, TIFF_SLICES_FORMAT;

const struct output_format *const OUTPUT_FORMATS[] = {&HDF5_SINGLE_FORMAT, &HDF5_PARTS_FORMAT,
                                                      &TIFF_SLICES_FORMAT, nullptr};

const struct output_format *output_format_select(const struct job_output *options)
{
    const struct output_format *const *format = OUTPUT_FORMATS;
    while (format[1] && !(*format)->is_selected(options))
        format++;
    return *format;
}

const struct output_format *output_format_find(const char *name)
{
    const struct output_format *const *format = OUTPUT_FORMATS;
    while (*format && strcmp((*format)->name, name) != 0)
        format++;
    return *format;
}

bool output_format_is_known_file(const char *name)
{
    for (const struct output_format *const *format = OUTPUT_FORMATS; *format; format++)
        if ((*format)->is_own_file && (*format)->is_own_file(name))
            return true;
    return false;
}
