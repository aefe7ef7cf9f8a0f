#include "job/job.h"

#include "base/file.h"
#include "base/text.h"
#include "job/value.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

void job_set_defaults(struct job *job)
{
    memset(job, 0, sizeof *job);
    for (size_t i = 0; i < JOB_KEY_COUNT; i++)
        value_reset(job, &job_keys[i]);
}

bool job_set(struct job *job, const char *key, const char *value, struct error *error)
{
    const struct key *found = key_find(key);
    if (!found)
        return fail(error, STATUS_INVALID, "unknown key %.80s; the nearest valid key is %s", key,
                    key_find_nearest(key)->name);
    if (strcmp(value, "null") != 0)
        return value_parse_text(job, found, value, nullptr, error);
    value_reset(job, found);
    return true;
}

void job_prepare_rerun(struct job *job)
{
    value_reset(job, key_find("output.file"));
    value_reset(job, key_find("output.overwrite"));
    for (size_t i = 0; i < JOB_KEY_COUNT; i++)
        if (key_is_in_section(&job_keys[i], "device"))
            value_reset(job, &job_keys[i]);
}

static bool has_extension(const char *path, const char *extension)
{
    const size_t extension_length = strlen(extension);
    size_t length = strlen(path);
    while (length > 0 && path[length - 1] == '/')
        length--;
    return length > extension_length && path[length - extension_length - 1] == '.' &&
           strncasecmp(path + length - extension_length, extension, extension_length) == 0;
}

bool job_check_extension(const char *path, enum file_format format, struct error *error)
{
    static const char *const unsupported_extensions[] = {
        "am",    "avi",  "bin", "bmp",  "btf",  "bz2",  "cbf",  "ccp4", "csv",  "dat", "dcm",
        "dicom", "dm3",  "dm4", "edf",  "exr",  "fit",  "fits", "fts",  "gif",  "gz",  "h4",
        "hdf4",  "hdr",  "img", "jp2",  "jpeg", "jpg",  "json", "mat",  "mha",  "mhd", "mp4",
        "mrc",   "mrcs", "n5",  "nc",   "nhdr", "nii",  "npy",  "npz",  "nrrd", "pdf", "pgm",
        "png",   "raw",  "stl", "tar",  "tf8",  "txm",  "txrm", "txt",  "vdb",  "vgi", "vgl",
        "vol",   "vti",  "vtk", "webp", "xz",   "yaml", "yml",  "zarr", "zip",  "zst"};
    for (size_t i = 0; i < COUNT_OF(unsupported_extensions); i++)
        if (has_extension(path, unsupported_extensions[i]))
            return fail(
                error, STATUS_INVALID,
                "%s has the extension .%s, which names a format that tomolith does not write; %s",
                path, unsupported_extensions[i],
                format == FORMAT_HDF5 ? "end the name in .h5"
                                      : "name the directory of TIFF slices without it");
    return format != FORMAT_HDF5 || !(has_extension(path, "tif") || has_extension(path, "tiff")) ||
           fail(error, STATUS_INVALID,
                "%s is named as a TIFF file, but would be HDF5; end the name in .h5", path);
}

static bool check_output(const struct job_output *output, struct error *error)
{
    if (!*output->file)
        return fail(error, STATUS_INVALID,
                    "the working directory no longer exists; give output.file as an absolute path");
    if (output->format == FORMAT_TIFF && output->layout == LAYOUT_PARTS)
        return fail(error, STATUS_INVALID,
                    "output.layout parts is for hdf5, while tiff always has a file for each slice; "
                    "set output.layout to single");
    if (!job_check_extension(output->file, output->format, error)) {
        if (output->format == FORMAT_HDF5)
            text_append(error->message, sizeof error->message,
                        ", or set output.format to tiff for a directory of slices");
        return fail_with_context(error, "output.file");
    }
    if (output->format == FORMAT_HDF5 && !*path_get_basename(output->file))
        return fail(
            error, STATUS_INVALID,
            "output.file: %s is a directory; name a file in it, such as " DEFAULT_OUTPUT_STEM
            ".h5, or set output.format to tiff",
            output->file);
    return true;
}

static bool check_reconstruction(const struct job *job, struct error *error)
{
    const struct job_reconstruction *settings = &job->reconstruction;
    if (settings->method == METHOD_FOURIER && settings->interpolation != INTERPOLATION_LINEAR)
        return fail(error, STATUS_INVALID,
                    "reconstruction.interpolation is for the direct method; leave it at linear, or "
                    "set reconstruction.method to direct");
    if (settings->method == METHOD_DIRECT && settings->precision == PRECISION_SINGLE &&
        job->device.kernel == KERNEL_TENSOR)
        return fail(error, STATUS_INVALID,
                    "device.kernel tensor has 16-bit operands, which reconstruction.precision "
                    "single rules out; change one of them");
    return true;
}

bool job_check(const struct job *job, struct error *error)
{
    const struct setting *angles = &job->geometry.angle_range;
    if (!*job->input.file)
        return fail(error, STATUS_INVALID, "no scan is named; give -i SCAN, or input.file");
    if (angles->state == SETTING_GIVEN && angles->values[0] == angles->values[1])
        return fail(
            error, STATUS_INVALID,
            "geometry.angle_range spans no rotation; give the angles of the first and the last "
            "projection, such as 0,180");
    if (job->preprocess.phase.method == PHASE_PAGANIN &&
        job->preprocess.phase.delta_beta.state != SETTING_GIVEN)
        return fail(error, STATUS_INVALID,
                    "paganin needs the sample's delta/beta; give preprocess.phase.delta_beta");
    if (job->input.signal == SIGNAL_ATTENUATION && job->preprocess.normalize != NORMALIZE_AUTO &&
        job->preprocess.normalize != NORMALIZE_NONE)
        return fail(error, STATUS_INVALID,
                    "preprocess.normalize scales intensities, but input.signal is attenuation; "
                    "set preprocess.normalize to none");
    return check_reconstruction(job, error) && check_output(&job->output, error);
}

/* In the syntax of a flag's value. */
static void format_value(const struct job *job, const struct key *key, char text[PATH_MAX])
{
    struct value value;
    value_from_job(job, key, &value);
    text_format(text, PATH_MAX, "%s", value.count ? "" : "unset");
    for (size_t i = 0; i < value.count; i++)
        text_append(text, PATH_MAX, "%s%s", i ? "," : "", value_get_item(&value, i));
}

static bool key_differs(const struct key *key, const struct job *previous,
                        const struct job *current, char *difference, size_t size)
{
    char previous_text[PATH_MAX], current_text[PATH_MAX];
    format_value(previous, key, previous_text);
    format_value(current, key, current_text);
    if (strcmp(previous_text, current_text) == 0)
        return false;
    text_format(difference, size, "%s was %s, now %s", key->name, previous_text, current_text);
    return true;
}

bool job_results_differ(const struct job *previous, const struct job *current, char *difference,
                        size_t size)
{
    for (const struct key *key = job_keys; key < job_keys + JOB_KEY_COUNT; key++)
        if (!key->is_output_neutral && key_differs(key, previous, current, difference, size))
            return true;
    return false;
}

bool job_inputs_differ(const struct job *previous, const struct job *current)
{
    char unused[1];
    for (const struct key *key = job_keys; key < job_keys + JOB_KEY_COUNT; key++)
        if (key->identifies_input && key_differs(key, previous, current, unused, sizeof unused))
            return true;
    return false;
}

/* A directory of frames keeps its whole name: sample_0.5mm has no extension. */
static void get_scan_name(const char *file, char name[PATH_MAX])
{
    struct stat status;
    text_format(name, PATH_MAX, "%s", path_get_basename(file));
    char *dot = strrchr(name, '.');
    if (dot && dot != name && !(stat(file, &status) == 0 && S_ISDIR(status.st_mode)))
        *dot = '\0';
}

/* An entry may be a nested group, but must not move the output to another directory. */
static void get_entry_name(const char *entry, char name[PATH_MAX])
{
    text_format(name, PATH_MAX, "%s", entry ? entry + strspn(entry, "/") : "");
    const bool has_only_dots = !name[strspn(name, ".")];
    for (char *character = name; *character; character++)
        if (*character == '/' || has_only_dots)
            *character = '_';
}

bool job_get_output_path(const struct job *job, const char *entry, char path[PATH_MAX],
                         struct error *error)
{
    struct {
        const char *placeholder;
        char text[PATH_MAX];
    } names[] = {{.placeholder = "{scan}"}, {.placeholder = "{entry}"}};
    get_scan_name(job->input.file, names[0].text);
    get_entry_name(entry, names[1].text);

    const char *next = job->output.file, *end = next + strlen(next);
    if (job->output.format == FORMAT_TIFF &&
        strcmp(path_get_basename(next), DEFAULT_OUTPUT_STEM ".h5") == 0)
        end -= strlen(".h5");
    else if (end > next + 1 && end[-1] == '/')
        end--;
    char expanded[2 * PATH_MAX] = "";
    while (next < end) {
        size_t i = 0;
        while (i < COUNT_OF(names) &&
               strncmp(next, names[i].placeholder, strlen(names[i].placeholder)) != 0)
            i++;
        const bool is_placeholder = i < COUNT_OF(names);
        text_append(expanded, sizeof expanded, "%.*s", is_placeholder ? PATH_MAX : 1,
                    is_placeholder ? names[i].text : next);
        next += is_placeholder ? strlen(names[i].placeholder) : 1;
    }
    return path_format(path, error, "%s", expanded) || fail_with_context(error, "output.file");
}
