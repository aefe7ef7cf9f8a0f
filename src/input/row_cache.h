/* A frame source that holds rows that were read or decoded once: in memory, and the rest in scratch
 * files, which have no name and so are deleted with the process. Local. */
#pragma once

#include "input/scan_reader.h"

constexpr int MAX_SCRATCH_FILES = 16;

/* Ascending ranges that are not adjacent. */
struct row_set {
    struct range *ranges;
    size_t range_count, row_count;
};

/* [frame][cached row][column] */
struct stack_cache {
    struct range frames; /* empty if the stack is not cached */
    size_t row_bytes, frame_bytes;
    size_t memory_frame_count; /* the first ones; the others are in the scratch files */
    struct pages memory;
    /* Several, because writes to one file are serialised. */
    int scratch_descriptors[MAX_SCRATCH_FILES];
    size_t scratch_file_count;
    char scratch_name[PATH_MAX];
};

/* Must not be copied: `source` points to it. */
struct row_cache {
    struct frame_source source; /* reads what is not cached from reader->written */
    const struct scan_reader *reader;
    struct row_set rows;
    struct stack_cache stacks[STACK_KINDS];
};

struct row_cache_request {
    const struct range *frames; /* for each stack */
    struct range *rows; /* in any order; may overlap or be empty. The cache frees the array. */
    size_t range_count;
    size_t memory_bytes;
    const char *scratch_directory;
    bool is_caching_all; /* also stacks whose rows are cheap to read, in the remaining memory */
};

void row_cache_init(struct row_cache *cache, const struct scan_reader *reader);

/* Replaces the content, unless it has the requested rows within request->memory_bytes. Stacks that
 * are read in whole chunks are always cached. request->frames must be the same on every call. */
bool row_cache_fill(struct row_cache *cache, const struct row_cache_request *request,
                    struct error *error);
void row_cache_clear(struct row_cache *cache);

bool row_cache_has_scratch_files(const struct row_cache *cache);
