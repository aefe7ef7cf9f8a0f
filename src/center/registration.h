/* Registers each view with its neighbours in angle. The result is the sample's displacement plus
 * the apparent motion of its features, which is smooth in the angle. */
#pragma once

#include "center/search.h"

/* With fewer lines, views are registered horizontally only. */
constexpr size_t REGISTRATION_MIN_LINES = 8;

/* In the views' pixels. */
struct registration {
    int search_radii[SHIFT_DIRECTIONS];  /* the largest offset between neighbours */
    double *positions[SHIFT_DIRECTIONS]; /* the caller's arrays, for each view */
    double errors[SHIFT_DIRECTIONS];     /* of one position, from two halves of the pixels */
};

/* `views` are sorted by angle, at least 8, and smoothed in place by a Gaussian of `sigma` columns.
 */
bool register_views(struct thread_pool *pool, struct image_stack *views, double sigma,
                    struct registration *registration, struct error *error);
