#include "h5/read_links.h"

#include "base/file.h"
#include "base/sizes.h"
#include "base/text.h"

#include <hdf5.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ORIGIN "${ORIGIN}"

/* The file driver's callbacks have no context parameter. */
static thread_local struct {
    void (*on_open)(void *user_data, const char *path);
    void *user_data;
} observer;

void h5_set_file_observer(void (*on_open)(void *user_data, const char *path), void *user_data)
{
    observer.on_open = on_open;
    observer.user_data = user_data;
}

void h5_notify_file_observer(const char *path)
{
    if (observer.on_open)
        observer.on_open(observer.user_data, path);
}

static const char *get_environment_variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* Copies the next entry of the colon-separated `*list`, and advances it. False at the end. */
static bool get_next_prefix(const char **list, char prefix[PATH_MAX])
{
    *list += strspn(*list, ":");
    const size_t length = strcspn(*list, ":");
    text_format(prefix, PATH_MAX, "%.*s", (int)length, *list);
    *list += length;
    return length > 0;
}

static bool starts_with_prefix(const char *path, const char *variable)
{
    char prefix[PATH_MAX];
    for (const char *list = get_environment_variable(variable); get_next_prefix(&list, prefix);) {
        const size_t length = strlen(prefix);
        if (strncmp(path, prefix, length) == 0 &&
            (path[length] == '/' || prefix[length - 1] == '/'))
            return true;
    }
    return false;
}

bool h5_is_permitted_path(const char *path)
{
    return *path == '/' || starts_with_prefix(path, "HDF5_EXT_PREFIX") ||
           starts_with_prefix(path, "HDF5_VDS_PREFIX");
}

/* Joins `prefix` and `name`. A leading ${ORIGIN} is the directory of `parent_path`. */
static void join_prefix(const char *prefix, const char *parent_path, const char *name,
                        char path[PATH_MAX])
{
    *path = '\0';
    if (strncmp(prefix, ORIGIN, strlen(ORIGIN)) == 0) {
        path_get_directory(parent_path, path);
        prefix += strlen(ORIGIN);
        if (*prefix && *prefix != '/')
            text_append(path, PATH_MAX, "/");
    }
    text_append(path, PATH_MAX, "%s/%s", prefix, name);
}

static bool find_under_prefix(const char *prefix, const char *parent_path, const char *name,
                              char path[PATH_MAX])
{
    char candidate[PATH_MAX];
    join_prefix(prefix, parent_path, name, candidate);
    if (access(candidate, F_OK) != 0)
        return false;
    text_format(path, PATH_MAX, "%s", candidate);
    return true;
}

bool h5_find_virtual_source(const char *parent_path, const char *name, char path[PATH_MAX])
{
    if (strcmp(name, ".") == 0) {
        text_format(path, PATH_MAX, "%s", parent_path);
        return true;
    }
    if (*name == '/') {
        text_format(path, PATH_MAX, "%s", name);
        if (access(path, F_OK) == 0)
            return true;
        name = path_get_basename(name);
    } else {
        join_prefix(ORIGIN, parent_path, name, path);
    }
    char prefix[PATH_MAX], real_path[PATH_MAX];
    for (const char *list = get_environment_variable("HDF5_VDS_PREFIX");
         get_next_prefix(&list, prefix);)
        if (find_under_prefix(prefix, parent_path, name, path))
            return true;
    return find_under_prefix(ORIGIN, parent_path, name, path) ||
           (realpath(parent_path, real_path) && find_under_prefix(ORIGIN, real_path, name, path));
}

static bool check_storage_file(const char *parent_path, const char *name, size_t min_bytes,
                               struct error *error)
{
    char path[PATH_MAX];
    struct stat status;
    const char *prefix = get_environment_variable("HDF5_EXTFILE_PREFIX");
    if (*name == '/' || !*prefix)
        text_format(path, sizeof path, "%s", name);
    else
        join_prefix(prefix, parent_path, name, path);
    if (stat(path, &status) != 0)
        return fail_errno(error, STATUS_INVALID, "cannot open its external storage %s%s", path,
                          *name == '/' ? "" : " (HDF5_EXTFILE_PREFIX selects another directory)");
    if (!S_ISREG(status.st_mode))
        return fail(error, STATUS_INVALID, "its external storage %s is not a regular file", path);
    if ((size_t)status.st_size < min_bytes)
        return fail(error, STATUS_INVALID,
                    "its external storage %s is truncated: it has %zu of its %zu bytes", path,
                    (size_t)status.st_size, min_bytes);
    h5_notify_file_observer(path);
    return true;
}

bool h5_check_external_storage(int64_t dataset, const char *parent_path, struct error *error)
{
    const hid_t creation = H5Dget_create_plist(dataset);
    const int file_count = H5Pget_external_count(creation);
    size_t remaining_bytes = file_count > 0 ? H5Dget_storage_size(dataset) : 0;
    bool ok = true;
    for (int i = 0; ok && i < file_count && remaining_bytes > 0; i++) {
        char name[PATH_MAX] = "";
#if H5_VERSION_GE(2, 0, 0)
        HDoff_t offset = 0;
#else
        off_t offset = 0;
#endif
        hsize_t capacity = 0;
        H5Pget_external(creation, (unsigned)i, sizeof name - 1, name, &offset, &capacity);
        const size_t bytes = size_min(capacity, remaining_bytes);
        remaining_bytes -= bytes;
        ok = check_storage_file(parent_path, name, (size_t)offset + bytes, error);
    }
    H5Pclose(creation);
    return ok;
}

bool h5_check_virtual_sources(int64_t dataset, const char *parent_path, struct error *error)
{
    const hid_t creation = H5Dget_create_plist(dataset);
    size_t source_count = 0;
    if (H5Pget_layout(creation) == H5D_VIRTUAL)
        H5Pget_virtual_count(creation, &source_count);
    bool ok = true;
    for (size_t i = 0; ok && i < source_count; i++) {
        char name[PATH_MAX] = "", path[PATH_MAX];
        H5Pget_virtual_filename(creation, i, name, sizeof name - 1);
        /* With a %b pattern, the existing files determine the extent. */
        ok =
            strchr(name, '%') || h5_find_virtual_source(parent_path, name, path) ||
            fail(error, STATUS_INVALID,
                 "its virtual source %s does not exist; set HDF5_VDS_PREFIX if it has moved", path);
    }
    H5Pclose(creation);
    return ok;
}
