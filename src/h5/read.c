#include "h5/read.h"

#include "base/file.h"
#include "base/sizes.h"
#include "base/text.h"
#include "h5/driver.h"
#include "h5/library.h"
#include "h5/read_filters.h"
#include "h5/read_links.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_LINK_DEPTH = 16;
constexpr int MAX_TEXT_BYTES = 1 << 28;

static bool report_open_failure(const char *path, size_t bytes, struct error *error)
{
    static const char label[] = "stored_eof = ";
    h5_set_error(error, STATUS_INVALID, "cannot open %s", path);
    const char *reason = error->message + size_min(strlen(path), strlen(error->message));
    const char *field = strstr(reason, label);
    if (field) {
        const size_t expected_bytes = strtoull(field + strlen(label), nullptr, 10);
        return fail(error, STATUS_INVALID,
                    "%s is truncated: it has %zu of its %zu bytes; wait until it is written, or "
                    "copy it again",
                    path, bytes, expected_bytes);
    }
    if (strstr(reason, "signature not found"))
        return fail(error, STATUS_INVALID, "%s is not an HDF5 file%s", path,
                    bytes ? "" : ": it is empty");
    if (strstr(reason, "already open for write"))
        return fail(error, STATUS_INVALID,
                    "%s is marked as still being written: wait for the scan to end or, if its "
                    "writer crashed, run h5clear -s on it",
                    path);
    return false;
}

bool h5_is_file(const char *path)
{
    h5_lock();
    const bool is_hdf5 = H5Fis_hdf5(path) > 0;
    h5_unlock();
    return is_hdf5;
}

bool h5_input_open(struct h5_input *input, const char *path, struct error *error)
{
    struct stat status;
    input->handle = 0;
    if (!path_format(input->path, error, "%s", path))
        return false;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return fail_errno(error, STATUS_INVALID, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, STATUS_INVALID, "%s is not a regular file", path);
    /* The driver rejects relative paths. */
    char directory[PATH_MAX] = "", absolute_path[PATH_MAX];
    if (*path != '/' && !getcwd(directory, sizeof directory))
        return fail_errno(error, STATUS_INVALID, "cannot find the working directory for %s", path);
    if (!path_format(absolute_path, error, "%s%s%s", directory, *directory ? "/" : "", path))
        return false;
    h5_lock();
    h5_filters_register();
    const hid_t file = H5Fopen(absolute_path, H5F_ACC_RDONLY, h5_driver_access());
    const bool ok = file > 0 || report_open_failure(path, (size_t)status.st_size, error);
    h5_unlock();
    input->handle = ok ? file : 0;
    return ok;
}

void h5_input_close(struct h5_input *input)
{
    h5_lock();
    if (input->handle)
        H5Fclose(input->handle);
    input->handle = 0;
    h5_unlock();
}

bool h5_input_has_link(const struct h5_input *input, const char *path)
{
    h5_lock();
    const bool exists = input->handle && H5Lexists(input->handle, path, H5P_DEFAULT) > 0;
    h5_unlock();
    return exists;
}

struct link_search {
    const char *name, *root;
    bool (*on_match)(void *user_data, const char *path, struct error *error);
    void *user_data;
    struct error *error;
    bool has_failed;
};

static herr_t visit_link(hid_t group, const char *path, const H5L_info_t *link, void *user_data)
{
    struct link_search *search = user_data;
    char full_path[PATH_MAX];
    text_format(full_path, sizeof full_path, "%s/%s", search->root, path);
    if (fnmatch(search->name, path_get_basename(path), 0) == 0) {
        search->has_failed = !search->on_match(search->user_data, full_path, search->error);
    } else if (link->type == H5L_TYPE_EXTERNAL && !*search->root && !strchr(path, '/')) {
        /* A master file's entries are links to other files. Dangling links are ignored. */
        struct link_search nested_search = *search;
        nested_search.root = full_path;
        H5Lvisit_by_name(group, path, H5_INDEX_NAME, H5_ITER_INC, visit_link, &nested_search,
                         H5P_DEFAULT);
        search->has_failed = nested_search.has_failed;
    }
    return search->has_failed;
}

bool h5_input_find_links(const struct h5_input *input, const char *name,
                         bool (*on_match)(void *user_data, const char *path, struct error *error),
                         void *user_data, struct error *error)
{
    struct link_search search = {name, "", on_match, user_data, error, false};
    h5_lock();
    const bool ok = H5Lvisit(input->handle, H5_INDEX_NAME, H5_ITER_INC, visit_link, &search) >= 0 ||
                    h5_fail(error, STATUS_INVALID, "%s is damaged", input->path);
    h5_unlock();
    return ok && !search.has_failed;
}

static bool report_broken_external_link(const struct h5_input *input, const char *path,
                                        const char *file, const char *target, struct error *error)
{
    char directory[PATH_MAX], sibling_path[PATH_MAX];
    struct h5_input target_input;
    path_get_directory(input->path, directory);
    text_format(sibling_path, sizeof sibling_path, "%s/%s", directory, file);
    if (h5_input_open(&target_input, file[0] == '/' ? file : sibling_path, error))
        error_set(error, STATUS_INVALID, "that file has no such dataset");
    else if (access(target_input.path, F_OK) != 0)
        text_append(error->message, sizeof error->message, "; set HDF5_EXT_PREFIX if it has moved");
    h5_input_close(&target_input);
    return fail_with_context(error, "%s::%s links to %s::%s", input->path, path, file, target);
}

/* Follows soft links to a dangling external link, if that is the cause. */
static bool report_missing_dataset(const struct h5_input *input, const char *path,
                                   struct error *error)
{
    char link_path[PATH_MAX], directory[PATH_MAX], value[2 * PATH_MAX] = "";
    text_format(link_path, sizeof link_path, "%s", path);
    for (size_t depth = 0; depth < MAX_LINK_DEPTH; depth++) {
        H5L_info_t link;
        const char *file, *target;
        path_get_directory(link_path, directory);
        if (H5Lget_info(input->handle, link_path, &link, H5P_DEFAULT) < 0) {
            if (H5Oexists_by_name(input->handle, directory, H5P_DEFAULT) > 0)
                break;
            text_format(link_path, sizeof link_path, "%s", directory);
        } else if (H5Lget_val(input->handle, link_path, value, sizeof value - 1, H5P_DEFAULT) < 0) {
            break;
        } else if (link.type == H5L_TYPE_SOFT) {
            text_format(link_path, sizeof link_path, "%s%s%s", *value == '/' ? "" : directory,
                        *value == '/' ? "" : "/", value);
        } else if (H5Lunpack_elink_val(value, sizeof value, nullptr, &file, &target) >= 0) {
            return report_broken_external_link(input, path, file, target, error);
        }
    }
    return fail(error, STATUS_INVALID, "%s has no dataset %s", input->path, path);
}

static void report_dataset_open_failure(const struct h5_input *input, const char *path,
                                        struct error *error)
{
    /* First, because the next call into the library clears its reason. */
    h5_set_error(error, STATUS_INVALID,
                 "%s::%s is damaged, or needs a later HDF5 than this build's %d.%d", input->path,
                 path, H5_VERS_MAJOR, H5_VERS_MINOR);
    const hid_t group = H5Gopen2(input->handle, path, H5P_DEFAULT);
    if (group >= 0)
        H5Gclose(group);
    if (group >= 0 || H5Oexists_by_name(input->handle, path, H5P_DEFAULT) <= 0)
        report_missing_dataset(input, path, error);
}

int64_t h5_input_open_dataset(const struct h5_input *input, const char *path, char file[PATH_MAX],
                              struct error *error)
{
    const hid_t dataset = H5Dopen2(input->handle, path, H5P_DEFAULT);
    if (dataset < 0) {
        report_dataset_open_failure(input, path, error);
        return dataset;
    }
    H5Fget_name(dataset, file, PATH_MAX);
    if (h5_check_external_storage(dataset, file, error))
        return dataset;
    error_add_context(error, "%s::%s", input->path, path);
    H5Dclose(dataset);
    return H5I_INVALID_HID;
}

bool h5_input_is_group(const struct h5_input *input, const char *path)
{
    h5_lock();
    const hid_t group = H5Gopen2(input->handle, path, H5P_DEFAULT);
    if (group >= 0)
        H5Gclose(group);
    h5_unlock();
    return group >= 0;
}

bool h5_input_check_link(const struct h5_input *input, const char *path, struct error *error)
{
    if (!h5_input_has_link(input, path))
        return true;
    h5_lock();
    const bool ok = H5Oexists_by_name(input->handle, path, H5P_DEFAULT) > 0 ||
                    report_missing_dataset(input, path, error);
    h5_unlock();
    return ok;
}

/* Closes the space. */
static size_t count_points(hid_t space)
{
    const hssize_t count = H5Sget_simple_extent_npoints(space);
    H5Sclose(space);
    return count < 0 ? SIZE_MAX : (size_t)count;
}

static bool read_numbers(hid_t dataset, struct h5_numbers *numbers, struct error *error)
{
    numbers->count = count_points(H5Dget_space(dataset));
    if (numbers->count > H5_MAX_VALUES)
        return fail(error, STATUS_INVALID, "it declares %zu values, and the limit is %d",
                    numbers->count, H5_MAX_VALUES);
    numbers->values = allocate_array(numbers->count, sizeof(double), error);
    return numbers->values && (H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                                       numbers->values) >= 0 ||
                               h5_fail(error, STATUS_INVALID, "it cannot be read as numbers"));
}

bool h5_input_read_numbers(const struct h5_input *input, const char *path,
                           struct h5_numbers *numbers, struct error *error)
{
    numbers->values = nullptr;
    h5_lock();
    const hid_t dataset = h5_input_open_dataset(input, path, numbers->file, error);
    const bool ok = dataset >= 0 && ((h5_check_virtual_sources(dataset, numbers->file, error) &&
                                      read_numbers(dataset, numbers, error)) ||
                                     fail_with_context(error, "%s::%s", input->path, path));
    if (dataset >= 0)
        H5Dclose(dataset);
    h5_unlock();
    if (!ok) {
        free(numbers->values);
        numbers->values = nullptr;
        numbers->count = 0;
    }
    return ok;
}

static bool read_all_values(hid_t object, hid_t type, void *destination)
{
    if (H5Iget_type(object) == H5I_ATTR)
        return H5Aread(object, type, destination) >= 0;
    return H5Dread(object, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, destination) >= 0;
}

static void copy_trimmed(struct h5_text *destination, const char *source, size_t max_length)
{
    size_t length = source ? strnlen(source, size_min(max_length, H5_TEXT_BYTES - 1)) : 0;
    while (length > 0 && source[length - 1] == ' ')
        length--;
    if (length > 0)
        memcpy(destination->text, source, length);
}

/* From a dataset or an attribute. Closes the type. */
static struct h5_text *read_texts(hid_t object, hid_t type, size_t count)
{
    const bool is_variable = H5Tis_variable_str(type) > 0;
    const size_t width = is_variable ? sizeof(char *) : H5Tget_size(type);
    const bool is_valid = H5Tget_class(type) == H5T_STRING && count > 0 && width > 0 &&
                          size_multiply(count, size_max(width, H5_TEXT_BYTES)) <= MAX_TEXT_BYTES;
    void *raw = is_valid ? calloc(count, width) : nullptr;
    struct h5_text *texts = raw ? calloc(count, sizeof *texts) : nullptr;
    if (texts && !read_all_values(object, type, raw)) {
        free(texts);
        texts = nullptr;
    }
    for (size_t i = 0; texts && i < count; i++) {
        if (is_variable) {
            copy_trimmed(&texts[i], ((char **)raw)[i], SIZE_MAX);
            H5free_memory(((char **)raw)[i]);
        } else {
            /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): raw holds count texts */
            copy_trimmed(&texts[i], (char *)raw + i * width, width);
        }
    }
    free(raw);
    H5Tclose(type);
    return texts;
}

struct h5_text *h5_input_read_texts(const struct h5_input *input, const char *path, size_t *count)
{
    struct h5_text *texts = nullptr;
    h5_lock();
    const hid_t dataset = H5Dopen2(input->handle, path, H5P_DEFAULT);
    if (dataset >= 0) {
        *count = count_points(H5Dget_space(dataset));
        texts = read_texts(dataset, H5Dget_type(dataset), *count);
        H5Dclose(dataset);
    }
    h5_unlock();
    return texts;
}

struct h5_text h5_input_read_text(const struct h5_input *input, const char *path)
{
    size_t count;
    struct h5_text *texts = h5_input_read_texts(input, path, &count);
    const struct h5_text first = texts ? texts[0] : (struct h5_text){""};
    free(texts);
    return first;
}

char *h5_input_read_full_text(const struct h5_input *input, const char *path)
{
    char *stored = nullptr;
    h5_lock();
    const hid_t dataset = H5Dopen2(input->handle, path, H5P_DEFAULT);
    if (dataset >= 0) {
        const hid_t type = H5Dget_type(dataset);
        if (H5Tis_variable_str(type) > 0 && count_points(H5Dget_space(dataset)) == 1)
            read_all_values(dataset, type, (void *)&stored);
        H5Tclose(type);
        H5Dclose(dataset);
    }
    char *text = stored ? strdup(stored) : nullptr;
    H5free_memory(stored);
    h5_unlock();
    return text;
}

struct h5_text h5_input_read_attribute(const struct h5_input *input, const char *path,
                                       const char *name)
{
    struct h5_text joined = {""};
    h5_lock();
    const hid_t attribute = H5Aopen_by_name(input->handle, path, name, H5P_DEFAULT, H5P_DEFAULT);
    if (attribute >= 0) {
        double number;
        const size_t count = count_points(H5Aget_space(attribute));
        struct h5_text *texts = read_texts(attribute, H5Aget_type(attribute), count);
        for (size_t i = 0; texts && i < count; i++)
            text_append(joined.text, H5_TEXT_BYTES, "%s%s", i ? ":" : "", texts[i].text);
        if (!texts && count == 1 && read_all_values(attribute, H5T_NATIVE_DOUBLE, &number))
            text_format(joined.text, H5_TEXT_BYTES, "%g", number);
        free(texts);
        H5Aclose(attribute);
    }
    h5_unlock();
    return joined;
}
