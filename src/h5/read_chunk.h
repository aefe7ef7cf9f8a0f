/* A stored chunk, its filters, and the buffers in which it is decoded. */
#pragma once

#include "base/memory.h"

struct h5_chunk {
    size_t offset;  /* in the file */
    uint32_t bytes; /* 0 if it was never written */
    uint32_t skipped_filters;
};

constexpr int H5_MAX_FILTERS = 8;

struct h5_filter {
    int id;
    unsigned values[8];
    char name[48];
};

/* In the order in which they were applied. */
struct h5_filters {
    size_t count;
    struct h5_filter stages[H5_MAX_FILTERS];
};

/* Receives a decoded chunk in parts. Block formats skip the blocks for which is_needed is false. */
struct h5_chunk_sink {
    bool (*is_needed)(const void *user_data, struct range bytes);
    void (*write)(const void *user_data, struct range bytes, const char *content);
    const void *user_data;
};

/* One thread's scratch buffers. */
struct h5_decoder {
    struct pages buffers[2];
};

bool h5_decoder_load(struct h5_decoder *decoder, int descriptor, const char *path, size_t offset,
                     size_t bytes, struct error *error);
void h5_decoder_release(struct h5_decoder *decoder);
