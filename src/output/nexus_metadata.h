/* Everything in an output but its voxels: the NXtomoproc tree, coordinates and provenance. */
#pragma once

#include "image/canvas.h"
#include "output/format/output_format.h"

/* Adds it to the HDF5 file at `metadata_path`, which the format has created. */
bool nexus_metadata_write(const char *metadata_path, const struct output_target *target,
                          const struct output_request *request, const struct output_report *report,
                          struct grey_range display_range, struct error *error);
