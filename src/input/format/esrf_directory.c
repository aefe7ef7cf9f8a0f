#include "input/format/esrf_directory.h"

#include "base/file.h"
#include "base/text.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NUMBER "[0-9][0-9][0-9][0-9]"
#define AVERAGED_FLAT "refHST" NUMBER ".edf"
#define RAW_FLAT "ref" NUMBER "_" NUMBER ".edf"
#define SUMMED_DARK "darkend" NUMBER ".edf"

static const size_t SUFFIX_LENGTH = sizeof "0000.edf" - 1;

static bool matches_name(const char *path, const char *pattern)
{
    return fnmatch(pattern, path_get_basename(path), 0) == 0;
}

static const char *find_file(const struct listing *files, const char *pattern)
{
    for (size_t i = 0; i < files->count; i++)
        if (matches_name(files->paths[i], pattern))
            return files->paths[i];
    return nullptr;
}

bool esrf_select_references(struct scan_reader *scan_reader, struct listing *files,
                            struct error *error)
{
    static const struct {
        const char *preferred, *superseded;
    } rules[] = {{AVERAGED_FLAT, RAW_FLAT},
                 {"dark.edf", SUMMED_DARK},
                 {"darkHST" NUMBER ".edf", SUMMED_DARK},
                 {"dark.edf", "darkHST" NUMBER ".edf"}};
    for (size_t rule = 0; rule < COUNT_OF(rules); rule++) {
        if (!find_file(files, rules[rule].preferred))
            continue;
        for (size_t i = 0; i < files->count;)
            if (!matches_name(files->paths[i], rules[rule].superseded))
                i++;
            else if (!listing_move(files, i, &scan_reader->ignored_files, error))
                return false;
    }
    const char *sum_path = find_file(files, SUMMED_DARK);
    return !sum_path ||
           fail(error, STATUS_INVALID,
                "%s usually holds the sum of several darks, and there is no dark.edf with "
                "their mean: name a mean or single darks with input.darks",
                sum_path);
}

double esrf_get_flat_position(const char *path)
{
    if (!matches_name(path, AVERAGED_FLAT) && !matches_name(path, RAW_FLAT))
        return NAN;
    return (double)strtoull(path + strlen(path) - SUFFIX_LENGTH, nullptr, 10);
}

bool esrf_remove_return_frames(struct scan_reader *scan_reader, struct frame_series *series,
                               struct error *error)
{
    struct listing *files = &series->files;
    char path[PATH_MAX];
    if (files->count < 2 || !matches_name(files->paths[0], "*" NUMBER ".edf"))
        return true;
    text_format(path, sizeof path, "%.*s.info", (int)(strlen(files->paths[0]) - SUFFIX_LENGTH),
                files->paths[0]);
    if (!path_is_regular_file(path))
        return true;
    char *text = file_load(path, MEBIBYTE, nullptr, error);
    if (!text)
        return false;
    const char *entry = strstr(text, "TOMO_N=");
    const size_t projection_count = entry ? strtoull(entry + strlen("TOMO_N="), nullptr, 10) : 0;
    free(text);
    if (projection_count == 0)
        return true;
    size_t end = files->count;
    while (end > 0 && series->numbers[end - 1] >= (double)projection_count)
        end--;
    while (end > 0 && files->count > end)
        if (!listing_move(files, end, &scan_reader->ignored_files, error))
            return false;
    return dataset_index_add_file(&scan_reader->dataset_index, path, nullptr, error);
}
