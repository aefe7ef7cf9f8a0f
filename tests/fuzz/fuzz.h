/* What the libFuzzer targets share; tests/fuzz/run builds and runs them. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require_true(bool condition, const char *message)
{
    if (!condition) {
        fprintf(stderr, "%s\n", message);
        abort();
    }
}

static inline void require_invalid_input_error(const struct error *error)
{
    require_true(error->status == STATUS_INVALID && *error->message,
                 "expected STATUS_INVALID and a message");
}

/* Returns the descriptor of an in-memory file that contains `data`. */
static inline int create_memory_file(const uint8_t *data, size_t size)
{
    const int descriptor = memfd_create("input", 0);
    require_true(descriptor >= 0 && write(descriptor, data, size) == (ssize_t)size,
                 "cannot create an in-memory file");
    return descriptor;
}
