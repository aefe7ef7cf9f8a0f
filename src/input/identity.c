/* An identity has the form "N files, B bytes, modified TIME, stamp X, fingerprint Y".
 *
 * The fingerprint hashes each file's size, modification time and sampled content. It omits the
 * change time, which chmod and link update, and device and inode numbers, which differ between
 * the nodes of a cluster. Of a directory it hashes only the listing, as the output may go there.
 *
 * The text before it omits linked files and includes change times. It is compared only with
 * stored identities that have no fingerprint, so its computation must not change. */
#include "input/identity.h"

#include "base/file.h"
#include "base/text.h"
#include "h5/read_links.h"
#include "input/dataset.h"
#include "input/directory_listing.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FINGERPRINT_LABEL ", fingerprint "

constexpr size_t FINGERPRINT_DIGITS = 16;
constexpr size_t SAMPLE_BYTES = 4096;
constexpr size_t MAX_SAMPLE_COUNT = 64;
constexpr size_t SMALL_FILE_BYTES = 16 * SAMPLE_BYTES;
/* Later files get one sample unless they are small, so that a directory of frames opens quickly. */
constexpr size_t DENSELY_SAMPLED_FILE_COUNT = 8;

static void add_linked_file(void *user_data, const char *path)
{
    struct dataset_index *dataset_index = user_data;
    struct error unused;
    struct input_file file = {.descriptor = -1};
    const size_t count = dataset_index->linked_file_count;
    if ((count > 0 && strcmp(dataset_index->linked_files[count - 1].path, path) == 0) ||
        stat(path, &file.status) != 0)
        return;
    struct input_file *files = array_grow(dataset_index->linked_files, count, sizeof file, &unused);
    if (files) {
        dataset_index->linked_files = files;
        file.path = strdup(path);
    }
    if (files && file.path)
        files[dataset_index->linked_file_count++] = file;
    else
        dataset_index->is_linked_file_missing = true;
}

void identity_track_linked_files(struct dataset_index *dataset_index)
{
    h5_set_file_observer(add_linked_file, dataset_index);
}

/* Hashes evenly spaced blocks, which cover a small file entirely. 0 if the file is unreadable. */
static uint64_t hash_content(const struct input_file *file)
{
    const size_t file_bytes = (size_t)file->status.st_size;
    const int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return 0;
    const size_t block_count = divide_up(file_bytes, SAMPLE_BYTES);
    uint64_t hash = HASH_START;
    bool ok = true;
    for (size_t i = 0; ok && i < file->sample_count; i++) {
        char block[SAMPLE_BYTES];
        struct error unused;
        const size_t offset = (2 * i + 1) * block_count / (2 * file->sample_count) * SAMPLE_BYTES;
        const size_t bytes = size_min(SAMPLE_BYTES, file_bytes - offset);
        ok = file_read_at(descriptor, file->path, block, bytes, offset, &unused);
        hash = ok ? hash_bytes(hash, block, bytes) : 0;
    }
    close(descriptor);
    return hash;
}

static void sample_file(struct input_file *file, size_t file_index)
{
    const size_t file_bytes = (size_t)file->status.st_size;
    const bool is_dense = file_index < DENSELY_SAMPLED_FILE_COUNT || file_bytes <= SMALL_FILE_BYTES;
    file->sample_count =
        is_dense ? size_min(divide_up(file_bytes, SAMPLE_BYTES), MAX_SAMPLE_COUNT) : 1;
    file->content_hash = hash_content(file);
}

static int compare_inodes(const void *first, const void *second)
{
    const struct stat *a = first, *b = second;
    if (a->st_dev != b->st_dev)
        return a->st_dev < b->st_dev ? -1 : 1;
    return (a->st_ino > b->st_ino) - (a->st_ino < b->st_ino);
}

static void skip_free(void *)
{
}

/* Counts each file once, however often and under whichever name it was opened. */
static bool compute_fingerprint(struct dataset_index *dataset_index, uint64_t *hash,
                                struct error *error)
{
    void *visited = nullptr;
    size_t sampled_count = 0;
    bool ok = !dataset_index->is_linked_file_missing;
    *hash = HASH_START;
    for (size_t i = 0; ok && i < dataset_index_count_files(dataset_index); i++) {
        struct input_file *file = dataset_index_get_file(dataset_index, i);
        if (file->mask) {
            *hash = hash_bytes(*hash, &file->content_hash, sizeof file->content_hash);
            continue;
        }
        if (!S_ISREG(file->status.st_mode))
            continue;
        const struct stat *const *first =
            (const struct stat *const *)tsearch(&file->status, &visited, compare_inodes);
        ok = first != nullptr;
        if (!ok || *first != &file->status)
            continue;
        sample_file(file, sampled_count++);
        const int64_t fields[] = {file->status.st_size, file->status.st_mtim.tv_sec,
                                  file->status.st_mtim.tv_nsec, (int64_t)file->content_hash};
        *hash = hash_bytes(*hash, fields, sizeof fields);
    }
    tdestroy(visited, skip_free);
    return ok || fail(error, STATUS_FAILED, "out of memory for the list of input files");
}

static uint64_t hash_file_status(const struct input_file *file)
{
    const struct stat *status = &file->status;
    const int64_t fields[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                              status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    return file->mask ? file->content_hash : hash_bytes(HASH_START, fields, sizeof fields);
}

bool identity_compute(struct dataset_index *dataset_index, char *identity, size_t size,
                      struct error *error)
{
    h5_set_file_observer(nullptr, nullptr);
    uint64_t fingerprint, hash = HASH_START;
    if (!compute_fingerprint(dataset_index, &fingerprint, error))
        return false;
    size_t file_count = 0, bytes = 0;
    time_t latest_mtime = 0;
    for (size_t i = 0; i < dataset_index->file_count; i++) {
        const struct stat *status = &dataset_index->files[i].status;
        const uint64_t status_hash = hash_file_status(&dataset_index->files[i]);
        hash = hash_bytes(hash, &status_hash, sizeof status_hash);
        if (dataset_index->files[i].mask)
            continue;
        file_count++;
        bytes += (size_t)status->st_size;
        latest_mtime = status->st_mtime > latest_mtime ? status->st_mtime : latest_mtime;
    }
    char modified[32] = "";
    struct tm utc_time;
    if (gmtime_r(&latest_mtime, &utc_time))
        strftime(modified, sizeof modified, "%FT%TZ", &utc_time);
    text_format(identity, size,
                "%zu file%s, %zu bytes, modified %s, stamp %016" PRIx64 FINGERPRINT_LABEL
                "%016" PRIx64,
                file_count, file_count == 1 ? "" : "s", bytes, modified, hash, fingerprint);
    return true;
}

bool identities_match(const char *stored, const char *current)
{
    const char *stored_fingerprint = strstr(stored, FINGERPRINT_LABEL);
    const char *current_fingerprint = strstr(current, FINGERPRINT_LABEL);
    if (!current_fingerprint)
        return strcmp(stored, current) == 0;
    if (stored_fingerprint)
        return strcmp(stored_fingerprint, current_fingerprint) == 0;
    const size_t prefix_length = (size_t)(current_fingerprint - current);
    const char *suffix = current_fingerprint + strlen(FINGERPRINT_LABEL) + FINGERPRINT_DIGITS;
    return strncmp(stored, current, prefix_length) == 0 &&
           strcmp(stored + prefix_length, suffix) == 0;
}

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool is_unchanged(const struct input_file *file)
{
    struct stat now;
    if (stat(file->path, &now) != 0)
        return false;
    if (file->mask)
        return listing_compute_hash(file->path, file->mask) == file->content_hash;
    if (now.st_size != file->status.st_size || !is_same_time(now.st_mtim, file->status.st_mtim))
        return false;
    const bool is_same_inode_state =
        is_same_time(now.st_ctim, file->status.st_ctim) && now.st_ino == file->status.st_ino;
    return is_same_inode_state || file->sample_count == 0 ||
           hash_content(file) == file->content_hash;
}

bool identity_check_unchanged(const struct dataset_index *dataset_index, struct error *error)
{
    for (size_t i = 0; i < dataset_index_count_files(dataset_index); i++)
        if (!is_unchanged(dataset_index_get_file(dataset_index, i)))
            return fail(error, STATUS_INVALID,
                        "the input %s changed during the job; run it again once the scan is "
                        "completely written",
                        dataset_index_get_file(dataset_index, i)->path);
    return true;
}
