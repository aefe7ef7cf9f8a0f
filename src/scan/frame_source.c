#include "scan/frame_source.h"

constexpr int COPY_TASK_BYTES = 512 * 1024;

bool frame_region_read_split(const struct frame_region *region, const struct scan *scan,
                             struct range inner_frames, region_reader *read_inner,
                             region_reader *read_outer, void *state, void *destination,
                             struct error *error)
{
    const size_t bounds[] = {0, index_list_count_below(region->frames, inner_frames.first),
                             index_list_count_below(region->frames, inner_frames.end),
                             region->frames.count};
    char *part_destination = destination;
    for (size_t i = 0; i + 1 < COUNT_OF(bounds); i++) {
        struct frame_region part = *region;
        part.frames = index_list_get_part(region->frames, (struct range){bounds[i], bounds[i + 1]});
        const size_t bytes = frame_region_get_bytes(&part, scan);
        if (bytes > 0 && !(i == 1 ? read_inner : read_outer)(state, &part, part_destination, error))
            return false;
        part_destination += bytes;
    }
    return true;
}

struct region_copy {
    const struct frame_region *region;
    size_t frame_bytes;
    frame_copier *copy;
    const void *user_data;
    char *destination;
};

static bool run_copy_task(void *user_data, size_t index, struct error *error)
{
    const struct region_copy *task = user_data;
    const struct index_list frames = task->region->frames;
    const struct range part =
        range_get_part((struct range){0, frames.count * task->frame_bytes}, COPY_TASK_BYTES, index);
    for (size_t offset = part.first, size; offset < part.end; offset += size) {
        const size_t first = offset % task->frame_bytes;
        size = size_min(task->frame_bytes - first, part.end - offset);
        if (!task->copy(task->user_data, task->region,
                        index_list_get(frames, offset / task->frame_bytes),
                        (struct range){first, first + size}, task->destination + offset, error))
            return false;
    }
    return true;
}

bool frame_region_copy(const struct frame_region *region, const struct scan *scan,
                       struct thread_pool *pool, frame_copier *copy, const void *user_data,
                       void *destination, struct error *error)
{
    const size_t frame_bytes =
        range_get_length(region->rows) * scan_get_row_bytes(scan, region->stack);
    return thread_pool_run(
        pool, divide_up(region->frames.count * frame_bytes, COPY_TASK_BYTES), run_copy_task,
        &(struct region_copy){region, frame_bytes, copy, user_data, destination}, error);
}
