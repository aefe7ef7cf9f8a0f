#include "service/queue.h"

#include "base/clock.h"
#include "base/sizes.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr double DEBOUNCE_SECONDS = 2;
constexpr double RETRY_SECONDS = 60;

/* A long queue or a slow server is listed less often, so that listing stays a small cost. */
constexpr double PAUSE_PER_LISTING_TIME = 10;

struct file_version {
    uint64_t inode, bytes;
    int64_t modification_time, change_time; /* nanoseconds */
};

struct queue_entry {
    char name[NAME_MAX + 1];
    struct file_version version;
    double ready_time;      /* on the local clock: the server's may differ */
    bool blocks_newer_jobs; /* until it is seen to change, or has been returned */
};

bool queue_is_job_name(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return name[0] != '.' && suffix &&
           (strcmp(suffix, JOB_SUFFIX) == 0 || strcmp(suffix, ".yml") == 0);
}

size_t queue_get_stem_length(const char *job_name)
{
    return (size_t)(strrchr(job_name, '.') - job_name);
}

static int64_t timestamp_to_nanoseconds(struct statx_timestamp time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

static bool read_file_version(int directory, const char *name, struct file_version *version,
                              bool *is_regular)
{
    struct statx status;
    /* NFS would otherwise answer from an attribute cache that outlasts DEBOUNCE_SECONDS. */
    if (statx(directory, name, AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS,
              &status))
        return false;
    *version = (struct file_version){status.stx_ino, status.stx_size,
                                     timestamp_to_nanoseconds(status.stx_mtime),
                                     timestamp_to_nanoseconds(status.stx_ctime)};
    *is_regular = S_ISREG(status.stx_mode);
    return true;
}

static bool file_version_equals(const struct file_version *a, const struct file_version *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static bool has_trailer(int directory, const struct queue_entry *entry)
{
    char trailer[NAME_MAX + sizeof QUEUE_TRAILER_FORMAT], tail[sizeof trailer];
    text_format(trailer, sizeof trailer, QUEUE_TRAILER_FORMAT, entry->name);
    const size_t length = strlen(trailer);
    const int file = openat(directory, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return false;
    const ssize_t read_bytes = pread(file, tail, length, (off_t)(entry->version.bytes - length));
    close(file);
    return read_bytes == (ssize_t)length && memcmp(tail, trailer, length) == 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct queue_entry *)a)->name, ((const struct queue_entry *)b)->name);
}

static int compare_modification_times(const void *a, const void *b)
{
    const int64_t first = ((const struct queue_entry *)a)->version.modification_time;
    const int64_t second = ((const struct queue_entry *)b)->version.modification_time;
    return first == second ? compare_names(a, b) : first < second ? -1 : 1;
}

static void sort_entries(struct queue *queue, int (*compare)(const void *, const void *))
{
    if (queue->count > 0)
        qsort(queue->entries, queue->count, sizeof *queue->entries, compare);
}

/* False if the file no longer exists. `previous` is sorted by name. */
static bool update_entry(int directory, const struct queue *previous, struct queue_entry *entry)
{
    bool is_regular;
    if (!read_file_version(directory, entry->name, &entry->version, &is_regular))
        return false;
    const struct queue_entry *previous_entry =
        previous->count
            ? bsearch(entry, previous->entries, previous->count, sizeof *entry, compare_names)
            : nullptr;
    if (previous_entry && file_version_equals(&previous_entry->version, &entry->version)) {
        *entry = *previous_entry;
        return true;
    }
    entry->ready_time =
        clock_get_seconds() + (is_regular && has_trailer(directory, entry) ? 0 : DEBOUNCE_SECONDS);
    entry->blocks_newer_jobs = !previous_entry;
    return true;
}

static int is_job_entry(const struct dirent *file)
{
    return queue_is_job_name(file->d_name);
}

static bool refresh_queue(struct queue *queue, int directory, const char *path, struct error *error)
{
    const double start_time = clock_get_seconds();
    struct dirent **files;
    const int count = scandirat(directory, ".", &files, is_job_entry, nullptr);
    if (count < 0)
        return fail_errno(error, STATUS_FAILED, "cannot list the spool %s", path);

    struct queue refreshed = {.entries =
                                  allocate_array((size_t)count, sizeof *refreshed.entries, error)};
    sort_entries(queue, compare_names);
    for (int i = 0; i < count; i++) {
        if (refreshed.entries) {
            struct queue_entry *entry = &refreshed.entries[refreshed.count];
            text_format(entry->name, sizeof entry->name, "%s", files[i]->d_name);
            refreshed.count += update_entry(directory, queue, entry);
        }
        free(files[i]);
    }
    free(files);
    sort_entries(&refreshed, compare_modification_times);
    queue_clear(queue);
    *queue = refreshed;
    const double now = clock_get_seconds();
    queue->next_listing_time = now + PAUSE_PER_LISTING_TIME * (now - start_time);
    return refreshed.entries != nullptr;
}

bool queue_get_next(struct queue *queue, int directory, const char *path, char name[NAME_MAX + 1],
                    struct error *error)
{
    name[0] = '\0';
    if (clock_get_seconds() >= queue->next_listing_time &&
        !refresh_queue(queue, directory, path, error))
        return false;
    const double now = clock_get_seconds();
    for (size_t i = 0; i < queue->count; i++) {
        struct queue_entry *entry = &queue->entries[i];
        if (now < entry->ready_time && entry->blocks_newer_jobs)
            break;
        struct file_version version;
        bool is_regular;
        if (now < entry->ready_time ||
            !read_file_version(directory, entry->name, &version, &is_regular) ||
            !file_version_equals(&version, &entry->version))
            continue;
        entry->ready_time = now + RETRY_SECONDS;
        entry->blocks_newer_jobs = false;
        text_format(name, NAME_MAX + 1, "%s", entry->name);
        break;
    }
    return true;
}

void queue_clear(struct queue *queue)
{
    free(queue->entries);
    *queue = (struct queue){};
}
