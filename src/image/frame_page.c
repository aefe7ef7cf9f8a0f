#include "image/frame_page.h"

#include "base/memory.h"

size_t frame_page_count_bytes(const struct frame_page *page)
{
    return size_multiply(size_multiply(page->row_count, page->column_count), page->dtype.bytes);
}

bool frame_file_check_extent(const struct frame_file *file, size_t offset, size_t byte_count,
                             struct error *error)
{
    size_t end;
    if (ckd_add(&end, offset, byte_count))
        end = SIZE_MAX;
    return end <= file->byte_count ||
           fail(error, STATUS_INVALID, "%s is truncated: it has %zu of at least %zu bytes",
                file->path, file->byte_count, end);
}

bool frame_pages_append(struct frame_pages *list, const struct frame_file *file,
                        struct frame_page page, struct error *error)
{
    if (list->count == list->max_count)
        return fail(error, STATUS_INVALID, "%s has more than %zu pages", file->path,
                    list->max_count);
    struct frame_page *pages = array_grow(list->pages, list->count, sizeof page, error);
    if (!pages)
        return false;
    list->pages = pages;
    pages[list->count++] = page;
    return true;
}
