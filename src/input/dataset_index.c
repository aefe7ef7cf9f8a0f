#include "input/dataset_index.h"

#include "base/text.h"
#include "input/directory_listing.h"
#include "input/tiles.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int MAX_OPEN_FILES = 128;

static bool append_file(struct dataset_index *dataset_index, const char *path, const char *mask,
                        struct error *error)
{
    struct input_file *files =
        array_grow(dataset_index->files, dataset_index->file_count, sizeof *files, error);
    if (!files)
        return false;
    dataset_index->files = files;
    struct input_file *file = &files[dataset_index->file_count++];
    *file = (struct input_file){.descriptor = -1,
                                .path = text_copy(path, error),
                                .mask = mask ? text_copy(mask, error) : nullptr};
    if (!file->path || (mask && !file->mask))
        return false;
    if (stat(path, &file->status) != 0)
        return fail_errno(error, STATUS_INVALID, "cannot open %s", path);
    if (mask)
        file->content_hash = listing_compute_hash(path, mask);
    if (dataset_index->file_count <= MAX_OPEN_FILES && S_ISREG(file->status.st_mode))
        file->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return true;
}

bool dataset_index_add_file(struct dataset_index *dataset_index, const char *path,
                            size_t *file_index, struct error *error)
{
    /* Only recent files are searched: a duplicate entry is harmless. */
    size_t index = dataset_index->file_count - size_min(dataset_index->file_count, MAX_OPEN_FILES);
    while (
        index < dataset_index->file_count &&
        (!dataset_index->files[index].path || strcmp(dataset_index->files[index].path, path) != 0))
        index++;
    if (file_index)
        *file_index = index;
    return index < dataset_index->file_count || append_file(dataset_index, path, nullptr, error);
}

bool dataset_index_add_directory(struct dataset_index *dataset_index, const char *path,
                                 const char *mask, struct error *error)
{
    return append_file(dataset_index, path, mask, error);
}

struct dataset *dataset_index_add_dataset(struct dataset_index *dataset_index, const char *path,
                                          struct error *error)
{
    size_t file_index;
    struct dataset **datasets =
        array_grow(dataset_index->datasets, dataset_index->dataset_count, sizeof(void *), error);
    if (!datasets)
        return nullptr;
    dataset_index->datasets = datasets;
    if (!dataset_index_add_file(dataset_index, path, &file_index, error))
        return nullptr;
    struct dataset *dataset = allocate_array(1, sizeof *dataset, error);
    if (dataset) {
        dataset->file_index = file_index;
        datasets[dataset_index->dataset_count++] = dataset;
    }
    return dataset;
}

void dataset_index_release(struct dataset_index *dataset_index)
{
    for (size_t i = 0; i < dataset_index->dataset_count; i++) {
        h5_array_close(dataset_index->datasets[i]->array);
        tile_index_destroy(dataset_index->datasets[i]->tiles);
        free(dataset_index->datasets[i]->name);
        free(dataset_index->datasets[i]);
    }
    for (size_t i = 0; i < dataset_index->file_count; i++) {
        if (dataset_index->files[i].descriptor >= 0)
            close(dataset_index->files[i].descriptor);
        free(dataset_index->files[i].path);
        free(dataset_index->files[i].mask);
    }
    for (size_t i = 0; i < dataset_index->linked_file_count; i++)
        free(dataset_index->linked_files[i].path);
    free(dataset_index->linked_files);
    free(dataset_index->datasets);
    free(dataset_index->files);
    *dataset_index = (struct dataset_index){};
}

bool dataset_index_contains_path(const struct dataset_index *dataset_index, const char *path)
{
    struct stat status;
    char directory[PATH_MAX], file_path[PATH_MAX];
    if (stat(path, &status) != 0 || !realpath(path, directory))
        return false;
    const size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    for (size_t i = 0; i < dataset_index_count_files(dataset_index); i++) {
        const struct input_file *file = dataset_index_get_file(dataset_index, i);
        if (file->status.st_dev == status.st_dev && file->status.st_ino == status.st_ino)
            return true;
        if (S_ISDIR(status.st_mode) && realpath(file->path, file_path) &&
            strncmp(file_path, directory, length) == 0 && file_path[length] == '/')
            return true;
    }
    return false;
}
