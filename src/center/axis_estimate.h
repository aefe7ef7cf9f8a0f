/* Selects the axis from the candidates, and computes its confidence. */
#pragma once

#include "center/pairs.h"

/* The search rejects an estimate with a lower confidence. */
constexpr double MIN_CONFIDENCE = 0.5;

struct axis_estimate {
    struct axis_fit fit;
    double runner_up_ratio; /* the significance of the second-best axis, relative to this one's */
    /* The job's tilt is wrong: an axis of fit.free_slope crosses the job's at fit.row. */
    bool has_tilt_mismatch;
    bool is_in_focus; /* the whole sinogram's sharpness has a significant maximum here */
};

struct axis_estimate axis_estimate_create_unknown();

/* From 0 to 1: the minimum of the scores for precision, significance and uniqueness. */
double axis_estimate_get_confidence(const struct axis_estimate *estimate);

/* Names the score that is below MIN_CONFIDENCE, and its value. */
void axis_estimate_describe_doubt(const struct axis_estimate *estimate, char *text, size_t size);

/* `tilt` is in degrees. Another is searched for if `is_tilt_unknown`, or the pairs contradict it.
 */
bool axis_estimate_compute(struct axis_estimate *estimate, const struct image_pairs *pairs,
                           double tilt, bool is_tilt_unknown, struct error *error);

/* Merges a second estimate of the axis's column at fit.row, from the same data. */
void axis_estimate_merge(struct axis_estimate *estimate, struct estimate other);
