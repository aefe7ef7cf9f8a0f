/* Detects changes to the files of a scan, during a job and between jobs. */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct dataset_index;

/* Until identity_compute, adds every file that HDF5 opens on this thread to the identity. */
void identity_track_linked_files(struct dataset_index *dataset_index);

/* Samples the content of all files and describes them in `identity`. Call it once. */
bool identity_compute(struct dataset_index *dataset_index, char *identity, size_t size,
                      struct error *error);

bool identity_check_unchanged(const struct dataset_index *dataset_index, struct error *error);

/* Whether two identities, each with any suffix, describe the same input. `stored` may lack the
 * fingerprint, as in the outputs of earlier releases. */
bool identities_match(const char *stored, const char *current);
