/* A stage's interface to its device: buffers, kernels and FFTs on one in-order queue.
 *
 * A workspace owns everything created in it, so stages need no destructors. It keeps its first
 * error and does nothing afterwards (creation returns nullptr, which every function accepts), so
 * stages check once, with workspace_check. A sizing workspace only sums the memory requested from
 * it: creating a stage in one gives the stage's size. One thread uses a workspace at a time. */
#pragma once

#include "base/error.h"
#include "base/sizes.h"
#include "device/traits.h"
#include "job/device_selection.h"

#include <stddef.h>
#include <stdint.h>

struct device;
struct workspace;
struct buffer;
struct kernel;
struct fft;

struct workspace_size {
    size_t total_bytes, max_buffer_bytes;
};

struct workspace *workspace_create(struct device *device, enum fft_library fft_library,
                                   struct error *error);
struct workspace *workspace_create_sizing(const struct device_traits *traits, struct error *error);

/* Waits for the queue. */
void workspace_destroy(struct workspace *workspace);

bool workspace_check(const struct workspace *workspace, struct error *error);
void workspace_finish(struct workspace *workspace); /* waits for the queue */
const struct device_traits *workspace_get_traits(const struct workspace *workspace);
struct workspace_size workspace_get_size(const struct workspace *workspace);

/* False when sizing or failed: tables need not be computed. */
bool workspace_is_live(const struct workspace *workspace);

/* Zeroed host memory that the workspace owns; nullptr on failure. */
void *workspace_allocate(struct workspace *workspace, size_t count, size_t size);

/* Initialised from `content`, or zeroed if that is nullptr. */
struct buffer *buffer_create(struct workspace *workspace, size_t bytes, const void *content);
void buffer_clear(struct buffer *buffer);

/* These wait for the queue. */
void buffer_write(struct buffer *buffer, size_t offset, size_t bytes, const void *source);
void buffer_read(struct buffer *buffer, size_t offset, size_t bytes, void *destination);

/* `files` names sources in kernels/, concatenated in order: "samples.cl correct.cl". Programs are
 * cached by files and options, so pass sizes as arguments and use few distinct options. */
struct kernel *kernel_create(struct workspace *workspace, const char *files, const char *options,
                             const char *name);

/* Unused dimensions are 0. `global_size` is rounded up to whole work-groups, so kernels check their
 * bounds. Keep `local_size` fixed: PoCL recompiles for each value. */
struct grid {
    size_t global_size[3], local_size[3];
};

struct argument {
    enum { ARGUMENT_END, ARGUMENT_BUFFER, ARGUMENT_INT, ARGUMENT_LONG, ARGUMENT_FLOAT } kind;
    union {
        const struct buffer *buffer;
        int64_t integer; /* an ARGUMENT_INT that does not fit is an error */
        float real;
    };
};

#define BUFFER(value) ((struct argument){ARGUMENT_BUFFER, .buffer = (value)})
#define INT(value) ((struct argument){ARGUMENT_INT, .integer = (int64_t)(value)})
#define LONG(value) ((struct argument){ARGUMENT_LONG, .integer = (int64_t)(value)})
#define FLOAT(value) ((struct argument){ARGUMENT_FLOAT, .real = (float)(value)})
#define ARGUMENTS(...) ((const struct argument[]){__VA_ARGS__, {.kind = ARGUMENT_END}})

/* Enqueues without waiting. An empty grid does nothing. */
void kernel_launch(struct kernel *kernel, struct grid grid, const struct argument *arguments);

/* Forward, unscaled, in-place transforms of rows of complex floats, in a buffer that the FFT
 * provides. Transforming twice gives the rows back reversed (index -n modulo the length) and times
 * the length, which serves as the inverse. A row's bits depend on that row alone.
 * `length` comes from fft_round_up_length; each new length costs a plan of 0.1 to 2 s. */
size_t fft_round_up_length(size_t min_length);
struct fft *fft_create(struct workspace *workspace, size_t length, size_t max_row_count);
struct buffer *fft_get_buffer(const struct fft *fft);

/* The name of the library that `library` resolves to; nullptr if this build lacks it. */
const char *fft_get_library_name(enum fft_library library);

/* Rows are transformed in chunks of this many, so a partial chunk wastes work. */
size_t fft_get_chunk_row_count(const struct device_traits *traits, size_t length);

/* Transforms the first `row_count` rows, and may overwrite the others. */
void fft_enqueue(struct fft *fft, size_t row_count);

/* Attributes the device time of the work enqueued until the next call to `label`, a string literal;
 * with nullptr, to no label. */
void workspace_set_label(struct workspace *workspace, const char *label);
