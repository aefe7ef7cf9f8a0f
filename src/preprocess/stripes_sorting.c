/* Smooths across the columns after sorting each by value: see
 * kernels/stripes/stripes_sorting.cl. */
#include "preprocess/stripes_sorting.h"

constexpr int SORT_GROUP_SIZE = 256;
constexpr int CHUNK_LENGTH = 2048;
constexpr int MIN_WIDE_COLUMN_COUNT = 1024;

struct column_sorter column_sorter_create(struct workspace *workspace,
                                          const struct stripes *stripes, const char *files,
                                          const char *options)
{
    const struct recon_params *params = stripes->params;
    struct column_sorter sorter = {.sort = kernel_create(workspace, files, options, "sort_chunks"),
                                   .merge = kernel_create(workspace, files, options, "merge_runs")};
    const size_t key_count =
        stripes->rows_per_pass * params->geometry.projection_count * params->geometry.column_count;
    for (int i = 0; i < (params->geometry.projection_count > CHUNK_LENGTH ? 2 : 1); i++)
        sorter.keys[i] = buffer_create(workspace, key_count * sizeof(uint64_t), nullptr);
    return sorter;
}

const struct buffer *column_sorter_enqueue(const struct column_sorter *sorter,
                                           const struct stripes *stripes,
                                           const struct sinograms *sinograms)
{
    const struct recon_params *params = stripes->params;
    const size_t projection_count = params->geometry.projection_count,
                 column_count = params->geometry.column_count;
    const struct grid chunks = {{column_count * SORT_GROUP_SIZE,
                                 divide_up(projection_count, CHUNK_LENGTH), sinograms->row_count},
                                {SORT_GROUP_SIZE, 1, 1}};
    kernel_launch(sorter->sort, chunks,
                  ARGUMENTS(SINOGRAMS(sinograms, params), BUFFER(stripes->angle_order),
                            BUFFER(sorter->keys[0])));
    size_t current_buffer = 0;
    for (size_t run_length = CHUNK_LENGTH; run_length < projection_count;
         run_length *= 2, current_buffer = 1 - current_buffer)
        kernel_launch(sorter->merge,
                      get_column_grid(projection_count, column_count, sinograms->row_count),
                      ARGUMENTS(BUFFER(sorter->keys[current_buffer]), INT(projection_count),
                                INT(run_length), BUFFER(sorter->keys[1 - current_buffer])));
    return sorter->keys[current_buffer];
}

struct sorting {
    struct column_sorter sorter;
    struct kernel *smooth;
};

static void *create_sorting(struct workspace *workspace, const struct stripes *stripes)
{
    struct sorting *sorting = workspace_allocate(workspace, 1, sizeof *sorting);
    if (!sorting)
        return nullptr;
    const char *files = "image_view.cl stripes_sorting.cl";
    const char *options = stripes->params->geometry.column_count >= MIN_WIDE_COLUMN_COUNT
                              ? "-DWINDOW=21"
                              : "-DWINDOW=11";
    sorting->sorter = column_sorter_create(workspace, stripes, files, options);
    sorting->smooth = kernel_create(workspace, files, options, "smooth_ranks");
    return sorting;
}

static void enqueue_sorting(const struct stripes *stripes, const struct sinograms *sinograms)
{
    const struct sorting *sorting = stripes->state;
    const struct recon_params *params = stripes->params;
    const struct buffer *keys = column_sorter_enqueue(&sorting->sorter, stripes, sinograms);
    kernel_launch(
        sorting->smooth,
        get_column_grid(params->geometry.projection_count,
                        divide_up(params->geometry.column_count, SORTED_COLUMNS_PER_ITEM),
                        sinograms->row_count),
        ARGUMENTS(SINOGRAMS(sinograms, params), BUFFER(stripes->angle_order), BUFFER(keys)));
}

const struct stripe_remover sorting_remover = {1, create_sorting, enqueue_sorting};
