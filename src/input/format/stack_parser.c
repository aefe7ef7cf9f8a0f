#include "input/format/stack_parser.h"

#include "base/file.h"
#include "base/text.h"
#include "input/format/frame_files.h"
#include "input/format/monitor.h"
#include "input/h5_dataset.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool add_frames(struct scan_parser *parser, const char *address, enum stack_kind stack,
                       struct frame_list *list, struct error *error)
{
    text_append(list->name, sizeof list->name, "%s%s", *list->name ? " and " : "", address);
    if (!scan_parser_is_dataset_address(parser, address) && is_frame_file_address(address))
        return frame_files_add_address(parser, address, stack, list, error);
    struct dataset_location location;
    const bool ok = scan_parser_open_address(parser, address, &location, error) &&
                    h5_dataset_add_frames(&parser->scan_reader->dataset_index, location.input,
                                          location.path, stack, list, error);
    h5_input_close(&location.other_input);
    return ok;
}

static bool load_keys(struct scan_parser *parser, const char *address, struct h5_numbers *keys,
                      struct error *error)
{
    const struct list_query query = {.names = "key keys type kind",
                                     .min_count = parser->data_frame_count,
                                     .max_magnitude = 1e12};
    return scan_parser_load_numbers(parser, address, &query, keys, nullptr, error);
}

static bool read_keys(struct scan_parser *parser, const char *address, struct h5_numbers *keys,
                      struct error *error)
{
    if (!load_keys(parser, address, keys, error))
        return false;
    if (keys->count != parser->data_frame_count)
        return fail(error, STATUS_INVALID,
                    "%s has %zu image keys for %zu frames: the scan is unfinished, or "
                    "input.image_key must name other keys",
                    address, keys->count, parser->data_frame_count);
    for (size_t i = 0; i < keys->count; i++) {
        const double key = keys->values[i];
        if (key != round(key) || key < IMAGE_KEY_ALIGNMENT || key > IMAGE_KEY_INVALID)
            return fail(error, STATUS_INVALID,
                        "%s has the image key %g for frame %zu; the keys are 0 (projection), "
                        "1 (flat), 2 (dark), 3 (invalid) and -1 (alignment)",
                        address, key, i);
    }
    return true;
}

/* keys->values stays nullptr if all frames are projections. */
static bool read_combined_keys(struct scan_parser *parser, struct h5_numbers *keys,
                               struct error *error)
{
    const struct scan_layout *layout = &parser->layout;
    const char *override = parser->job->input.image_key;
    const char *address = *override       ? override
                          : *layout->keys ? layout->keys
                                          : layout->control_keys;
    struct h5_numbers control_keys = {};
    bool ok = !*address || read_keys(parser, address, keys, error);
    if (!ok && !*override && *parser->job->input.data && keys->count != parser->data_frame_count) {
        /* The layout's keys are for other frames than those that the job names. */
        free(keys->values);
        keys->values = nullptr;
        return true;
    }
    if (ok && !*override && *layout->control_keys)
        ok = read_keys(parser, layout->control_keys, &control_keys, error);
    for (size_t i = 0; ok && i < size_min(control_keys.count, keys->count); i++)
        if (control_keys.values[i] == IMAGE_KEY_ALIGNMENT ||
            control_keys.values[i] == IMAGE_KEY_INVALID)
            keys->values[i] = IMAGE_KEY_INVALID;
    free(control_keys.values);
    return ok;
}

static enum stack_kind get_key_stack(double key)
{
    return key == IMAGE_KEY_PROJECTION ? STACK_PROJECTIONS
           : key == IMAGE_KEY_FLAT     ? STACK_FLATS
           : key == IMAGE_KEY_DARK     ? STACK_DARKS
                                       : STACK_KINDS;
}

static bool split_by_keys(struct scan_parser *parser, const struct frame_list *all_frames,
                          const double *keys, struct error *error)
{
    struct frame_list *lists = parser->scan_reader->lists;
    parser->projection_indices = allocate_array(all_frames->count, sizeof(size_t), error);
    if (!parser->projection_indices)
        return false;
    for (size_t i = 0; i < all_frames->count; i++) {
        const enum stack_kind stack = get_key_stack(keys ? keys[i] : IMAGE_KEY_PROJECTION);
        if (stack == STACK_KINDS ||
            (stack != STACK_PROJECTIONS && *scan_parser_get_override(parser, stack)))
            continue;
        struct frame_list *list = &lists[stack];
        if (list->count == 0) {
            *list = *all_frames;
            list->frames = nullptr;
            list->count = 0;
        }
        if (stack == STACK_PROJECTIONS)
            parser->projection_indices[list->count] = i;
        struct frame frame = all_frames->frames[i];
        frame.time = (double)i;
        if (!frame_list_add(list, frame, error))
            return false;
    }
    return true;
}

static double compute_mean_exposure(const struct frame_list *list,
                                    const struct h5_numbers *exposures)
{
    double sum = 0;
    for (size_t i = 0; i < list->count; i++)
        sum += exposures->values[(size_t)list->frames[i].time];
    return sum / (double)list->count;
}

static void read_exposure_ratio(struct scan_parser *parser)
{
    const struct frame_list *lists = parser->scan_reader->lists;
    struct h5_numbers exposures = {};
    struct error ignored;
    if (*parser->layout.exposures && lists[STACK_FLATS].count && lists[STACK_PROJECTIONS].count &&
        h5_input_read_numbers(&parser->input, parser->layout.exposures, &exposures, &ignored) &&
        exposures.count == parser->data_frame_count) {
        const double ratio = compute_mean_exposure(&lists[STACK_FLATS], &exposures) /
                             compute_mean_exposure(&lists[STACK_PROJECTIONS], &exposures);
        if (isfinite(ratio) && ratio > 0 && fabs(ratio - 1) > 1e-6)
            parser->scan_reader->scan.flat_exposure = ratio;
    }
    free(exposures.values);
}

struct candidate_list {
    const struct h5_input *input;
    char text[2048];
};

static bool add_candidate(void *user_data, const char *path, struct error *error)
{
    struct candidate_list *candidates = user_data;
    struct h5_array *array = h5_array_open(candidates->input, path, error);
    if (array && array->rank == 3)
        text_append(candidates->text, sizeof candidates->text, "%s%s (%zu x %zu x %zu)",
                    *candidates->text ? ", " : ". It holds ", path, array->shape[0],
                    array->shape[1], array->shape[2]);
    h5_array_close(array);
    return strlen(candidates->text) < sizeof candidates->text / 2;
}

static bool fail_without_projections(const struct scan_parser *parser, struct error *error)
{
    struct candidate_list candidates = {.input = &parser->input};
    h5_input_find_links(&parser->input, "*", add_candidate, &candidates, error);
    return fail(error, STATUS_INVALID,
                "no projections found in %s: it has neither /exchange/data nor an NXtomo entry "
                "with frames; name the dataset with input.data%s",
                parser->input.path, candidates.text);
}

static bool collect_projections(struct scan_parser *parser, const struct input_format *format,
                                struct error *error)
{
    const char *override = parser->job->input.data,
               *address = *override ? override : parser->layout.data;
    if (format && format->list_frames && !format->list_frames(parser, error))
        return false;
    if (!*address)
        return parser->scan_reader->lists[STACK_PROJECTIONS].count > 0 ||
               fail_without_projections(parser, error);
    struct frame_list all_frames = {};
    struct h5_numbers keys = {};
    bool ok = add_frames(parser, address, STACK_PROJECTIONS, &all_frames, error);
    parser->data_frame_count = all_frames.count;
    ok = ok && read_combined_keys(parser, &keys, error) &&
         split_by_keys(parser, &all_frames, keys.values, error);
    if (ok) {
        read_exposure_ratio(parser);
        monitor_read_values(parser);
    }
    free(keys.values);
    free(all_frames.frames);
    return ok;
}

/* Frames from a dataset of their own come before all others, or after them. */
static bool collect_separate_frames(struct scan_parser *parser, const char *address,
                                    enum stack_kind stack, bool is_after, struct error *error)
{
    struct frame_list *list = &parser->scan_reader->lists[stack];
    const size_t first = is_after ? list->count : 0;
    if (!*address)
        return true;
    if (!add_frames(parser, address, stack, list, error))
        return false;
    for (size_t i = first; i < list->count; i++)
        list->frames[i].time = is_after ? (double)(parser->data_frame_count + i - first)
                                        : (double)i - (double)list->count;
    return true;
}

/* The frames of another NXtomo scan have image keys in the same group, which select those of
 * `stack`. */
static void filter_by_image_keys(struct scan_parser *parser, const char *address,
                                 enum stack_kind stack)
{
    struct frame_list *list = &parser->scan_reader->lists[stack];
    struct h5_numbers keys = {};
    struct error ignored;
    char directory[PATH_MAX], keys_address[PATH_MAX];
    size_t kept_count = 0;
    path_get_directory(address, directory);
    text_format(keys_address, sizeof keys_address, "%s/image_key", directory);
    if (scan_parser_is_dataset_address(parser, address) &&
        scan_parser_is_dataset_address(parser, keys_address) &&
        load_keys(parser, keys_address, &keys, &ignored))
        for (size_t i = 0; keys.count == list->count && i < keys.count; i++)
            if (get_key_stack(keys.values[i]) == stack)
                list->frames[kept_count++] = list->frames[i];
    if (kept_count > 0)
        list->count = kept_count;
    free(keys.values);
}

static bool collect_references(struct scan_parser *parser, enum stack_kind stack,
                               struct error *error)
{
    const struct scan_layout *layout = &parser->layout;
    const char *override = scan_parser_get_override(parser, stack);
    if (strcmp(override, "none") == 0) {
        parser->may_be_empty[stack] = true;
        return true;
    }
    if (*override) {
        if (!collect_separate_frames(parser, override, stack, false, error))
            return fail_with_context(error, "input.%s", stack_get_name(stack));
        filter_by_image_keys(parser, override, stack);
        return true;
    }
    if (parser->scan_reader->lists[stack].count > 0)
        return true;
    if (stack == STACK_DARKS)
        return collect_separate_frames(parser, layout->darks, stack, false, error);
    for (size_t i = 0; i < MAX_FLAT_DATASETS; i++)
        if (!collect_separate_frames(parser, layout->flats[i].path, stack,
                                     layout->flats[i].is_after_projections, error))
            return false;
    return true;
}

void parse_stacks(struct scan_parser *parser, const struct input_format *format)
{
    struct error error;
    for (enum stack_kind stack = STACK_KINDS; stack-- > 0;) {
        const bool ok = stack == STACK_PROJECTIONS ? collect_projections(parser, format, &error)
                                                   : collect_references(parser, stack, &error);
        parser->is_unreadable[stack] = !scan_reader_record_problem(parser->scan_reader, ok, &error);
        if (!ok)
            parser->scan_reader->lists[stack].count = 0;
    }
}

static bool check_stack(const struct scan_parser *parser, enum stack_kind stack,
                        struct error *error)
{
    const struct frame_list *list = &parser->scan_reader->lists[stack];
    const struct frame_list *projections = &parser->scan_reader->lists[STACK_PROJECTIONS];
    if (list->count > 0)
        return (list->row_count == projections->row_count &&
                list->column_count == projections->column_count) ||
               fail(error, STATUS_INVALID,
                    "the shapes do not match: the %s (%s) have %zu x %zu pixels, but the "
                    "projections (%s) %zu x %zu",
                    stack_get_name(stack), list->name, list->row_count, list->column_count,
                    projections->name, projections->row_count, projections->column_count);
    if (parser->may_be_empty[stack] || parser->is_unreadable[stack])
        return true;
    if (stack == STACK_PROJECTIONS)
        return fail(error, STATUS_INVALID, "there are no projections: the scan is unfinished");
    if (stack == STACK_DARKS)
        return fail(error, STATUS_INVALID,
                    "there are no darks: name them with input.darks, or set that to none");
    return fail(error, STATUS_INVALID,
                "there are no flats%s%s%s: name them with input.flats, or set input.signal if the "
                "frames are already normalised",
                *list->name ? " (" : "", list->name, *list->name ? " is empty or all zero)" : "");
}

void check_stacks(struct scan_parser *parser)
{
    struct error error;
    for (enum stack_kind stack = STACK_KINDS; stack-- > 0;) {
        scan_reader_record_problem(parser->scan_reader, check_stack(parser, stack, &error), &error);
        if (parser->scan_reader->lists[STACK_PROJECTIONS].count == 0)
            return;
    }
}
