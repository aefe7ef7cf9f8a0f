/* Convolves projections with reconstruction.filter. */
#pragma once

#include "reconstruct/projection_fft.h"

struct projection_filter {
    struct projection_fft transform;
    struct kernel *apply_response;
    struct buffer *response;
};

/* As projection_fft_create; the program also includes filter.cl. */
void projection_filter_create(struct projection_filter *filter, struct workspace *workspace,
                              const struct recon_params *params, size_t max_slice_count,
                              const char *files, const char *options);

/* As projection_fft_enqueue, but returns filtered projections. The rows are reversed: column u is
 * at index -u modulo their length. */
struct paired_rows projection_filter_enqueue(const struct projection_filter *filter,
                                             const struct slice_group *group, size_t first_pair);
