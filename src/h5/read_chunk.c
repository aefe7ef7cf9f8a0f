#include "h5/read_chunk.h"

#include "base/file.h"

bool h5_decoder_load(struct h5_decoder *decoder, int descriptor, const char *path, size_t offset,
                     size_t bytes, struct error *error)
{
    /* Over-allocates, so that the next chunk probably fits too. */
    struct pages *stored = &decoder->buffers[0];
    return ((stored->bytes && stored->size >= bytes) ||
            pages_reserve(stored, bytes + bytes / 4, error)) &&
           file_read_at(descriptor, path, stored->bytes, bytes, offset, error);
}

void h5_decoder_release(struct h5_decoder *decoder)
{
    for (size_t i = 0; i < COUNT_OF(decoder->buffers); i++)
        pages_release(&decoder->buffers[i]);
}
