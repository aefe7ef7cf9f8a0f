#include "comm/comm.h"

#include "base/clock.h"
#include "base/host.h"
#include "base/sizes.h"
#include "base/text.h"
#include "comm/comm_mpi.h"

#include <string.h>

constexpr size_t MAX_MESSAGE_BYTES = 256 * MEBIBYTE;
constexpr double MAX_POLL_INTERVAL_SECONDS = 5e-3;

size_t comm_get_rank(const struct comm *comm)
{
    return comm ? comm->rank : 0;
}

size_t comm_get_size(const struct comm *comm)
{
    return comm ? comm->size : 1;
}

size_t comm_get_local_rank(const struct comm *comm)
{
    return comm ? comm->local_rank : 0;
}

size_t comm_get_local_size(const struct comm *comm)
{
    return comm ? comm->local_size : 1;
}

/* MPI_Wait spins, which takes a core from the device and the thread pool. */
static void wait_for_request(MPI_Request *request)
{
    const double start = clock_get_seconds();
    for (int done = 0; MPI_Request_get_status(*request, &done, MPI_STATUS_IGNORE), !done;)
        clock_sleep_backoff(start, MAX_POLL_INTERVAL_SECONDS);
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void broadcast_from_rank(const struct comm *comm, size_t root, void *data, size_t bytes)
{
    for (size_t offset = 0; comm_get_size(comm) > 1 && offset < bytes;
         offset += MAX_MESSAGE_BYTES) {
        MPI_Request request;
        MPI_Ibcast((char *)data + offset, (int)size_min(bytes - offset, MAX_MESSAGE_BYTES),
                   MPI_BYTE, (int)root, comm->handle, &request);
        wait_for_request(&request);
    }
}

static void allreduce_items(const struct comm *comm, MPI_Op operation, MPI_Datatype type,
                            size_t item_bytes, void *items, size_t count)
{
    const size_t max_count = MAX_MESSAGE_BYTES / item_bytes;
    for (size_t first = 0; comm_get_size(comm) > 1 && first < count; first += max_count) {
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, (char *)items + first * item_bytes,
                       (int)size_min(count - first, max_count), type, operation, comm->handle,
                       &request);
        wait_for_request(&request);
    }
}

static MPI_Op get_operation(enum reduction reduction)
{
    return reduction == REDUCE_SUM ? MPI_SUM : reduction == REDUCE_MIN ? MPI_MIN : MPI_MAX;
}

void comm_allreduce_sizes(const struct comm *comm, enum reduction reduction, size_t *values,
                          size_t count)
{
    allreduce_items(comm, get_operation(reduction), MPI_UINT64_T, sizeof *values, values, count);
}

void comm_allreduce_doubles(const struct comm *comm, enum reduction reduction, double *values,
                            size_t count)
{
    allreduce_items(comm, get_operation(reduction), MPI_DOUBLE, sizeof *values, values, count);
}

void comm_allreduce_or(const struct comm *comm, void *data, size_t bytes)
{
    allreduce_items(comm, MPI_BOR, MPI_BYTE, 1, data, bytes);
}

bool comm_allreduce_any(const struct comm *comm, bool value)
{
    unsigned char any = value;
    comm_allreduce_or(comm, &any, 1);
    return any;
}

void comm_broadcast(const struct comm *comm, void *data, size_t bytes)
{
    broadcast_from_rank(comm, 0, data, bytes);
}

void comm_allgather(const struct comm *comm, const void *source, size_t bytes, void *destination)
{
    memset(destination, 0, bytes * comm_get_size(comm));
    memcpy((char *)destination + bytes * comm_get_rank(comm), source, bytes);
    comm_allreduce_or(comm, destination, bytes * comm_get_size(comm));
}

bool comm_exchange_error(const struct comm *comm, bool ok, struct error *error)
{
    size_t failed_rank = ok ? comm_get_size(comm) : comm_get_rank(comm);
    comm_allreduce_sizes(comm, REDUCE_MIN, &failed_rank, 1);
    if (failed_rank == comm_get_size(comm))
        return true;

    struct {
        struct error error;
        char host[256];
    } report = {};
    if (failed_rank == comm_get_rank(comm)) {
        error_set(&report.error, error->status, "%s", error->message);
        text_format(report.host, sizeof report.host, "%s", host_get_name().text);
    }
    broadcast_from_rank(comm, failed_rank, &report, sizeof report);
    const bool messages_differ =
        comm_allreduce_any(comm, ok || strcmp(error->message, report.error.message) != 0);
    /* Rank 0 validates the job and the input for all ranks, so that error is not specific to it. */
    const bool is_validation_error = failed_rank == 0 && report.error.status == STATUS_INVALID;
    *error = report.error;
    if (messages_differ && !is_validation_error)
        error_add_context(error, "rank %zu on %s", failed_rank, report.host);
    return false;
}

/* The size of the message that starts at `offset`. Past the end it is 0, to MPI_PROC_NULL. */
static int get_message_bytes(size_t offset, size_t bytes, int *peer)
{
    if (offset < bytes)
        return (int)size_min(bytes - offset, MAX_MESSAGE_BYTES);
    *peer = MPI_PROC_NULL;
    return 0;
}

void comm_send_receive(const struct comm *comm, size_t destination_rank, const void *outgoing,
                       size_t outgoing_bytes, size_t source_rank, void *incoming,
                       size_t incoming_bytes)
{
    for (size_t offset = 0; offset < size_max(outgoing_bytes, incoming_bytes);
         offset += MAX_MESSAGE_BYTES) {
        int receiver = (int)destination_rank, sender = (int)source_rank;
        const int send_bytes = get_message_bytes(offset, outgoing_bytes, &receiver);
        const int receive_bytes = get_message_bytes(offset, incoming_bytes, &sender);
        /* Transfers advance only inside MPI calls, so this wait must not sleep. */
        MPI_Sendrecv(send_bytes ? (const char *)outgoing + offset : nullptr, send_bytes, MPI_BYTE,
                     receiver, 0, receive_bytes ? (char *)incoming + offset : nullptr,
                     receive_bytes, MPI_BYTE, sender, 0, comm->handle, MPI_STATUS_IGNORE);
    }
}
