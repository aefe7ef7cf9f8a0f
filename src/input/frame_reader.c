#include "input/frame_reader.h"

#include "base/thread_pool.h"
#include "input/read_task.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Large enough to amortise a system call, small enough to spread a block over all cores. */
constexpr int TASK_BYTES = 256 * 1024;

struct read_plan {
    const struct read_request *request;
    const struct frame *frames;    /* the requested ones */
    struct frame *gathered_frames; /* holds them, unless their indices are a range */
    struct range stored_rows;      /* from the first requested row to the last */
    uint32_t *slots;               /* for each of stored_rows */
    size_t requested_row_count;
    struct read_task *tasks;
    size_t task_count, worker_bytes;
    atomic_size_t next_task;
};

static bool plan_frames(struct read_plan *plan, struct error *error)
{
    const struct index_list indices = plan->request->frame_indices;
    if (index_list_is_range(indices)) {
        plan->frames = plan->request->frames + indices.first;
        return true;
    }
    plan->frames = plan->gathered_frames =
        allocate_array(indices.count, sizeof(struct frame), error);
    for (size_t i = 0; plan->gathered_frames && i < indices.count; i++)
        plan->gathered_frames[i] = plan->request->frames[index_list_get(indices, i)];
    return plan->frames != nullptr;
}

static size_t get_stored_row(const struct read_request *request, size_t row)
{
    return request->is_upside_down ? request->frame_row_count - 1 - row : row;
}

static bool plan_rows(struct read_plan *plan, struct error *error)
{
    const struct read_request *request = plan->request;
    const size_t top = get_stored_row(request, request->rows[0].first);
    const size_t bottom =
        get_stored_row(request, request->rows[request->row_range_count - 1].end - 1);
    plan->stored_rows = (struct range){size_min(top, bottom), size_max(top, bottom) + 1};
    plan->slots = allocate_array(range_get_length(plan->stored_rows), sizeof *plan->slots, error);
    if (!plan->slots)
        return false;
    for (size_t i = 0; i < range_get_length(plan->stored_rows); i++)
        plan->slots[i] = ROW_NOT_REQUESTED;
    for (size_t i = 0; i < request->row_range_count; i++)
        for (size_t row = request->rows[i].first; row < request->rows[i].end; row++)
            plan->slots[get_stored_row(request, row) - plan->stored_rows.first] =
                (uint32_t)plan->requested_row_count++;
    return true;
}

static bool is_row_requested(const struct read_plan *plan, size_t stored_row)
{
    return plan->slots[stored_row - plan->stored_rows.first] != ROW_NOT_REQUESTED;
}

static bool add_task(struct read_plan *plan, struct range frames, struct range rows,
                     struct error *error)
{
    const struct read_request *request = plan->request;
    while (rows.first < rows.end && !is_row_requested(plan, rows.first))
        rows.first++;
    while (rows.first < rows.end && !is_row_requested(plan, rows.end - 1))
        rows.end--;
    if (rows.first == rows.end)
        return true;
    struct read_task *tasks = array_grow(plan->tasks, plan->task_count, sizeof *tasks, error);
    if (!tasks)
        return false;
    plan->tasks = tasks;
    const struct frame *first = &plan->frames[frames.first];
    const size_t frame_bytes = plan->requested_row_count * request->row_bytes;
    tasks[plan->task_count++] = (struct read_task){
        .dataset_index = request->dataset_index,
        .file = &request->dataset_index->files[first->dataset->file_index],
        .frames = first,
        .frame_count = range_get_length(frames),
        .rows = rows,
        .slots = plan->slots + (rows.first - plan->stored_rows.first),
        .destination =
            request->destination ? request->destination + frames.first * frame_bytes : nullptr,
        .frame_bytes = frame_bytes};
    return true;
}

/* Tasks are aligned to multiples of these, so that no two decode the same chunk. */
struct task_shape {
    size_t frame_count, row_count;
};

static struct task_shape choose_task_shape(const struct read_plan *plan,
                                           const struct dataset *dataset)
{
    const bool reads_whole_chunks = access_reads_whole_chunks(dataset->access);
    struct task_shape shape = {1, 1};
    if (reads_whole_chunks)
        shape = (struct task_shape){dataset->chunk[dataset_get_frame_axis(dataset)],
                                    dataset->chunk[dataset_get_row_axis(dataset)]};
    /* Grow along the axis that is stored innermost first. */
    const size_t line_count = size_max(TASK_BYTES / plan->request->row_bytes, 1);
    if (dataset->is_sinogram_order) {
        shape.frame_count = round_up(divide_up(line_count, shape.row_count), shape.frame_count);
        shape.row_count = round_up(
            divide_up(line_count, size_min(shape.frame_count, dataset->shape[1])), shape.row_count);
    } else {
        const bool all_rows_fit = plan->requested_row_count * shape.frame_count <= line_count;
        shape.row_count =
            round_up(all_rows_fit ? dataset->shape[1] : divide_up(line_count, shape.frame_count),
                     shape.row_count);
        if (!reads_whole_chunks)
            shape.frame_count = line_count / size_clamp(plan->requested_row_count, 1, line_count);
    }
    return shape;
}

static bool plan_tasks(struct read_plan *plan, struct error *error)
{
    const struct frame *frames = plan->frames;
    const size_t frame_count = plan->request->frame_indices.count;
    for (struct range run = {0, 0}; run.first < frame_count; run.first = run.end) {
        const struct dataset *dataset = frames[run.first].dataset;
        const struct task_shape shape = choose_task_shape(plan, dataset);
        for (run.end = run.first + 1; run.end < frame_count; run.end++)
            if (frames[run.end].dataset != dataset ||
                frames[run.end].index <= frames[run.end - 1].index ||
                frames[run.end].index / shape.frame_count !=
                    frames[run.first].index / shape.frame_count)
                break;
        for (size_t row = plan->stored_rows.first, end; row < plan->stored_rows.end; row = end) {
            end = size_min(round_up(row + 1, shape.row_count), plan->stored_rows.end);
            if (!add_task(plan, run, (struct range){row, end}, error))
                return false;
        }
        if (access_reads_whole_chunks(dataset->access)) {
            const size_t chunk_bytes =
                dataset->chunk[0] * dataset->chunk[1] * dataset->chunk[2] * dataset->dtype.bytes;
            const size_t result_bytes = range_get_length(run) *
                                        size_min(shape.row_count, plan->requested_row_count) *
                                        plan->request->row_bytes;
            plan->worker_bytes = size_max(plan->worker_bytes, 2 * chunk_bytes + result_bytes);
        }
    }
    return true;
}

static bool create_plan(struct read_plan *plan, struct error *error)
{
    return plan->request->row_range_count == 0 || plan->request->frame_indices.count == 0 ||
           (plan_frames(plan, error) && plan_rows(plan, error) && plan_tasks(plan, error));
}

static void release_plan(struct read_plan *plan)
{
    free(plan->gathered_frames);
    free(plan->slots);
    free(plan->tasks);
}

static bool read_and_consume(const struct read_plan *plan, struct read_task task,
                             struct h5_decoder *decoder, struct pages *buffer, struct error *error)
{
    const struct read_request *request = plan->request;
    const size_t top = task.slots[0], bottom = task.slots[range_get_length(task.rows) - 1];
    const struct range slots = {size_min(top, bottom), size_max(top, bottom) + 1};
    task.first_slot = slots.first;
    task.frame_bytes = range_get_length(slots) * request->row_bytes;
    if (!pages_reserve(buffer, task.frame_count * task.frame_bytes, error))
        return false;
    task.destination = buffer->bytes;
    bool ok = read_task_run(&task, decoder, error);
    for (size_t i = 0; ok && i < task.frame_count; i++)
        ok = request->consume(request->user_data, (size_t)(task.frames - plan->frames) + i, slots,
                              task.destination + i * task.frame_bytes, error);
    return ok;
}

/* A worker runs tasks until none is left, so that its buffers are allocated once. */
static bool run_worker(void *user_data, size_t worker, struct error *error)
{
    struct read_plan *plan = user_data;
    struct h5_decoder decoder = {};
    struct pages buffer = {};
    bool ok = true;
    for (size_t index; ok && (index = plan->next_task++) < plan->task_count;) {
        if (worker == 0 && plan->request->work_bytes)
            log_progress(plan->request->context, "reading the scan: %zu%%",
                         100 * index / plan->task_count);
        ok = plan->request->destination
                 ? read_task_run(&plan->tasks[index], &decoder, error)
                 : read_and_consume(plan, plan->tasks[index], &decoder, &buffer, error);
    }
    if (!ok)
        plan->next_task = plan->task_count;
    h5_decoder_release(&decoder);
    pages_release(&buffer);
    return ok;
}

bool read_request_run(const struct read_request *request, struct error *error)
{
    struct thread_pool *pool = request->context->pool;
    struct read_plan plan = {.request = request};
    bool ok = create_plan(&plan, error);
    size_t worker_count = size_min(thread_pool_get_size(pool), plan.task_count);
    if (request->work_bytes && plan.worker_bytes)
        worker_count = size_clamp(request->work_bytes / plan.worker_bytes, 1, worker_count);
    ok = ok && thread_pool_run(pool, worker_count, run_worker, &plan, error);
    release_plan(&plan);
    return ok;
}

static bool has_unlocated_chunks(const struct read_request *request)
{
    for (size_t i = 0; i < request->frame_indices.count; i++) {
        const struct h5_array *array =
            request->frames[index_list_get(request->frame_indices, i)].dataset->array;
        if (array && array->dataset)
            return true;
    }
    return false;
}

bool read_request_locate_chunks(const struct read_request *request, struct error *error)
{
    if (!has_unlocated_chunks(request))
        return true;
    struct read_plan plan = {.request = request};
    const bool ok = create_plan(&plan, error);
    for (size_t i = 0; ok && i < plan.task_count; i++)
        read_task_locate_chunks(&plan.tasks[i]);
    release_plan(&plan);
    return ok;
}
