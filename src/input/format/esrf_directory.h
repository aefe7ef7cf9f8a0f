/* The ESRF's EDF directories, as PyHST reads them: NAME0000.edf, NAME.info, refHST0000.edf or
 * ref0000_0000.edf, and dark.edf, darkHST0000.edf or darkend0000.edf. */
#pragma once

#include "input/format/frame_series.h"
#include "input/scan_reader.h"

/* Moves raw flats and darks to scan_reader->ignored_files where their averages are present.
 * Rejects a darkend file without an average, because it holds a sum. */
bool esrf_select_references(struct scan_reader *scan_reader, struct listing *files,
                            struct error *error);

/* The number of the projection before which the flat was taken; NAN for any other name. */
double esrf_get_flat_position(const char *path);

/* Moves the alignment frames that follow the TOMO_N projections of NAME.info to
 * scan_reader->ignored_files. `series` must be sorted. */
bool esrf_remove_return_frames(struct scan_reader *scan_reader, struct frame_series *series,
                               struct error *error);
