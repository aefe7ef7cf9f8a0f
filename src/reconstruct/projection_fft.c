#include "reconstruct/projection_fft.h"

constexpr int PAD_GROUP_SIZE = 64;
constexpr int INDICES_PER_ITEM = 4; /* as in projection_fft.cl */

void projection_fft_create(struct projection_fft *transform, struct workspace *workspace,
                           const struct geometry *geometry, size_t max_slice_count,
                           const char *files, const char *options)
{
    const size_t length = round_up_to_power_of_two(2 * geometry->grid.slice_size);
    /* One chunk at a time, so that rows stay in the cache from one kernel to the next. */
    const size_t row_count =
        size_max(fft_get_chunk_row_count(workspace_get_traits(workspace), length), max_slice_count);
    float *shifts = workspace_allocate(workspace, geometry->projection_count, sizeof *shifts);
    for (size_t i = 0; shifts && i < geometry->projection_count; i++)
        shifts[i] = (float)geometry->shifts[i];
    *transform = (struct projection_fft){
        .geometry = geometry,
        .length = length,
        .max_row_count = row_count,
        .fft = fft_create(workspace, length, row_count),
        .pad_rows = kernel_create(workspace, files, options, "pad_rows"),
        .shifts = buffer_create(workspace, geometry->projection_count * sizeof *shifts, shifts),
    };
}

struct paired_rows projection_fft_enqueue(const struct projection_fft *transform,
                                          const struct slice_group *group, size_t first_pair)
{
    const struct geometry *geometry = transform->geometry;
    const struct paired_rows rows = {fft_get_buffer(transform->fft), transform->length, first_pair,
                                     size_min(count_projection_pairs(geometry) - first_pair,
                                              transform->max_row_count / group->count)};
    kernel_launch(
        transform->pad_rows,
        (struct grid){{divide_up(rows.length, INDICES_PER_ITEM), group->count, rows.pair_count},
                      {PAD_GROUP_SIZE, 1, 1}},
        ARGUMENTS(BUFFER(group->sinograms), INT(group->first_sinogram),
                  INT(geometry->projection_count), INT(geometry->column_count),
                  BUFFER(group->entries), INT(group->first_entry), BUFFER(group->overlaps),
                  BUFFER(transform->shifts), INT(first_pair), INT(rows.length),
                  BUFFER(rows.buffer)));
    fft_enqueue(transform->fft, rows.pair_count * group->count);
    return rows;
}
