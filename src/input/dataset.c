#include "input/dataset.h"

#include "base/text.h"

constexpr int MAX_DATASET_TEBIBYTES = 64;

constexpr size_t MAX_FRAME_BYTES = 2 * GIBIBYTE;
constexpr size_t TEBIBYTE = 1024 * GIBIBYTE;

bool frame_list_accept(struct frame_list *list, size_t frame_count, size_t row_count,
                       size_t column_count, struct dtype dtype, struct error *error)
{
    if (row_count == 0 || column_count == 0)
        return fail(error, STATUS_INVALID, "its frames of %zu x %zu pixels are empty", row_count,
                    column_count);
    if (frame_count > SCAN_MAX_FRAMES - list->count || row_count > SCAN_MAX_ROWS ||
        column_count > SCAN_MAX_COLUMNS ||
        row_count * column_count * dtype.bytes > MAX_FRAME_BYTES ||
        frame_count * row_count * column_count * dtype.bytes > MAX_DATASET_TEBIBYTES * TEBIBYTE)
        return fail(
            error, STATUS_INVALID,
            "it declares %zu frames of %zu x %zu pixels; the limits are %d frames, %d rows, "
            "%d columns, %zu GiB a frame and %d TiB in all",
            frame_count, row_count, column_count, SCAN_MAX_FRAMES, SCAN_MAX_ROWS, SCAN_MAX_COLUMNS,
            MAX_FRAME_BYTES / GIBIBYTE, MAX_DATASET_TEBIBYTES);
    if (list->count > 0 && (row_count != list->row_count || column_count != list->column_count ||
                            !dtype_equals(dtype, list->dtype)))
        return fail(error, STATUS_INVALID,
                    "it holds %zu x %zu pixels of %s, but the frames before it %zu x %zu of %s",
                    row_count, column_count, dtype_get_name(dtype).text, list->row_count,
                    list->column_count, dtype_get_name(list->dtype).text);
    list->row_count = row_count;
    list->column_count = column_count;
    list->dtype = dtype;
    return true;
}

bool frame_list_add(struct frame_list *list, struct frame frame, struct error *error)
{
    struct frame *frames = array_grow(list->frames, list->count, sizeof frame, error);
    if (!frames)
        return false;
    list->frames = frames;
    frames[list->count++] = frame;
    return true;
}

enum dataset_access frame_list_get_access(const struct frame_list *list)
{
    enum dataset_access access = ACCESS_PLAIN;
    for (size_t i = 0; i < list->count; i++)
        if (list->frames[i].dataset && list->frames[i].dataset->access > access)
            access = list->frames[i].dataset->access;
    return access;
}

struct dtype_name dtype_get_name(struct dtype dtype)
{
    static const char *const classes[] = {"uint", "int", "float"};
    struct dtype_name name;
    text_format(name.text, sizeof name.text, "%s%s%zu", dtype.big_endian ? "big-endian " : "",
                classes[dtype.class], 8 * dtype.bytes);
    return name;
}
