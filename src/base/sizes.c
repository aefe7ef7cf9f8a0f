#include "base/sizes.h"

#include <stdio.h>
#include <stdlib.h>

void *allocate_array(size_t count, size_t item_bytes, struct error *error)
{
    const size_t bytes = size_max(size_multiply(count, item_bytes), 1);
    void *memory = bytes <= PTRDIFF_MAX ? calloc(1, bytes) : nullptr;
    if (!memory)
        error_set(error, STATUS_FAILED, "out of host memory: %s more were needed",
                  format_bytes(bytes).text);
    return memory;
}

struct bytes_text format_bytes(size_t bytes)
{
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 999.5; unit++)
        amount /= 1000;
    struct bytes_text result;
    snprintf(result.text, sizeof result.text, "%.3g %s", amount, units[unit]);
    return result;
}
