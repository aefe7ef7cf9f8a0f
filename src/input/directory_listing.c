#include "input/directory_listing.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "image/frame_file.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Unlike strverscmp, which reads digits after a zero as a fraction. */
static int compare_naturally(const void *first, const void *second)
{
    const char *const paths[] = {*(char *const *)first, *(char *const *)second};
    const char *a = paths[0], *b = paths[1];
    while (*a && *b) {
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            const size_t a_length = strspn(a, "0123456789"), b_length = strspn(b, "0123456789");
            const int order = a_length == b_length  ? strncmp(a, b, a_length)
                              : a_length < b_length ? -1
                                                    : 1;
            if (order != 0)
                return order;
            a += a_length;
            b += a_length;
        } else if (*a == *b) {
            a++, b++;
        } else {
            break;
        }
    }
    return *a == *b ? strcmp(paths[0], paths[1]) : (unsigned char)*a - (unsigned char)*b;
}

bool listing_append(struct listing *listing, const char *path, struct error *error)
{
    char **paths = array_grow(listing->paths, listing->count, sizeof(char *), error);
    if (!paths)
        return false;
    listing->paths = paths;
    paths[listing->count] = text_copy(path, error);
    if (!paths[listing->count])
        return false;
    listing->count++;
    return true;
}

bool listing_move(struct listing *source, size_t index, struct listing *destination,
                  struct error *error)
{
    if (!listing_append(destination, source->paths[index], error))
        return false;
    free(source->paths[index]);
    source->count--;
    memmove(&source->paths[index], &source->paths[index + 1],
            (source->count - index) * sizeof(char *));
    return true;
}

/* A directory may also hold previews, masks or converted copies of its frames. */
static void keep_main_format(struct listing *listing, size_t first_index)
{
    size_t counts[FRAME_FORMAT_COUNT] = {}, main_format = 0, end = first_index;
    for (size_t i = first_index; i < listing->count; i++)
        counts[frame_format_find(listing->paths[i]) - FRAME_FORMATS]++;
    for (size_t format = 1; format < FRAME_FORMAT_COUNT; format++)
        if (counts[format] > counts[main_format])
            main_format = format;
    for (size_t i = first_index; i < listing->count; i++)
        if (frame_format_find(listing->paths[i]) == &FRAME_FORMATS[main_format])
            listing->paths[end++] = listing->paths[i];
        else
            free(listing->paths[i]);
    listing->count = end;
}

bool listing_add_directory(struct listing *listing, const char *directory, const char *mask,
                           struct error *error)
{
    DIR *stream = opendir(directory);
    if (!stream)
        return fail_errno(error, STATUS_INVALID, "cannot list the directory %s", directory);
    const size_t first_index = listing->count;
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(stream));) {
        char path[PATH_MAX];
        const char *name = entry->d_name;
        if (name[0] != '.' && frame_format_find(name) && (!*mask || fnmatch(mask, name, 0) == 0))
            ok = path_format(path, error, "%s/%s", directory, name) &&
                 listing_append(listing, path, error);
    }
    closedir(stream);
    keep_main_format(listing, first_index);
    if (listing->count > 0)
        qsort(listing->paths, listing->count, sizeof(char *), compare_naturally);
    return ok;
}

void listing_release(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->paths[i]);
    free(listing->paths);
    *listing = (struct listing){};
}

uint64_t listing_compute_hash(const char *directory, const char *mask)
{
    struct listing listing = {};
    struct error ignored;
    uint64_t hash = HASH_START;
    listing_add_directory(&listing, directory, mask, &ignored);
    for (size_t i = 0; i < listing.count; i++)
        hash = hash_bytes(hash, path_get_basename(listing.paths[i]),
                          strlen(path_get_basename(listing.paths[i])) + 1);
    listing_release(&listing);
    return hash;
}
