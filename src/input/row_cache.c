#include "input/row_cache.h"

#include "base/file.h"
#include "base/text.h"
#include "input/file_source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Decoding buffers get 1 / WORK_DIVISOR of the memory, up to MAX_WORK_BYTES. */
constexpr int WORK_DIVISOR = 8;
constexpr size_t MAX_WORK_BYTES = 2 * GIBIBYTE;

constexpr size_t RELEASE_TASK_BYTES = 64 * MEBIBYTE;

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

/* Sorts and merges `ranges` in place. */
static struct row_set merge_ranges(struct range *ranges, size_t count)
{
    struct row_set set = {.ranges = ranges};
    qsort(ranges, count, sizeof *ranges, compare_ranges);
    for (size_t i = 0; i < count; i++) {
        struct range *last = set.range_count > 0 ? &ranges[set.range_count - 1] : nullptr;
        if (last && ranges[i].first <= last->end)
            last->end = size_max(last->end, ranges[i].end);
        else if (ranges[i].first < ranges[i].end)
            ranges[set.range_count++] = ranges[i];
    }
    for (size_t i = 0; i < set.range_count; i++)
        set.row_count += range_get_length(ranges[i]);
    return set;
}

/* Whether the set has all `rows`; if so, `*slot` counts the set's rows before them. */
static bool find_rows(const struct row_set *set, struct range rows, size_t *slot)
{
    size_t offset = 0;
    for (size_t i = 0; i < set->range_count; offset += range_get_length(set->ranges[i++]))
        if (range_contains(set->ranges[i], rows)) {
            *slot = offset + rows.first - set->ranges[i].first;
            return true;
        }
    return false;
}

static int create_unnamed_file(const char *directory)
{
    char path[PATH_MAX];
    int descriptor = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return descriptor;
    /* Network file systems do not support O_TMPFILE. */
    text_format(path, sizeof path, "%s/.tomolith-scratch-XXXXXX", directory);
    descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path);
    return descriptor;
}

static bool open_scratch_files(struct stack_cache *cached, const char *directory,
                               size_t thread_count, struct error *error)
{
    const size_t frame_count = range_get_length(cached->frames) - cached->memory_frame_count;
    if (!directory_create(directory, error) ||
        !directory_check_space(directory, frame_count * cached->frame_bytes, "the decoded scan",
                               error))
        return fail_with_context(error, "input.scratch");
    text_format(cached->scratch_name, sizeof cached->scratch_name, "a scratch file in %s",
                directory);
    const size_t file_count = size_min(size_min(frame_count, thread_count), MAX_SCRATCH_FILES);
    while (cached->scratch_file_count < file_count) {
        const int descriptor = create_unnamed_file(directory);
        if (descriptor < 0)
            return fail_errno(error, STATUS_FAILED, "cannot create %s (input.scratch)",
                              cached->scratch_name);
        cached->scratch_descriptors[cached->scratch_file_count++] = descriptor;
    }
    return true;
}

struct scratch_location {
    int descriptor;
    size_t offset;
};

/* Here and below, `position` counts from cached->frames.first. */
static struct scratch_location locate_in_scratch(const struct stack_cache *cached, size_t position)
{
    const size_t index = position - cached->memory_frame_count;
    return (struct scratch_location){
        cached->scratch_descriptors[index % cached->scratch_file_count],
        index / cached->scratch_file_count * cached->frame_bytes};
}

static bool store_rows(void *user_data, size_t position, struct range slots, const char *pixels,
                       struct error *error)
{
    const struct stack_cache *cached = user_data;
    const size_t offset = slots.first * cached->row_bytes;
    const size_t bytes = range_get_length(slots) * cached->row_bytes;
    if (position < cached->memory_frame_count) {
        memcpy(cached->memory.bytes + position * cached->frame_bytes + offset, pixels, bytes);
        return true;
    }
    const struct scratch_location location = locate_in_scratch(cached, position);
    return file_write_at(location.descriptor, cached->scratch_name, pixels, bytes,
                         location.offset + offset, error);
}

/* `read` names the frames and rows. */
static bool fill_stack(struct stack_cache *cached, struct read_request read, size_t memory_bytes,
                       const char *scratch_directory, struct error *error)
{
    cached->memory_frame_count =
        size_min(read.frame_indices.count, memory_bytes / cached->frame_bytes);
    const bool needs_scratch = cached->memory_frame_count < read.frame_indices.count;
    if (!pages_reserve(&cached->memory, cached->memory_frame_count * cached->frame_bytes, error) ||
        (needs_scratch && !open_scratch_files(cached, scratch_directory,
                                              thread_pool_get_size(read.context->pool), error)))
        return false;
    read.destination = needs_scratch ? nullptr : cached->memory.bytes;
    read.consume = store_rows;
    read.user_data = cached;
    return read_request_run(&read, error);
}

/* The stacks that must be cached get the memory first. */
static bool fill_stacks(struct row_cache *cache, const struct row_cache_request *request,
                        struct error *error)
{
    const struct scan_reader *reader = cache->reader;
    const size_t work_bytes = size_clamp(request->memory_bytes / WORK_DIVISOR, 1, MAX_WORK_BYTES);
    size_t free_bytes = request->memory_bytes - size_min(work_bytes, request->memory_bytes);
    for (size_t i = 0; i < (size_t)2 * STACK_KINDS; i++) {
        const enum stack_kind stack = i % STACK_KINDS;
        const struct range frames = request->frames[stack];
        const bool is_required =
            access_reads_whole_chunks(frame_list_get_access(&reader->lists[stack]));
        struct read_request read = file_source_create_request(
            reader, stack,
            index_list_from_array(cache->source.scan->file_indices[stack] + frames.first,
                                  range_get_length(frames)));
        read.rows = cache->rows.ranges;
        read.row_range_count = cache->rows.range_count;
        read.work_bytes = work_bytes;
        const size_t frame_bytes = cache->rows.row_count * read.row_bytes;
        const size_t bytes = range_get_length(frames) * frame_bytes;
        if (bytes == 0 || is_required != (i < STACK_KINDS))
            continue;
        if (!is_required && !(request->is_caching_all && bytes <= free_bytes)) {
            if (!read_request_locate_chunks(&read, error))
                return false;
            continue;
        }
        if (bytes > free_bytes)
            log_info(reader->context,
                     "the decoded %s (%s) exceed the memory budget: %s go to scratch files in %s",
                     stack_get_name(stack), format_bytes(bytes).text,
                     format_bytes(bytes - free_bytes).text, request->scratch_directory);
        struct stack_cache *cached = &cache->stacks[stack];
        *cached = (struct stack_cache){
            .frames = frames, .row_bytes = read.row_bytes, .frame_bytes = frame_bytes};
        if (!fill_stack(cached, read, free_bytes, request->scratch_directory, error))
            return false;
        free_bytes -= cached->memory.size;
    }
    return true;
}

static bool is_reusable(const struct row_cache *cache, const struct row_set *rows,
                        size_t memory_bytes)
{
    size_t slot, used_bytes = 0;
    for (size_t i = 0; i < rows->range_count; i++)
        if (!find_rows(&cache->rows, rows->ranges[i], &slot))
            return false;
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        used_bytes += cache->stacks[stack].memory.size;
    return range_get_length(cache->stacks[STACK_PROJECTIONS].frames) > 0 &&
           used_bytes <= memory_bytes;
}

bool row_cache_fill(struct row_cache *cache, const struct row_cache_request *request,
                    struct error *error)
{
    const struct row_set rows = merge_ranges(request->rows, request->range_count);
    if (is_reusable(cache, &rows, request->memory_bytes)) {
        free(rows.ranges);
        return true;
    }
    row_cache_clear(cache);
    cache->rows = rows;
    if (fill_stacks(cache, request, error))
        return true;
    row_cache_clear(cache);
    return false;
}

/* Freeing many pages, of memory or of a file, is slow enough to run in parallel. */
static bool release_part(void *user_data, size_t index, struct error *)
{
    const struct stack_cache *cached = user_data;
    if (index < cached->scratch_file_count)
        close(cached->scratch_descriptors[index]);
    else
        madvise(cached->memory.bytes + (index - cached->scratch_file_count) * RELEASE_TASK_BYTES,
                RELEASE_TASK_BYTES, MADV_DONTNEED);
    return true;
}

void row_cache_clear(struct row_cache *cache)
{
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
        struct stack_cache *cached = &cache->stacks[stack];
        struct error unused;
        thread_pool_run(cache->reader->context->pool,
                        cached->scratch_file_count + cached->memory.size / RELEASE_TASK_BYTES,
                        release_part, cached, &unused);
        pages_release(&cached->memory);
        *cached = (struct stack_cache){};
    }
    free(cache->rows.ranges);
    cache->rows = (struct row_set){};
}

bool row_cache_has_scratch_files(const struct row_cache *cache)
{
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        if (cache->stacks[stack].scratch_file_count > 0)
            return true;
    return false;
}

struct cache_read {
    const struct row_cache *cache;
    size_t first_slot; /* of the region's rows */
};

static bool copy_frame_bytes(const void *user_data, const struct frame_region *region, size_t frame,
                             struct range bytes, void *destination, struct error *error)
{
    const struct cache_read *read = user_data;
    const struct stack_cache *cached = &read->cache->stacks[region->stack];
    const size_t position = frame - cached->frames.first;
    const size_t offset = read->first_slot * cached->row_bytes + bytes.first;
    if (position < cached->memory_frame_count) {
        memcpy(destination, cached->memory.bytes + position * cached->frame_bytes + offset,
               range_get_length(bytes));
        return true;
    }
    const struct scratch_location location = locate_in_scratch(cached, position);
    return file_read_at(location.descriptor, cached->scratch_name, destination,
                        range_get_length(bytes), location.offset + offset, error);
}

static bool read_cached(void *state, const struct frame_region *region, void *destination,
                        struct error *error)
{
    const struct row_cache *cache = ((const struct cache_read *)state)->cache;
    return frame_region_copy(region, cache->source.scan, cache->reader->context->pool,
                             copy_frame_bytes, state, destination, error);
}

static bool read_uncached(void *state, const struct frame_region *region, void *destination,
                          struct error *error)
{
    const struct cache_read *read = state;
    return frame_source_read(&read->cache->reader->written.source, region, destination, error);
}

static bool read_region(void *state, const struct frame_region *region, void *destination,
                        struct error *error)
{
    const struct row_cache *cache = state;
    struct cache_read read = {.cache = cache};
    const struct range cached_frames = find_rows(&cache->rows, region->rows, &read.first_slot)
                                           ? cache->stacks[region->stack].frames
                                           : (struct range){};
    return frame_region_read_split(region, cache->source.scan, cached_frames, read_cached,
                                   read_uncached, &read, destination, error);
}

void row_cache_init(struct row_cache *cache, const struct scan_reader *reader)
{
    *cache = (struct row_cache){
        .source = {.scan = &reader->written.scan, .state = cache, .read = read_region},
        .reader = reader};
}
