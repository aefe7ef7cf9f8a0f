/* The FITS entry of FRAME_FORMATS. */
#pragma once

#include "image/frame_page.h"

bool fits_describe_pages(const struct frame_file *file, struct frame_pages *list,
                         struct error *error);
bool fits_read_page(const struct frame_file *file, const struct frame_page *page, void *destination,
                    struct error *error);
