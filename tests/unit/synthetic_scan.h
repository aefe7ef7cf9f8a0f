/* Seeded analytic scans in memory, rendered on demand for each frame that is read. */
#pragma once

#include "base/thread_pool.h"
#include "scan/frame_source.h"

#include <stdint.h>

enum sample_kind {
    SAMPLE_INCLUSIONS, /* a body with rods and grains of several sizes */
    SAMPLE_FOAM,       /* a cylinder full of small bubbles */
    SAMPLE_SMOOTH,     /* faint clouds without edges */
    SAMPLE_CAPILLARY,  /* a tube almost on the axis, with little in it */
    SAMPLE_FRINGES,    /* inclusions that hardly absorb, seen by their phase contrast */
    SAMPLE_NONE
};
constexpr int SAMPLE_KINDS = SAMPLE_NONE;

enum angle_pattern {
    HALF_TURN,
    HALF_TURN_WITH_END,
    FULL_TURN,
    FULL_TURN_WITH_END,
    SEVERAL_TURNS,
    GOLDEN_HALF_TURN,
    GOLDEN_FULL_TURN,
    ANGLE_PATTERNS
};

struct synthetic_params {
    uint64_t seed;
    size_t column_count, row_count, projection_count;
    enum sample_kind kind;
    double radius;    /* of the sample */
    double height[2]; /* the rows that it fills, as fractions of the detector's */
    double center, tilt;
    enum angle_pattern pattern;
    double start, missing; /* radians; `missing` is cut from the end of a half turn */
    bool is_reversed, is_shuffled, is_mirrored;
    double shifts;    /* the amplitude of the axis's per-projection shifts, in pixels */
    double photons;   /* in the open beam; 0 for no noise */
    double stripes;   /* the spread of the columns' gains, which the flats do not show */
    double drift;     /* how much the beam's strength and shape change */
    bool has_defects; /* dead pixels and zingers */
};

struct synthetic_scan {
    struct synthetic_params params;
    struct scan scan;
    struct frame_source source;
    struct thread_pool *pool;
    double *shifts;
    struct body *bodies;
    size_t body_count, flat_group_end;
};

/* Random parameters of a realistic scan. */
struct synthetic_params synthetic_params_generate(uint64_t seed);

struct synthetic_scan *synthetic_scan_create(const struct synthetic_params *params,
                                             struct thread_pool *pool);
void synthetic_scan_destroy(struct synthetic_scan *synthetic);
