/* One slice of a scan, reconstructed at many values of the centre or of another key. */
#pragma once

#include "driver/driver.h"
#include "driver/sweep_request.h"

struct sweep_result {
    char output_path[PATH_MAX], image_path[PATH_MAX];
    double sharpest_value; /* NAN if the output already held this sweep */
};

/* Collective. */
bool driver_sweep(struct driver *driver, const struct job *job, const struct sweep_request *request,
                  struct sweep_result *result, struct error *error);
