#include "reconstruct/projection_filter.h"

#include "reconstruct/filter_response.h"

constexpr int GROUP_SIZE = 128;

void projection_filter_create(struct projection_filter *filter, struct workspace *workspace,
                              const struct recon_params *params, size_t max_slice_count,
                              const char *files, const char *options)
{
    projection_fft_create(&filter->transform, workspace, &params->geometry, max_slice_count, files,
                          options);
    const size_t length = filter->transform.length;
    float *response = workspace_allocate(workspace, length, sizeof *response);
    if (workspace_is_live(workspace))
        compute_filter_response(&params->job->reconstruction, length, response);
    filter->response = buffer_create(workspace, length * sizeof *response, response);
    filter->apply_response = kernel_create(workspace, files, options, "apply_response");
}

struct paired_rows projection_filter_enqueue(const struct projection_filter *filter,
                                             const struct slice_group *group, size_t first_pair)
{
    const struct paired_rows rows = projection_fft_enqueue(&filter->transform, group, first_pair);
    const size_t row_count = rows.pair_count * group->count;
    kernel_launch(filter->apply_response,
                  (struct grid){{rows.length / 2, row_count}, {GROUP_SIZE, 1}},
                  ARGUMENTS(BUFFER(rows.buffer), BUFFER(filter->response), INT(rows.length / 2)));
    fft_enqueue(filter->transform.fft, row_count);
    return rows;
}
