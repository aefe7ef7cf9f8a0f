/* Decodes HDF5's filters outside the library, so that many threads can decode concurrently. */
#pragma once

#include "h5/read_chunk.h"

/* Whether this filter is decoded here; if so, sets its canonical name. */
bool h5_filter_identify(struct h5_filter *filter);

/* Under the lock: registers the same decoders with HDF5, for datasets that only it can read. */
void h5_filters_register();

/* Decodes the chunk that was loaded. */
bool h5_filters_decode(const struct h5_filters *filters, uint32_t skipped_filters,
                       struct h5_decoder *decoder, size_t stored_bytes, size_t chunk_bytes,
                       const struct h5_chunk_sink *sink, struct error *error);
