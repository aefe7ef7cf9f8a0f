/* HDF5's own queries for a chunk's address scan the whole index on every call, and some versions
 * ignore the user block. Instead, HDF5 reads the chunk into a sentinel buffer, and the driver
 * records the request without executing it. */
#include "h5/driver.h"

#include "base/file.h"
#include "h5/read_links.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct driver_file {
    H5FD_t common;
    int descriptor;
    struct stat status;
    haddr_t allocated_end;
};

static struct h5_chunk recorded_chunk;
static int first_errno;

static herr_t record_failure(bool ok)
{
    if (!ok && !first_errno)
        first_errno = errno;
    return 0;
}

static H5FD_t *open_file(const char *path, unsigned flags, hid_t, haddr_t)
{
    const int mode = (flags & H5F_ACC_RDWR ? O_RDWR : O_RDONLY) |
                     (flags & H5F_ACC_CREAT ? O_CREAT : 0) | (flags & H5F_ACC_TRUNC ? O_TRUNC : 0);
    /* The library also searches the working directory for link targets and virtual sources. */
    if (mode == O_RDONLY && !h5_is_permitted_path(path))
        return nullptr;
    struct driver_file *file = calloc(1, sizeof *file);
    if (!file)
        return nullptr;
    file->descriptor = open(path, mode | O_CLOEXEC | O_NONBLOCK, 0666);
    if (file->descriptor >= 0 && fstat(file->descriptor, &file->status) == 0 &&
        S_ISREG(file->status.st_mode)) {
        if (mode == O_RDONLY)
            h5_notify_file_observer(path);
        return &file->common;
    }
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file);
    return nullptr;
}

static herr_t close_file(H5FD_t *file)
{
    record_failure(close(((struct driver_file *)file)->descriptor) == 0);
    free(file);
    return 0;
}

static int compare_files(const H5FD_t *first, const H5FD_t *second)
{
    const struct stat *a = &((const struct driver_file *)first)->status;
    const struct stat *b = &((const struct driver_file *)second)->status;
    if (a->st_dev != b->st_dev)
        return a->st_dev < b->st_dev ? -1 : 1;
    return (a->st_ino > b->st_ino) - (a->st_ino < b->st_ino);
}

/* With a POSIX descriptor, the library also searches the directory of a symlink's target. */
static herr_t get_features(const H5FD_t *, unsigned long *flags)
{
    *flags = H5FD_FEAT_POSIX_COMPAT_HANDLE;
    return 0;
}

static herr_t get_descriptor(H5FD_t *file, hid_t, void **handle)
{
    *handle = &((struct driver_file *)file)->descriptor;
    return 0;
}

static haddr_t get_allocated_end(const H5FD_t *file, H5FD_mem_t)
{
    return ((const struct driver_file *)file)->allocated_end;
}

static herr_t set_allocated_end(H5FD_t *file, H5FD_mem_t, haddr_t end)
{
    ((struct driver_file *)file)->allocated_end = end;
    return 0;
}

static haddr_t get_file_size(const H5FD_t *file, H5FD_mem_t)
{
    return (haddr_t)((const struct driver_file *)file)->status.st_size;
}

static herr_t read_bytes(H5FD_t *file, H5FD_mem_t, hid_t, haddr_t offset, size_t bytes,
                         void *destination)
{
    if (destination == &recorded_chunk) {
        recorded_chunk.offset = offset;
        recorded_chunk.bytes = (uint32_t)bytes;
        return 0;
    }
    for (size_t done_bytes = 0; done_bytes < bytes;) {
        const ssize_t count =
            pread(((struct driver_file *)file)->descriptor, (char *)destination + done_bytes,
                  bytes - done_bytes, (off_t)(offset + done_bytes));
        if (count < 0 && errno != EINTR)
            return -1;
        if (count == 0) { /* The library reads metadata speculatively, also past the end. */
            memset((char *)destination + done_bytes, 0, bytes - done_bytes);
            break;
        }
        done_bytes += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

static herr_t write_bytes(H5FD_t *common, H5FD_mem_t, hid_t, haddr_t offset, size_t bytes,
                          const void *source)
{
    struct driver_file *file = (struct driver_file *)common;
    struct error ignored;
    if ((off_t)(offset + bytes) > file->status.st_size)
        file->status.st_size = (off_t)(offset + bytes);
    return record_failure(file_write_at(file->descriptor, "", source, bytes, offset, &ignored));
}

static herr_t truncate_file(H5FD_t *common, hid_t, hbool_t)
{
    struct driver_file *file = (struct driver_file *)common;
    if ((haddr_t)file->status.st_size == file->allocated_end)
        return 0;
    file->status.st_size = (off_t)file->allocated_end;
    return record_failure(ftruncate(file->descriptor, file->status.st_size) == 0);
}

int h5_driver_take_failure()
{
    const int result = first_errno;
    first_errno = 0;
    return result;
}

hid_t h5_driver_access()
{
    static const H5FD_class_t driver = {
#ifdef H5FD_CLASS_VERSION
        .version = H5FD_CLASS_VERSION,
        .value = 400, /* from the range for drivers that are not published */
#endif
        .name = "tomolith",
        .maxaddr = INT64_MAX,
        .fc_degree = H5F_CLOSE_WEAK,
        .open = open_file,
        .close = close_file,
        .cmp = compare_files,
        .query = get_features,
        .get_handle = get_descriptor,
        .get_eoa = get_allocated_end,
        .set_eoa = set_allocated_end,
        .get_eof = get_file_size,
        .read = read_bytes,
        .write = write_bytes,
        .truncate = truncate_file,
        .fl_map = H5FD_FLMAP_DICHOTOMY};
    static hid_t access;
    if (access <= 0) {
        access = H5Pcreate(H5P_FILE_ACCESS);
        H5Pset_driver(access, H5FDregister(&driver), nullptr);
    }
    return access;
}

bool h5_driver_locate_chunk(hid_t dataset, const hsize_t *corner, struct h5_chunk *chunk)
{
    uint32_t filter_mask = 0;
    recorded_chunk = (struct h5_chunk){};
#if H5_VERSION_GE(2, 0, 0)
    size_t capacity = UINT32_MAX;
    const herr_t status =
        H5Dread_chunk2(dataset, H5P_DEFAULT, corner, &filter_mask, &recorded_chunk, &capacity);
#else
    const herr_t status =
        H5Dread_chunk(dataset, H5P_DEFAULT, corner, &filter_mask, &recorded_chunk);
#endif
    if (status < 0)
        return false;
    *chunk = recorded_chunk;
    chunk->skipped_filters = filter_mask;
    return recorded_chunk.bytes > 0;
}
