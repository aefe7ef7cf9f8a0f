#include "output/checkpoint_log.h"

#include "base/file.h"
#include "base/text.h"
#include "output/output_lock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char SIGNATURE[] = "tomolith progress record\n";
constexpr int SIGNATURE_BYTES = sizeof SIGNATURE - 1;

constexpr size_t MAX_LOG_BYTES = 256 * MEBIBYTE;

enum entry_kind {
    ENTRY_MANIFEST = 1,
    ENTRY_SLICES = 2,
    ENTRY_COMMIT = 3,
    ENTRY_REPAIRS = 4,
    ENTRY_CHECKSUMS = 5
};

/* Followed by `bytes` of content: a text with its NUL, samples, the count of repaired pixels
 * that applies from the next ENTRY_SLICES on, or the checksums of the slices that this adds. */
struct log_entry {
    uint64_t kind, slice_count, bytes, checksum;
};

static uint64_t compute_checksum(const struct log_entry *entry, const void *content)
{
    const uint64_t header_hash =
        hash_bytes(HASH_START, entry, offsetof(struct log_entry, checksum));
    return hash_bytes(header_hash, content, entry->bytes);
}

static void apply_entry(struct checkpoint_log *log, const struct log_entry *entry,
                        const char *content)
{
    log->valid_bytes += sizeof *entry + entry->bytes;
    log->slice_count = entry->slice_count;
    log->is_committing = entry->kind == ENTRY_COMMIT;
    if (log->is_committing)
        text_format(log->replaced_directory, sizeof log->replaced_directory, "%.*s",
                    (int)entry->bytes, content);
}

static void free_entries(struct checkpoint_log *log)
{
    free(log->manifest_json);
    free(log->samples);
    free(log->checksums);
    log->manifest_json = nullptr;
    log->samples = nullptr;
    log->checksums = nullptr;
    log->sample_count = log->repaired_pixels = 0;
}

static bool read_entries(struct checkpoint_log *log, const char *data, size_t bytes,
                         size_t max_slice_count, struct error *error)
{
    free_entries(log);
    log->samples = allocate_array(bytes, 1, error);
    log->checksums = allocate_array(max_slice_count + 1, sizeof *log->checksums, error);
    if (!log->samples || !log->checksums)
        return false;
    struct log_entry entry;
    uint64_t repaired_pixels = 0;
    for (log->valid_bytes = SIGNATURE_BYTES; bytes - log->valid_bytes >= sizeof entry;) {
        memcpy(&entry, data + log->valid_bytes, sizeof entry);
        const char *content = data + log->valid_bytes + sizeof entry;
        if (entry.bytes > bytes - log->valid_bytes - sizeof entry ||
            entry.slice_count > max_slice_count ||
            entry.checksum != compute_checksum(&entry, content))
            break;
        if (entry.kind == ENTRY_MANIFEST) {
            free(log->manifest_json);
            log->manifest_json = strndup(content, entry.bytes);
        } else if (entry.kind == ENTRY_REPAIRS) {
            memcpy(&repaired_pixels, content, size_min(entry.bytes, sizeof repaired_pixels));
        } else if (entry.kind == ENTRY_CHECKSUMS) {
            memcpy(log->checksums + entry.slice_count, content,
                   size_min(entry.bytes,
                            (max_slice_count - entry.slice_count) * sizeof *log->checksums));
        } else if (entry.kind == ENTRY_SLICES) {
            log->repaired_pixels = repaired_pixels;
            memcpy(log->samples + log->sample_count, content, entry.bytes);
            log->sample_count += entry.bytes / sizeof(float);
        }
        apply_entry(log, &entry, content);
    }
    return true;
}

bool checkpoint_log_read(struct checkpoint_log *log, size_t max_slice_count, struct error *error)
{
    struct stat status;
    if (stat(log->path, &status) != 0 || status.st_size == 0)
        return true;
    size_t bytes = 0;
    char *data = file_load(log->path, MAX_LOG_BYTES, &bytes, error);
    if (!data)
        return false;
    const bool ok = bytes >= SIGNATURE_BYTES && memcmp(data, SIGNATURE, SIGNATURE_BYTES) == 0
                        ? read_entries(log, data, bytes, max_slice_count, error)
                        : fail(error, STATUS_INVALID,
                               "%s exists, and tomolith did not write it; move it, or "
                               "choose another output.file",
                               log->path);
    free(data);
    return ok;
}

static bool append_entry(struct checkpoint_log *log, struct log_entry entry, const void *content,
                         struct error *error)
{
    entry.checksum = compute_checksum(&entry, content);
    if (!file_write_at(log->descriptor, log->path, &entry, sizeof entry, log->valid_bytes, error) ||
        !file_write_at(log->descriptor, log->path, content, entry.bytes,
                       log->valid_bytes + sizeof entry, error))
        return false;
    apply_entry(log, &entry, content);
    return true;
}

static bool append_text(struct checkpoint_log *log, enum entry_kind kind, const char *text,
                        struct error *error)
{
    const struct log_entry entry = {
        .kind = kind, .slice_count = log->slice_count, .bytes = strlen(text) + 1};
    return append_entry(log, entry, text, error);
}

bool checkpoint_log_add_manifest(struct checkpoint_log *log, const char *manifest_json,
                                 struct error *error)
{
    if (ftruncate(log->descriptor, (off_t)log->valid_bytes) != 0)
        return fail_errno(error, STATUS_FAILED, "cannot write %s", log->path);
    return append_text(log, ENTRY_MANIFEST, manifest_json, error);
}

bool checkpoint_log_restart(struct checkpoint_log *log, const char *manifest_json,
                            struct error *error)
{
    /* After a power failure, the old entries must not reappear and validate the new files. */
    const bool was_used = log->valid_bytes > 0;
    log->valid_bytes = SIGNATURE_BYTES;
    log->slice_count = 0;
    log->replaced_directory[0] = '\0';
    return file_write_at(log->descriptor, log->path, SIGNATURE, SIGNATURE_BYTES, 0, error) &&
           checkpoint_log_add_manifest(log, manifest_json, error) &&
           (!was_used || checkpoint_log_sync(log, error));
}

bool checkpoint_log_add_slices(struct checkpoint_log *log, struct progress_counts synced,
                               const float *samples, size_t sample_count,
                               const struct slice_checksum *checksums, struct error *error)
{
    const uint64_t repaired_pixels = synced.repaired_pixels;
    const struct log_entry repairs_entry = {
        .kind = ENTRY_REPAIRS, .slice_count = log->slice_count, .bytes = sizeof repaired_pixels};
    const struct log_entry checksums_entry = {.kind = ENTRY_CHECKSUMS,
                                              .slice_count = log->slice_count,
                                              .bytes = (synced.slices - log->slice_count) *
                                                       sizeof *checksums};
    const struct log_entry slices_entry = {.kind = ENTRY_SLICES,
                                           .slice_count = synced.slices,
                                           .bytes = sample_count * sizeof *samples};
    return (repaired_pixels == 0 || append_entry(log, repairs_entry, &repaired_pixels, error)) &&
           append_entry(log, checksums_entry, checksums + log->slice_count, error) &&
           append_entry(log, slices_entry, samples, error);
}

bool checkpoint_log_add_commit(struct checkpoint_log *log, const char *replaced_directory,
                               struct error *error)
{
    return append_text(log, ENTRY_COMMIT, replaced_directory, error) &&
           checkpoint_log_sync(log, error);
}

bool checkpoint_log_restore(const struct context *context, struct checkpoint_log *log,
                            const char *output_path, struct error *error)
{
    struct stat status;
    char *data = allocate_array(log->valid_bytes, 1, error);
    const int descriptor =
        data && file_read_at(log->descriptor, log->path, data, log->valid_bytes, 0, error)
            ? output_lock_acquire(context, log->path, output_path, error)
            : -1;
    if (descriptor >= 0) {
        if (fstat(log->descriptor, &status) == 0)
            fchmod(descriptor, status.st_mode & ACCESSPERMS);
        close(log->descriptor);
        log->descriptor = descriptor;
    }
    const bool ok =
        descriptor >= 0 && file_write_at(descriptor, log->path, data, log->valid_bytes, 0, error);
    free(data);
    return ok;
}

bool checkpoint_log_sync(const struct checkpoint_log *log, struct error *error)
{
    return fdatasync(log->descriptor) == 0 ||
           fail_errno(error, STATUS_FAILED, "cannot sync %s", log->path);
}

void checkpoint_log_close(struct checkpoint_log *log, bool is_obsolete)
{
    free_entries(log);
    if (log->descriptor < 0)
        return;
    /* Removed while still locked: output_lock_acquire checks that its lock is on the named file. */
    if ((is_obsolete || lseek(log->descriptor, 0, SEEK_END) == 0) &&
        output_lock_is_current(log->descriptor, log->path))
        unlink(log->path);
    close(log->descriptor);
}
