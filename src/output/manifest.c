#include "output/manifest.h"

#include "base/text.h"
#include "h5/read.h"
#include "input/identity.h"
#include "job/yaml_read.h"
#include "job/yaml_write.h"
#include "output/format/format_table.h"
#include "output/format/storage.h"
#include "json/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A member of a struct: a double, or a size_t within limits. */
struct number_field {
    const char *name;
    size_t offset;
    size_t min, max; /* both 0 for a double */
};

constexpr size_t MAX_SLICES = SCAN_MAX_ROWS;
constexpr size_t MAX_WIDTH = 2 * SCAN_MAX_COLUMNS;

static const struct number_field SHAPE_FIELDS[] = {
    {"slices", offsetof(struct output_shape, slice_count), 1, MAX_SLICES},
    {"rows", offsetof(struct output_shape, row_count), 1, MAX_WIDTH},
    {"columns", offsetof(struct output_shape, column_count), 1, MAX_WIDTH},
    {"data_offset", offsetof(struct output_shape, data_offset), 0, GIBIBYTE},
    {"first_number", offsetof(struct output_shape, first_slice_number), 0, MAX_SLICES},
    {"center", offsetof(struct output_shape, resolved.center), 0, 0},
    {"center_confidence", offsetof(struct output_shape, resolved.center_confidence), 0, 0},
    {"tilt", offsetof(struct output_shape, resolved.tilt), 0, 0},
    {"range_low", offsetof(struct output_shape, resolved.range[0]), 0, 0},
    {"range_high", offsetof(struct output_shape, resolved.range[1]), 0, 0},
    {}};
static_assert(sizeof(struct resolved_params) == 5 * sizeof(double), "list each member above");

static const struct number_field SEGMENT_FIELDS[] = {
    {"first", offsetof(struct write_segment, partition.slices.first), 0, MAX_SLICES},
    {"ranks", offsetof(struct write_segment, partition.rank_count), 1, INT_MAX},
    {"slab", offsetof(struct write_segment, partition.slab_size), 1, INT_MAX},
    {"parts", offsetof(struct write_segment, files_per_rank), 1, INT_MAX},
    {}};

static const char *const TYPE_NAMES[] = {"float32", "uint16", "uint8"};

/* job_to_yaml writes every key that has a default. */
static bool predates_normalize(const char *job_yaml)
{
    return !strstr(job_yaml, "\n  normalize: ");
}

static void put_fields(struct json_writer *json, const struct number_field *fields,
                       const void *source)
{
    for (const struct number_field *field = fields; field->name; field++) {
        const void *member = (const char *)source + field->offset;
        json_put_number(json, field->name,
                        field->max ? (double)*(const size_t *)member : *(const double *)member);
    }
}

/* One string, because an element of a JSON array takes linear time to find. */
static void put_shifts(struct json_writer *json, const struct shifts *shifts)
{
    if (!shifts || shifts->count == 0)
        return;
    struct error unused;
    const size_t count = shifts->count * SHIFT_DIRECTIONS, item_bytes = sizeof(struct number_text);
    char *text = allocate_array(count + 1, item_bytes, &unused);
    json->has_failed |= !text;
    for (size_t i = 0, length = 0; text && i < count; i++) {
        text_format(text + length, item_bytes + 1, "%s ", format_number(shifts->values[0][i]).text);
        length += strlen(text + length);
    }
    if (text) {
        json_put_number(json, "shift_count", (double)shifts->count);
        json_put_text(json, "shifts", text);
    }
    free(text);
}

static bool read_shifts(const struct json *root, struct shifts *shifts)
{
    const char *text = json_get_text(root, "shifts");
    const double count = json_get_number(root, "shift_count");
    struct error unused;
    if (!text)
        return true;
    if (!(count >= 1 && count <= SCAN_MAX_FRAMES) ||
        !shifts_allocate(shifts, (size_t)count, &unused))
        return false;
    for (size_t i = 0; i < shifts->count * SHIFT_DIRECTIONS; i++) {
        char *end;
        shifts->values[0][i] = strtod(text, &end);
        if (end == text || !(fabs(shifts->values[0][i]) <= SCAN_MAX_ROWS))
            return false;
        text = end;
    }
    return true;
}

char *manifest_to_json(const struct output_request *request, const struct output_shape *shape,
                       struct error *error)
{
    char *job_yaml = job_to_yaml(request->job, error);
    if (!job_yaml)
        return nullptr;
    struct json_writer json = json_begin();
    json_put_number(&json, "format_version", MANIFEST_VERSION);
    json_put_text(&json, "job", job_yaml);
    free(job_yaml);
    json_put_text(&json, "input", request->input_identity);
    json_put_text(&json, "variant", request->variant);
    json_put_text(&json, "storage", shape->format->name);
    json_put_text(&json, "type", TYPE_NAMES[shape->type]);
    json_put_text(&json, "parts_folder", shape->data_directory);
    put_fields(&json, SHAPE_FIELDS, shape);
    if (shape->has_legacy_defaults)
        json_put_number(&json, "legacy_defaults", 1);
    put_shifts(&json, request->shifts);
    json_open_array(&json, "runs");
    for (size_t i = 0; i < shape->segment_count; i++) {
        json_open_object(&json, nullptr);
        put_fields(&json, SEGMENT_FIELDS, &shape->segments[i]);
        json_close(&json);
    }
    json_close(&json);
    return json_finish(&json, false, error);
}

static bool read_fields(const struct json *object, const struct number_field *fields,
                        void *destination)
{
    for (const struct number_field *field = fields; field->name; field++) {
        void *member = (char *)destination + field->offset;
        const double value = json_get_number(object, field->name);
        if (!field->max)
            *(double *)member = value;
        else if (value >= (double)field->min && value <= (double)field->max)
            *(size_t *)member = (size_t)value;
        else
            return false;
    }
    return true;
}

static bool parse_voxel_type(const char *name, enum voxel_type *type)
{
    for (size_t i = 0; name && i < COUNT_OF(TYPE_NAMES); i++) {
        *type = (enum voxel_type)i;
        if (strcmp(name, TYPE_NAMES[i]) == 0)
            return true;
    }
    return false;
}

static bool copy_text(const struct json *object, const char *name, char **copy)
{
    const char *text = json_get_text(object, name);
    *copy = text ? strdup(text) : nullptr;
    return *copy != nullptr;
}

static bool read_shape(const struct json *root, struct output_shape *shape)
{
    const char *format_name = json_get_text(root, "storage");
    const char *directory = json_get_text(root, "parts_folder");
    shape->format = format_name ? output_format_find(format_name) : nullptr;
    if (!shape->format || !parse_voxel_type(json_get_text(root, "type"), &shape->type) ||
        !read_fields(root, SHAPE_FIELDS, shape) || !directory || strchr(directory, '/'))
        return false;
    text_format(shape->data_directory, sizeof shape->data_directory, "%s", directory);
    for (const struct json *element;
         (element = json_get_element(root, "runs", shape->segment_count)); shape->segment_count++) {
        if (shape->segment_count == MAX_WRITE_SEGMENTS ||
            !read_fields(element, SEGMENT_FIELDS, &shape->segments[shape->segment_count]))
            return false;
        shape->segments[shape->segment_count].partition.slices.end = shape->slice_count;
    }
    return shape->segment_count > 0;
}

bool manifest_parse(const char *text, struct manifest *manifest, struct error *error)
{
    *manifest = (struct manifest){};
    struct json *root = json_parse(text);
    const double version = json_get_number(root, "format_version");
    bool ok = true;
    if (version > MANIFEST_VERSION)
        ok =
            fail(error, STATUS_INVALID, "it has format version %g, from a newer tomolith", version);
    else if (!copy_text(root, "job", &manifest->job_yaml) ||
             !copy_text(root, "input", &manifest->input_identity) ||
             !copy_text(root, "variant", &manifest->variant) ||
             !read_shape(root, &manifest->shape) || !read_shifts(root, &manifest->shifts))
        ok = fail(error, STATUS_INVALID, "its description is damaged");
    else
        manifest->shape.has_legacy_defaults =
            predates_normalize(manifest->job_yaml) || json_get_number(root, "legacy_defaults") > 0;
    json_destroy(root);
    if (!ok)
        manifest_clear(manifest);
    return ok;
}

/* Whether a regular file exists where some format keeps the metadata of `path`. */
static bool find_metadata_file(const char *path, bool is_directory, char metadata_path[PATH_MAX])
{
    struct stat status;
    struct error ignored;
    for (const struct output_format *const *format = OUTPUT_FORMATS; *format; format++)
        if (output_format_is_directory(*format) == is_directory &&
            output_format_get_metadata_path(*format, path, metadata_path, &ignored) &&
            stat(metadata_path, &status) == 0 && S_ISREG(status.st_mode))
            return true;
    return false;
}

bool manifest_read(const char *path, struct manifest *manifest, struct error *error)
{
    *manifest = (struct manifest){};
    struct stat status;
    if (lstat(path, &status) != 0 || storage_is_empty_directory(path))
        return true;
    char metadata_path[PATH_MAX];
    const bool has_metadata = find_metadata_file(path, S_ISDIR(status.st_mode), metadata_path);
    if (has_metadata && access(metadata_path, R_OK) != 0)
        return fail_errno(error, STATUS_INVALID, "it cannot be read");
    struct h5_input file = {};
    if (has_metadata && h5_is_file(metadata_path) && !h5_input_open(&file, metadata_path, error))
        return false;
    char *text = file.handle ? h5_input_read_full_text(&file, MANIFEST_DATASET_NAME) : nullptr;
    h5_input_close(&file);
    const bool ok = text ? manifest_parse(text, manifest, error)
                         : fail(error, STATUS_INVALID, "tomolith did not write it");
    free(text);
    return ok;
}

void manifest_clear(struct manifest *manifest)
{
    free(manifest->job_yaml);
    free(manifest->input_identity);
    free(manifest->variant);
    shifts_release(&manifest->shifts);
    *manifest = (struct manifest){};
}

bool manifest_parse_job_yaml(const char *yaml, const char *name, struct job *job,
                             struct error *error)
{
    if (predates_normalize(yaml))
        job->preprocess.normalize = NORMALIZE_NONE;
    if (strstr(yaml, "\n  stripes: all\n") && !strstr(yaml, "\n  stripe_strength: "))
        job->preprocess.stripe_strength = 0;
    return job_parse_yaml(job, yaml, strlen(yaml), name, error);
}

bool manifest_parse_job(const struct manifest *manifest, struct job *job, struct error *error)
{
    job_set_defaults(job);
    return manifest_parse_job_yaml(manifest->job_yaml, "its stored job", job, error);
}

/* The defaults of geometry.tilt and preprocess.normalize were 0 and none. For an output that was
 * started with those, a requested `auto` means the value that the output used. */
static void migrate_legacy_defaults(struct job *stored, const struct job *requested)
{
    struct setting *tilt = &stored->geometry.tilt;
    const enum normalize_method normalize = requested->preprocess.normalize;
    if (requested->geometry.tilt.state == SETTING_AUTO && tilt->state == SETTING_GIVEN &&
        tilt->value == 0)
        *tilt = requested->geometry.tilt;
    if (normalize == NORMALIZE_AUTO || normalize == NORMALIZE_NONE)
        stored->preprocess.normalize = normalize;
}

bool manifest_matches_request(const struct manifest *manifest, const struct output_request *request,
                              struct error *difference)
{
    struct job stored_job;
    difference->status = STATUS_INVALID;
    if (!manifest_parse_job(manifest, &stored_job, difference))
        return false;
    if (manifest->shape.has_legacy_defaults)
        migrate_legacy_defaults(&stored_job, request->job);
    if (job_results_differ(&stored_job, request->job, difference->message,
                           sizeof difference->message))
        return false;
    if (!identities_match(manifest->input_identity, request->input_identity))
        return fail(difference, STATUS_INVALID, "the input was %s, now %s",
                    manifest->input_identity, request->input_identity);
    if (strcmp(manifest->variant, request->variant) != 0)
        return fail(difference, STATUS_INVALID, "it was %.200s, now %.200s",
                    manifest->variant[0] ? manifest->variant : "a reconstruction",
                    request->variant[0] ? request->variant : "a reconstruction");
    return true;
}
