#pragma once

#include "job/job.h"
#include "scan/scan.h"

struct optics {
    struct quantity pixel_size; /* micrometres at the sample, unbinned */
    struct quantity energy;     /* keV */
    struct quantity distance;   /* millimetres from the sample to the detector */
};

/* The job's values where it sets them, otherwise the scan's. */
struct optics optics_resolve(const struct scan *scan, const struct job *job);
