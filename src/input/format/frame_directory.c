#include "input/format/frame_directory.h"

#include "base/file.h"
#include "base/order.h"
#include "base/text.h"
#include "input/format/esrf_directory.h"
#include "input/format/frame_files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DARK_WORDS STRING_LIST("*dark*", "*drk", "df", "dc")
#define FLAT_WORDS                                                                                 \
    STRING_LIST("*flat*", "white*", "bright*", "*bak", "ref", "refs", "refhst", "ff", "ob",        \
                "*openbeam*")
#define LATER_WORDS STRING_LIST("*post", "*after", "end")
#define PROJECTION_WORDS STRING_LIST("proj*", "tomo*", "radio*", "data")
#define GENERIC_WORDS                                                                              \
    STRING_LIST("sample*", "raw*", "tif", "tifs", "tiff*", "fits", "edf", "image*", "img*",        \
                "frames", "scan", "ct", "sino", "sinos", "sinogram*")
#define PROCESSED_WORDS STRING_LIST("*corrected", "corr", "normali[sz]ed")

/* "flat_corrected" names processed projections, not flats. */
static enum stack_kind classify_name(const char *name)
{
    const bool is_open_beam = fnmatch("*open[-_ ]beam*", name, FNM_CASEFOLD) == 0;
    const enum stack_kind stack = name_has_word(name, DARK_WORDS) ? STACK_DARKS
                                  : is_open_beam || name_has_word(name, FLAT_WORDS)
                                      ? STACK_FLATS
                                      : STACK_PROJECTIONS;
    return stack != STACK_PROJECTIONS && name_has_word(name, PROCESSED_WORDS) ? STACK_KINDS : stack;
}

/* Whether the name marks flats or darks as taken after the projections. */
static bool is_later_name(const char *name)
{
    return name_has_word(name, LATER_WORDS) || fnmatch("flat2", name, FNM_CASEFOLD) == 0 ||
           fnmatch("?(*[!a-z])@(flats|darks)2?([!0-9]*)", name, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

struct classifier {
    struct scan_parser *parser;
    const char *directory;
    struct frame_series stacks[STACK_KINDS];
    struct frame_series
        later_stacks[STACK_PROJECTIONS]; /* darks and flats taken after the projections */
    size_t top_level_count; /* projections beside a main subdirectory: see has_main_subdirectory */
    bool are_later_darks_first; /* in the order of names, which is the stack's */
};

static bool matches_override(const char *override, const char *path)
{
    const size_t directory_length = (size_t)(path_get_basename(path) - path);
    return strncmp(override, path, directory_length) == 0 &&
           (strcmp(override, path) == 0 ||
            fnmatch(override + directory_length, path + directory_length, 0) == 0);
}

static bool classify_file(struct classifier *classifier, const char *path, enum stack_kind stack,
                          bool is_later, struct error *error)
{
    const struct job_input *input = &classifier->parser->job->input;
    if (stack == STACK_KINDS)
        return listing_append(&classifier->parser->scan_reader->ignored_files, path, error);
    if (matches_override(input->flats, path) || matches_override(input->darks, path) ||
        *scan_parser_get_override(classifier->parser, stack))
        return true;
    is_later = is_later && stack != STACK_PROJECTIONS;
    if (is_later && stack == STACK_DARKS && classifier->stacks[STACK_DARKS].files.count == 0)
        classifier->are_later_darks_first = true;
    return listing_append(is_later ? &classifier->later_stacks[stack].files
                                   : &classifier->stacks[stack].files,
                          path, error);
}

/* The default output of a scan ends in _rec. */
static bool is_output_name(const char *name)
{
    return name_has_word(name, STRING_LIST("rec", "recon"));
}

/* Whether a subdirectory that is named like projections has over twice the `file_count` of the
 * scan's directory, whose own files then cannot be assumed to be the projections. */
static bool has_main_subdirectory(const char *directory, size_t file_count)
{
    DIR *stream = opendir(directory);
    bool found = false;
    for (const struct dirent *entry; stream && !found && (entry = readdir(stream));) {
        const char *name = entry->d_name;
        struct listing files = {};
        struct error ignored; /* most entries are not directories */
        char path[PATH_MAX];
        found = !frame_format_find(name) && !is_output_name(name) &&
                classify_name(name) == STACK_PROJECTIONS &&
                (name_has_word(name, PROJECTION_WORDS) || name_has_word(name, GENERIC_WORDS)) &&
                path_format(path, &ignored, "%s/%s", directory, name) &&
                listing_add_directory(&files, path, "", &ignored) && files.count > 2 * file_count;
        listing_release(&files);
    }
    if (stream)
        closedir(stream);
    return found;
}

/* The `name` of a subdirectory of flats or darks classifies all its files. */
static bool classify_directory(struct classifier *classifier, const char *directory,
                               const char *name, struct error *error)
{
    struct listing files = {};
    bool ok = dataset_index_add_directory(&classifier->parser->scan_reader->dataset_index,
                                          directory, "", error) &&
              listing_add_directory(&files, directory, "", error);
    size_t prefix_length = names_measure_shared_prefix(&files);
    const bool has_subdirectory =
        !*name && files.count > 0 && has_main_subdirectory(directory, files.count);
    if (has_subdirectory &&
        names_differ_only_in_numbers(files.paths[0], files.paths[files.count - 1]))
        prefix_length = strlen(directory) + 1;
    for (size_t i = 0; ok && i < files.count; i++) {
        const char *own_name = files.paths[i] + prefix_length;
        const bool is_classified_by_directory = classify_name(name) != STACK_PROJECTIONS;
        ok = classify_file(classifier, files.paths[i],
                           classify_name(is_classified_by_directory ? name : own_name),
                           is_later_name(own_name) || is_later_name(name), error);
    }
    if (has_subdirectory)
        classifier->top_level_count = classifier->stacks[STACK_PROJECTIONS].files.count;
    listing_release(&files);
    return ok;
}

/* Classifies the subdirectories of flats and darks if `includes_references`, and those that have
 * one of `projection_words` unless projections have been found. */
static bool classify_subdirectories(struct classifier *classifier, bool includes_references,
                                    const char *const *projection_words, struct error *error)
{
    struct dirent **entries = nullptr;
    const int count = scandir(classifier->directory, &entries, nullptr, versionsort);
    const struct listing *projections = &classifier->stacks[STACK_PROJECTIONS].files;
    const bool has_projections = projections->count > classifier->top_level_count;
    bool ok = true;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const enum stack_kind stack = classify_name(name);
        char path[PATH_MAX];
        text_format(path, sizeof path, "%s/%s", classifier->directory, name);
        const bool is_selected =
            !is_output_name(name) &&
            (stack == STACK_PROJECTIONS
                 ? !has_projections && name_has_word(name, projection_words) &&
                       (includes_references || !name_has_word(name, PROJECTION_WORDS))
                 : includes_references && stack != STACK_KINDS);
        if (ok && is_selected && path_is_directory(path))
            ok = classify_directory(classifier, path, name, error);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static bool list_files(struct classifier *classifier, struct error *error)
{
    const bool has_data_key = *classifier->parser->job->input.data;
    const struct listing *projections = &classifier->stacks[STACK_PROJECTIONS].files;
    if (!classify_directory(classifier, classifier->directory, "", error) ||
        !classify_subdirectories(classifier, true, PROJECTION_WORDS, error))
        return false;
    return has_data_key ||
           (classify_subdirectories(classifier, false, GENERIC_WORDS, error) &&
            (projections->count > 0 ||
             fail(error, STATUS_INVALID,
                  "no projections found in %s: name their TIFF, FITS or EDF files with input.data",
                  classifier->directory)));
}

static bool are_esrf_flats(const struct listing *files)
{
    for (size_t i = 0; i < files->count; i++)
        if (isnan(esrf_get_flat_position(files->paths[i])) ||
            strncmp(files->paths[0], files->paths[i],
                    (size_t)(path_get_basename(files->paths[i]) - files->paths[i])) != 0)
            return false;
    return files->count > 0;
}

static bool sort_one_series(struct classifier *classifier, struct frame_series *series,
                            enum stack_kind stack, struct error *error)
{
    return frame_files_sort_series(classifier->parser, series, stack, error) &&
           (!series->other_series_index || are_esrf_flats(&series->files) ||
            frame_files_reject_mixed_series(series, series->other_series_index, stack, error));
}

static bool sort_all_series(struct classifier *classifier, struct error *error)
{
    bool ok = sort_one_series(classifier, &classifier->stacks[STACK_PROJECTIONS], STACK_PROJECTIONS,
                              error);
    for (enum stack_kind stack = 0; ok && stack < STACK_PROJECTIONS; stack++)
        ok = esrf_select_references(classifier->parser->scan_reader,
                                    &classifier->stacks[stack].files, error) &&
             sort_one_series(classifier, &classifier->stacks[stack], stack, error) &&
             sort_one_series(classifier, &classifier->later_stacks[stack], stack, error);
    return ok;
}

/* The numbers in the names of the flats, then of the darks. */
static double *collect_reference_numbers(const struct classifier *classifier, size_t *count,
                                         struct error *error)
{
    const struct frame_series *series[] = {
        &classifier->stacks[STACK_FLATS], &classifier->later_stacks[STACK_FLATS],
        &classifier->stacks[STACK_DARKS], &classifier->later_stacks[STACK_DARKS]};
    size_t file_count = 0;
    for (size_t i = 0; i < COUNT_OF(series); i++)
        file_count += series[i]->files.count;
    double *numbers = allocate_array(file_count, sizeof(double), error);
    *count = 0;
    /* The ESRF's flats do not replace the projections whose numbers they have. */
    if (are_esrf_flats(&classifier->stacks[STACK_FLATS].files))
        return numbers;
    for (size_t j = 0; numbers && j < COUNT_OF(series); j++)
        for (size_t i = 0; i < series[j]->files.count; i++)
            numbers[(*count)++] = series[j]->numbers[i];
    return numbers;
}

static bool has_one_frame_per_file(const struct classifier *classifier, enum stack_kind stack)
{
    const struct frame_list *list = &classifier->parser->scan_reader->lists[stack];
    size_t written_count = 0;
    for (size_t i = 0; i < list->count; i++)
        written_count += list->frames[i].dataset != nullptr;
    return written_count > 0 && written_count == classifier->stacks[stack].files.count;
}

/* Whether flats and projections share one numbering. */
static bool has_shared_numbering(const struct frame_series *flats,
                                 const struct frame_series *projections)
{
    for (size_t flat = 0, i = 0; flat < flats->files.count || i < projections->files.count;) {
        const double a = flat < flats->files.count ? flats->numbers[flat] : INFINITY;
        const double b = i < projections->files.count ? projections->numbers[i] : INFINITY;
        if (!(a < b) && !(b < a))
            return false;
        flat += a < b;
        i += b < a;
    }
    return true;
}

static void set_times_from_numbers(struct frame_list *list, const struct frame_series *series)
{
    for (size_t i = 0, file = 0; i < list->count; i++)
        list->frames[i].time =
            list->frames[i].dataset ? series->numbers[file++] : list->frames[i - 1].time;
}

static int compare_frame_times(const void *first, const void *second)
{
    const struct frame *a = first, *b = second;
    return a->time != b->time ? compare_doubles(&a->time, &b->time)
                              : compare_sizes(&a->dataset->index, &b->dataset->index);
}

static void apply_file_numbers(const struct classifier *classifier)
{
    const struct frame_series *flats = &classifier->stacks[STACK_FLATS],
                              *projections = &classifier->stacks[STACK_PROJECTIONS];
    struct frame_list *lists = classifier->parser->scan_reader->lists,
                      *flat_list = &lists[STACK_FLATS];
    if (!has_one_frame_per_file(classifier, STACK_FLATS) ||
        !has_one_frame_per_file(classifier, STACK_PROJECTIONS))
        return;
    if (are_esrf_flats(&flats->files) && !isnan(projections->numbers[0])) {
        for (size_t i = 0; i < flat_list->count; i++)
            flat_list->frames[i].time = esrf_get_flat_position(flats->files.paths[i]) - 0.5;
        qsort(flat_list->frames, flat_list->count, sizeof *flat_list->frames, compare_frame_times);
        set_times_from_numbers(&lists[STACK_PROJECTIONS], projections);
    } else if (has_shared_numbering(flats, projections)) {
        set_times_from_numbers(flat_list, flats);
        set_times_from_numbers(&lists[STACK_PROJECTIONS], projections);
    }
}

static bool read_series(const struct classifier *classifier, const struct frame_series *series,
                        enum stack_kind stack, const double *reference_numbers,
                        size_t reference_count, struct error *error)
{
    struct frame_list *list = &classifier->parser->scan_reader->lists[stack];
    const struct listing *files = &series->files;
    if (files->count > 0 && list->count == 0)
        text_format(list->name, sizeof list->name, "%s%s", path_get_basename(files->paths[0]),
                    files->count > 1 ? " and so on" : "");
    return frame_files_add_series(classifier->parser, series, reference_numbers, reference_count,
                                  stack, list, error);
}

static bool read_stacks(const struct classifier *classifier, const double *reference_numbers,
                        size_t reference_count, struct error *error)
{
    struct scan_parser *parser = classifier->parser;
    struct frame_list *lists = parser->scan_reader->lists;
    struct frame_list *flats = &lists[STACK_FLATS], *projections = &lists[STACK_PROJECTIONS];
    const struct frame_series *darks[] = {&classifier->stacks[STACK_DARKS],
                                          &classifier->later_stacks[STACK_DARKS]};
    if (!read_series(classifier, darks[classifier->are_later_darks_first], STACK_DARKS, nullptr, 0,
                     error) ||
        !read_series(classifier, darks[!classifier->are_later_darks_first], STACK_DARKS, nullptr, 0,
                     error) ||
        !read_series(classifier, &classifier->stacks[STACK_FLATS], STACK_FLATS, nullptr, 0,
                     error) ||
        !read_series(classifier, &classifier->stacks[STACK_PROJECTIONS], STACK_PROJECTIONS,
                     reference_numbers, reference_count, error))
        return false;
    const size_t earlier_flat_count = flats->count;
    if (!read_series(classifier, &classifier->later_stacks[STACK_FLATS], STACK_FLATS, nullptr, 0,
                     error))
        return false;
    parser->data_frame_count = projections->count;
    for (size_t i = 0; i < projections->count; i++)
        projections->frames[i].time = (double)i;
    for (size_t i = 0; i < flats->count; i++)
        flats->frames[i].time = (double)(i < earlier_flat_count ? i : i + projections->count) -
                                (double)earlier_flat_count;
    apply_file_numbers(classifier);
    return true;
}

static bool matches_path(const char *path)
{
    return path_is_directory(path) || frame_format_find(path);
}

/* A single file, or a directory with input.image_key, is one series of frames of all kinds. */
static void describe(struct scan_parser *parser)
{
    const struct job_input *input = &parser->job->input;
    if (*input->image_key || !path_is_directory(input->file))
        text_format(parser->layout.data, PATH_MAX, "%s", input->file);
}

static bool list_frames(struct scan_parser *parser, struct error *error)
{
    if (*parser->layout.data)
        return true;
    struct classifier classifier = {.parser = parser, .directory = parser->job->input.file};
    size_t reference_count = 0;
    bool ok = list_files(&classifier, error) && sort_all_series(&classifier, error);
    double *reference_numbers =
        ok ? collect_reference_numbers(&classifier, &reference_count, error) : nullptr;
    ok = reference_numbers && read_stacks(&classifier, reference_numbers, reference_count, error);
    free(reference_numbers);
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        frame_series_release(&classifier.stacks[stack]);
    for (enum stack_kind stack = 0; stack < STACK_PROJECTIONS; stack++)
        frame_series_release(&classifier.later_stacks[stack]);
    return ok;
}

const struct input_format FRAME_FILES_FORMAT = {.name = "frame files",
                                                .matches_path = matches_path,
                                                .describe = describe,
                                                .list_frames = list_frames};
