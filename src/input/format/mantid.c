#include "input/format/mantid.h"

#include "base/file.h"
#include "base/text.h"
#include "json/json.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t MAX_JSON_BYTES = 64 * MEBIBYTE;

/* The offset is written as a string. */
static double get_number(const struct json *object, const char *name)
{
    const char *text = json_get_text(object, name);
    char *end = nullptr;
    const double value = text ? strtod(text, &end) : json_get_number(object, name);
    return text && (end == text || *end) ? NAN : value;
}

/* The export maps [minimum, maximum] to [0, 65535], and records the minimum as "offset" and
 * maximum / 65536 as "slope". */
static bool parse_metadata(struct mantid_metadata *metadata, const char *text, struct error *error)
{
    struct json *root = json_parse(text);
    const struct json *rescaled = json_get_object(root, "rescaled");
    const bool is_rescaled = rescaled || (!root && strstr(text, "\"rescaled\""));
    metadata->has_sinograms = json_is_true(root, "sinograms");
    if (is_rescaled) {
        metadata->intercept = get_number(rescaled, "offset");
        metadata->slope =
            (get_number(rescaled, "slope") * (UINT16_MAX + 1) - metadata->intercept) / UINT16_MAX;
    }
    /* A constant stack has equal minimum and maximum, and all its pixels are its offset. */
    const bool is_constant =
        is_rescaled && fabs(metadata->slope) * UINT16_MAX <= 1e-6 * fabs(metadata->intercept);
    if (is_constant)
        metadata->slope = DBL_MIN;
    json_destroy(root);
    return !is_rescaled || (isfinite(metadata->slope) && metadata->slope > 0) ||
           fail(error, STATUS_INVALID,
                "%s has no valid rescaled.slope and rescaled.offset: export the stack again",
                metadata->path);
}

bool mantid_load_metadata(struct mantid_metadata *metadata, const char *frame_path,
                          struct dataset_index *dataset_index, struct error *error)
{
    char path[PATH_MAX] = "";
    const char *separator = strrchr(path_get_basename(frame_path), '_');
    if (separator)
        text_format(path, sizeof path, "%.*s.json", (int)(separator - frame_path), frame_path);
    if (strcmp(path, metadata->path) == 0)
        return true;
    *metadata = (struct mantid_metadata){};
    text_format(metadata->path, sizeof metadata->path, "%s", path);
    if (!path_is_regular_file(path))
        return true;
    char *text = file_load(path, MAX_JSON_BYTES, nullptr, error);
    const bool ok = text && parse_metadata(metadata, text, error);
    free(text);
    return ok && ((metadata->slope == 0 && !metadata->has_sinograms) ||
                  dataset_index_add_file(dataset_index, path, nullptr, error));
}

bool mantid_apply_slope(const struct mantid_metadata *metadata, struct frame_page *page,
                        struct error *error)
{
    /* A float export inherits the record of an earlier 16-bit one. */
    if (metadata->slope == 0 || page->dtype.class == DTYPE_FLOAT)
        return true;
    if (page->dtype.class != DTYPE_UNSIGNED || page->dtype.bytes != 2)
        return fail(error, STATUS_INVALID, "%s describes a uint16 export, but the frames are %s",
                    metadata->path, dtype_get_name(page->dtype).text);
    page->slope = metadata->slope;
    page->intercept = metadata->intercept;
    return true;
}
