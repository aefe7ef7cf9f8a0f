#include "base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

constexpr size_t HUGE_PAGE_BYTES = 2 * MEBIBYTE;

static bool fail_out_of_memory(size_t bytes, struct error *error)
{
    return fail(error, STATUS_FAILED, "out of host memory: %s more were needed",
                format_bytes(bytes).text);
}

void *array_grow(void *items, size_t count, size_t item_bytes, struct error *error)
{
    const bool is_full = (count & (count - 1)) == 0;
    if (!is_full)
        return items;
    const size_t bytes = size_multiply(size_max(2 * count, 1), item_bytes);
    void *reallocated = realloc(items, bytes);
    if (!reallocated)
        fail_out_of_memory(bytes, error);
    return reallocated;
}

bool pages_reserve(struct pages *pages, size_t size, struct error *error)
{
    if (pages->bytes && size <= pages->size)
        return true;
    pages_release(pages);
    if (size < HUGE_PAGE_BYTES) {
        pages->bytes = malloc(size_max(size, 1));
    } else {
        void *mapped =
            mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapped != MAP_FAILED) {
            madvise(mapped, size, MADV_HUGEPAGE);
            pages->bytes = mapped;
        }
    }
    pages->size = pages->bytes ? size : 0;
    return pages->bytes || fail_out_of_memory(size, error);
}

void pages_release(struct pages *pages)
{
    if (pages->size < HUGE_PAGE_BYTES)
        free(pages->bytes);
    else
        munmap(pages->bytes, pages->size);
    *pages = (struct pages){};
}
