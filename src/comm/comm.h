/* The ranks of a job and their collectives, for the main thread only. A nullptr communicator is a
 * single rank without MPI. Waiting ranks sleep, and sizes are not limited to MPI's int counts. */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct comm;

/* Local. */
size_t comm_get_rank(const struct comm *comm);
size_t comm_get_size(const struct comm *comm);
size_t comm_get_local_rank(const struct comm *comm); /* among the ranks on this node */
size_t comm_get_local_size(const struct comm *comm);

static inline bool comm_is_root(const struct comm *comm)
{
    return comm_get_rank(comm) == 0;
}

/* True if `ok` on every rank. Otherwise all receive the lowest failing rank's error, which names
 * that rank and its host unless all ranks have the same message. */
bool comm_exchange_error(const struct comm *comm, bool ok, struct error *error);

/* The same, in a form from which static analysis sees that true implies `ok`. Call it before any
 * collective that follows a possible local failure. */
static inline bool comm_sync_error(const struct comm *comm, bool ok, struct error *error)
{
    return comm_exchange_error(comm, ok, error) && ok;
}

/* From rank 0. */
void comm_broadcast(const struct comm *comm, void *data, size_t bytes);

/* `destination` receives each rank's `bytes`, in rank order, on every rank. */
void comm_allgather(const struct comm *comm, const void *source, size_t bytes, void *destination);

/* Reductions are in place. */
enum reduction { REDUCE_SUM, REDUCE_MIN, REDUCE_MAX };
void comm_allreduce_sizes(const struct comm *comm, enum reduction reduction, size_t *values,
                          size_t count);
void comm_allreduce_doubles(const struct comm *comm, enum reduction reduction, double *values,
                            size_t count);
bool comm_allreduce_any(const struct comm *comm, bool value);

/* Bitwise or, which merges zeroed arrays of which each rank filled a part. */
void comm_allreduce_or(const struct comm *comm, void *data, size_t bytes);

/* Point to point. Either size may be 0, and must equal the peer's. */
void comm_send_receive(const struct comm *comm, size_t destination_rank, const void *outgoing,
                       size_t outgoing_bytes, size_t source_rank, void *incoming,
                       size_t incoming_bytes);
