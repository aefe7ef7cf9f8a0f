#include "input/scatter.h"

#include "base/channel.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

constexpr size_t MESSAGE_BYTES = 16 * MEBIBYTE;
constexpr int SEND_BUFFER_COUNT = 3;

/* A footprint as [stack][frame][row][column]. This rank's own frames are left unwritten. */
struct receive_buffer {
    struct footprint footprint;
    struct pages memory;
};

struct scatter {
    struct frame_source source;
    const struct frame_source *inner;
    const struct context *context;
    bool has_all_frames, is_sender, is_receiver;

    pthread_mutex_t lock; /* for the footprints in receive_buffers, and receive_count */
    struct receive_buffer receive_buffers[FRAME_SOURCE_PREFETCH_DEPTH];
    size_t receive_count;
    struct pages send_buffers[SEND_BUFFER_COUNT];

    struct range frames_by_rank[][STACK_KINDS];
};

static struct range get_footprint_frames(const struct scan *scan, struct footprint footprint,
                                         enum stack_kind stack)
{
    return stack == STACK_PROJECTIONS ? footprint.projections
                                      : (struct range){0, scan->stacks[stack].frame_count};
}

/* Of the stacks before `end_stack`. */
static size_t get_footprint_bytes(const struct scan *scan, struct footprint footprint,
                                  enum stack_kind end_stack)
{
    size_t bytes = 0;
    for (enum stack_kind stack = 0; stack < end_stack; stack++)
        bytes += range_get_length(get_footprint_frames(scan, footprint, stack)) *
                 scan_get_row_bytes(scan, stack);
    return bytes * range_get_length(footprint.rows);
}

static char *locate_row(const struct scan *scan, const struct receive_buffer *buffer,
                        enum stack_kind stack, size_t frame, size_t row)
{
    const struct footprint footprint = buffer->footprint;
    const size_t position = frame - get_footprint_frames(scan, footprint, stack).first;
    const size_t line = position * range_get_length(footprint.rows) + row - footprint.rows.first;
    return buffer->memory.bytes + get_footprint_bytes(scan, footprint, stack) +
           line * scan_get_row_bytes(scan, stack);
}

/* A message holds at least one frame's rows. */
static size_t get_max_message_bytes(const struct scan *scan, struct footprint footprint)
{
    size_t bytes = size_min(MESSAGE_BYTES, get_footprint_bytes(scan, footprint, STACK_KINDS));
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        bytes = size_max(bytes, range_get_length(footprint.rows) * scan_get_row_bytes(scan, stack));
    return bytes;
}

static size_t get_prefetch_bytes(const void *state, size_t row_count)
{
    const struct scatter *scatter = state;
    const struct scan *scan = scatter->source.scan;
    const struct footprint footprint = {{0, scan_get_projection_count(scan)}, {0, row_count}};
    const size_t receive_bytes =
        FRAME_SOURCE_PREFETCH_DEPTH * get_footprint_bytes(scan, footprint, STACK_KINDS);
    const size_t send_bytes = SEND_BUFFER_COUNT * get_max_message_bytes(scan, footprint);
    return (scatter->is_receiver ? receive_bytes : 0) + (scatter->is_sender ? send_bytes : 0);
}

/* The messages from one rank to another. The sender and the receiver iterate over them alike. */
struct message_iterator {
    const struct scan *scan;
    const struct range *sender_frames; /* for each stack */
    struct footprint footprint;
    struct frame_region region; /* of the current message */
};

static struct message_iterator begin_messages(const struct scatter *scatter, size_t sender,
                                              struct footprint footprint)
{
    return (struct message_iterator){
        scatter->source.scan, scatter->frames_by_rank[sender], footprint, {.rows = footprint.rows}};
}

/* Returns the next message's size, which is 0 from the end on. */
static size_t advance_message(struct message_iterator *iterator)
{
    struct frame_region *region = &iterator->region;
    while (range_get_length(region->rows) > 0 && region->stack < STACK_KINDS) {
        const struct range available = iterator->sender_frames[region->stack];
        const struct range requested =
            get_footprint_frames(iterator->scan, iterator->footprint, region->stack);
        const size_t first = size_max(region->frames.first + region->frames.count,
                                      size_max(available.first, requested.first));
        const size_t end = size_min(available.end, requested.end);
        if (first < end) {
            const size_t frame_bytes =
                range_get_length(region->rows) * scan_get_row_bytes(iterator->scan, region->stack);
            region->frames = index_list_from_range(range_get_part(
                (struct range){first, end}, size_max(MESSAGE_BYTES / frame_bytes, 1), 0));
            return region->frames.count * frame_bytes;
        }
        region->stack++;
        region->frames = (struct index_list){};
    }
    return 0;
}

/* In step s, each rank sends to the rank s after it, and receives from the rank s before it. */
struct exchange {
    struct scatter *scatter;
    const struct comm *comm;
    size_t rank, rank_count;
    const struct footprint *footprints; /* for each rank */
    struct receive_buffer *receive_buffer;
    struct channel *empty_buffers, *full_buffers; /* of send_buffers */
    struct thread reader;
};

static size_t get_rank_after(const struct exchange *exchange, size_t step)
{
    return (exchange->rank + step) % exchange->rank_count;
}

static struct message_iterator begin_outgoing_messages(const struct exchange *exchange, size_t step)
{
    return begin_messages(exchange->scatter, exchange->rank,
                          exchange->footprints[get_rank_after(exchange, step)]);
}

/* After a failure, the remaining messages are sent without reading, so that no rank blocks. */
static bool read_outgoing_messages(void *user_data, struct error *error)
{
    const struct exchange *exchange = user_data;
    bool ok = true;
    for (size_t step = 1; step < exchange->rank_count; step++) {
        struct message_iterator messages = begin_outgoing_messages(exchange, step);
        while (advance_message(&messages) > 0) {
            void *buffer = channel_receive(exchange->empty_buffers);
            if (!buffer)
                return ok;
            ok = ok && frame_source_read(exchange->scatter->inner, &messages.region, buffer, error);
            channel_send(exchange->full_buffers, buffer);
        }
    }
    return ok;
}

static void run_exchange_step(const struct exchange *exchange, size_t step)
{
    const size_t receiver = get_rank_after(exchange, step);
    const size_t sender = get_rank_after(exchange, exchange->rank_count - step);
    /* The buffer's own footprint is empty until all messages have arrived. */
    const struct receive_buffer target = {
        exchange->footprints[exchange->rank],
        exchange->receive_buffer ? exchange->receive_buffer->memory : (struct pages){}};
    struct message_iterator outgoing = begin_outgoing_messages(exchange, step);
    struct message_iterator incoming = begin_messages(exchange->scatter, sender, target.footprint);
    for (;;) {
        const size_t send_bytes = advance_message(&outgoing);
        const size_t receive_bytes = advance_message(&incoming);
        if (!send_bytes && !receive_bytes)
            return;
        void *source = send_bytes ? channel_receive(exchange->full_buffers) : nullptr;
        const struct frame_region *region = &incoming.region;
        char *destination = receive_bytes && target.memory.bytes
                                ? locate_row(incoming.scan, &target, region->stack,
                                             region->frames.first, region->rows.first)
                                : nullptr;
        comm_send_receive(exchange->comm, receiver, source, send_bytes, sender, destination,
                          receive_bytes);
        if (send_bytes)
            channel_send(exchange->empty_buffers, source);
    }
}

static bool start_sending(struct exchange *exchange, struct error *error)
{
    struct scatter *scatter = exchange->scatter;
    size_t bytes = 0;
    for (size_t step = 1; step < exchange->rank_count; step++) {
        const struct footprint footprint = exchange->footprints[get_rank_after(exchange, step)];
        bytes = size_max(bytes, get_max_message_bytes(scatter->source.scan, footprint));
    }
    exchange->empty_buffers = channel_create(SEND_BUFFER_COUNT, error);
    exchange->full_buffers = channel_create(SEND_BUFFER_COUNT, error);
    if (!exchange->empty_buffers || !exchange->full_buffers)
        return false;
    for (size_t i = 0; i < SEND_BUFFER_COUNT; i++) {
        if (!pages_reserve(&scatter->send_buffers[i], bytes, error))
            return false;
        channel_send(exchange->empty_buffers, scatter->send_buffers[i].bytes);
    }
    return thread_start(&exchange->reader, read_outgoing_messages, exchange, error);
}

static bool start_receiving(struct exchange *exchange, struct error *error)
{
    struct scatter *scatter = exchange->scatter;
    const size_t bytes = get_footprint_bytes(scatter->source.scan,
                                             exchange->footprints[exchange->rank], STACK_KINDS);
    if (bytes == 0)
        return true;
    pthread_mutex_lock(&scatter->lock);
    exchange->receive_buffer =
        &scatter->receive_buffers[scatter->receive_count % FRAME_SOURCE_PREFETCH_DEPTH];
    exchange->receive_buffer->footprint = (struct footprint){};
    pthread_mutex_unlock(&scatter->lock);
    return pages_reserve(&exchange->receive_buffer->memory, bytes, error);
}

static bool prefetch_footprints(void *state, const struct footprint *by_rank, struct error *error)
{
    struct scatter *scatter = state;
    const struct comm *comm = scatter->context->comm;
    struct exchange exchange = {.scatter = scatter,
                                .comm = comm,
                                .rank = comm_get_rank(comm),
                                .rank_count = comm_get_size(comm),
                                .footprints = by_rank};
    const bool is_started =
        comm_sync_error(comm,
                        (!scatter->is_receiver || start_receiving(&exchange, error)) &&
                            (!scatter->is_sender || start_sending(&exchange, error)),
                        error);
    for (size_t step = 1; is_started && step < exchange.rank_count; step++)
        run_exchange_step(&exchange, step);
    if (exchange.empty_buffers)
        channel_close(exchange.empty_buffers);
    struct error unused;
    const bool ok = thread_join(&exchange.reader, is_started ? error : &unused);
    channel_destroy(exchange.empty_buffers);
    channel_destroy(exchange.full_buffers);
    if (!is_started || !comm_sync_error(comm, ok, error))
        return false;
    if (exchange.receive_buffer) {
        pthread_mutex_lock(&scatter->lock);
        exchange.receive_buffer->footprint = by_rank[exchange.rank];
        scatter->receive_count++;
        pthread_mutex_unlock(&scatter->lock);
    }
    return true;
}

struct received_region {
    const struct scan *scan;
    struct receive_buffer buffer;
};

/* Finds the newest buffer with the region, because the oldest is the next to be overwritten. */
static bool find_receive_buffer(struct scatter *scatter, const struct frame_region *region,
                                struct receive_buffer *result)
{
    bool is_found = false;
    pthread_mutex_lock(&scatter->lock);
    for (size_t age = 1; !is_found && age <= FRAME_SOURCE_PREFETCH_DEPTH; age++) {
        const struct receive_buffer *buffer =
            &scatter->receive_buffers[(scatter->receive_count + FRAME_SOURCE_PREFETCH_DEPTH - age) %
                                      FRAME_SOURCE_PREFETCH_DEPTH];
        is_found = range_contains(buffer->footprint.rows, region->rows) &&
                   range_contains(
                       get_footprint_frames(scatter->source.scan, buffer->footprint, region->stack),
                       index_list_get_bounds(region->frames));
        if (is_found)
            *result = *buffer;
    }
    pthread_mutex_unlock(&scatter->lock);
    return is_found;
}

static bool copy_frame_bytes(const void *user_data, const struct frame_region *region, size_t frame,
                             struct range bytes, void *destination, struct error *)
{
    const struct received_region *received = user_data;
    const char *source =
        locate_row(received->scan, &received->buffer, region->stack, frame, region->rows.first);
    memcpy(destination, source + bytes.first, range_get_length(bytes));
    return true;
}

static bool read_locally(void *state, const struct frame_region *region, void *destination,
                         struct error *error)
{
    const struct scatter *scatter = state;
    return frame_source_read(scatter->inner, region, destination, error);
}

static bool read_other_ranks_frames(void *state, const struct frame_region *region,
                                    void *destination, struct error *error)
{
    struct scatter *scatter = state;
    struct received_region received = {.scan = scatter->source.scan};
    if (find_receive_buffer(scatter, region, &received.buffer))
        return frame_region_copy(region, received.scan, scatter->context->pool, copy_frame_bytes,
                                 &received, destination, error);
    return scatter->has_all_frames
               ? read_locally(scatter, region, destination, error)
               : fail(error, STATUS_FAILED, "rows %zu to %zu of the %s were not prefetched",
                      region->rows.first, region->rows.end, stack_get_name(region->stack));
}

static bool read_region(void *state, const struct frame_region *region, void *destination,
                        struct error *error)
{
    struct scatter *scatter = state;
    const size_t rank = comm_get_rank(scatter->context->comm);
    return frame_region_read_split(region, scatter->source.scan,
                                   scatter->frames_by_rank[rank][region->stack], read_locally,
                                   read_other_ranks_frames, scatter, destination, error);
}

struct scatter *scatter_create(const struct context *context, const struct frame_source *inner,
                               const struct range own_frames[STACK_KINDS], bool has_all_frames,
                               struct error *error)
{
    const size_t rank_bytes = STACK_KINDS * sizeof *own_frames;
    struct scatter *scatter =
        allocate_array(1, sizeof *scatter + comm_get_size(context->comm) * rank_bytes, error);
    if (!comm_sync_error(context->comm, scatter != nullptr, error)) {
        free(scatter);
        return nullptr;
    }
    scatter->source = (struct frame_source){inner->scan, scatter, read_region, prefetch_footprints,
                                            get_prefetch_bytes};
    scatter->inner = inner;
    scatter->context = context;
    scatter->has_all_frames = has_all_frames;
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
        const size_t own_count = range_get_length(own_frames[stack]);
        scatter->is_sender |= own_count > 0;
        scatter->is_receiver |= own_count < inner->scan->stacks[stack].frame_count;
    }
    pthread_mutex_init(&scatter->lock, nullptr);
    comm_allgather(context->comm, own_frames, rank_bytes, scatter->frames_by_rank);
    return scatter;
}

const struct frame_source *scatter_get_source(const struct scatter *scatter)
{
    return &scatter->source;
}

void scatter_release_buffers(struct scatter *scatter)
{
    if (!scatter)
        return;
    for (size_t i = 0; i < FRAME_SOURCE_PREFETCH_DEPTH; i++) {
        pages_release(&scatter->receive_buffers[i].memory);
        scatter->receive_buffers[i].footprint = (struct footprint){};
    }
    for (size_t i = 0; i < SEND_BUFFER_COUNT; i++)
        pages_release(&scatter->send_buffers[i]);
}

void scatter_destroy(struct scatter *scatter)
{
    if (!scatter)
        return;
    scatter_release_buffers(scatter);
    pthread_mutex_destroy(&scatter->lock);
    free(scatter);
}
