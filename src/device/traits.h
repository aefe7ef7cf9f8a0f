#pragma once

#include <stddef.h>

/* The properties of a device that kernel choice and memory planning depend on. */
struct device_traits {
    bool is_cpu;
    bool has_tensor_cores; /* NVIDIA, compute capability 8.0 and later */
    size_t compute_unit_count;
    size_t memory_bytes, max_buffer_bytes;
};
