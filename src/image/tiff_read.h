/* Reads grey TIFF pages. Any thread. */
#pragma once

#include "base/error.h"
#include "base/word.h"

struct tiff_page {
    size_t rows, columns;
    struct word word;
    size_t directory;
    size_t pixels; /* where they lie in the file, as one plain run; 0 if they must be decoded */
    const char *compression;
};

struct tiff_pages {
    struct tiff_page *pages; /* for free(), also after a failure */
    size_t count;
};

bool tiff_list_pages(const char *path, size_t most, struct tiff_pages *list, struct error *error);

/* Gives the page's `bytes` in the file's byte order. */
bool tiff_read_page(const char *path, size_t directory, void *into, size_t bytes,
                    struct error *error);
