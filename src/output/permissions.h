/* An output inherits the mode and the group of the output that it replaces. Local. */
#pragma once

#include "output/manifest.h"

#include <sys/stat.h>

struct permissions {
    bool is_inherited; /* false if no output is replaced: the umask applies, and calls do nothing */
    mode_t file_mode, directory_mode;
    gid_t group;
};

/* From the output at `path`. Its manifest may be empty. */
struct permissions permissions_read(const char *path, const struct manifest *manifest);

/* Applies them to the partial output at `path`, to the directory with its voxels and to the files
 * in that, and creates the first two if they are missing. Until `is_finished`, the owner may write.
 */
bool permissions_apply(const struct permissions *permissions, const char *path,
                       const struct output_shape *shape, bool is_finished, struct error *error);

/* For a file that reveals the voxels, such as the checkpoint log: sets `mode`, without the bits of
 * the classes that cannot read the output. */
bool permissions_restrict_file(const struct permissions *permissions, const char *path, mode_t mode,
                               struct error *error);
