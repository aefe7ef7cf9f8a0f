/* A coarse attenuation profile of every projection: its probe rows, in bands of columns. */
#pragma once

#include "base/context.h"
#include "input/frame_validation.h"
#include "job/settings.h"

constexpr size_t MAX_BAND_COUNT = 128;

struct band_profiles {
    const struct scan *scan;
    enum signal_kind signal;
    size_t row_count, band_count;

    /* [frame][row][band]: the mean raw value. The stacks are contiguous, so that ranks can exchange
     * them, and a frame that was not measured is zero. */
    float *means[STACK_KINDS];
    size_t value_count;

    /* After band_profiles_correct. */
    float *attenuation;                             /* [projection][row][band] */
    struct range illuminated_bands[MAX_PROBE_ROWS]; /* excludes the slits' shadows */
    double flat_signal; /* the maximum over the bands of flat minus dark */
};

/* Release the profiles whatever it returns. */
bool band_profiles_create(struct band_profiles *profiles, const struct scan *scan,
                          enum signal_kind signal, struct error *error);
void band_profiles_release(struct band_profiles *profiles);

/* Fills `means` for these frames of each stack. */
bool band_profiles_measure(struct band_profiles *profiles, struct thread_pool *pool,
                           const struct frame_source *source,
                           const struct range frames[STACK_KINDS], struct error *error);

/* Applies the darks and flats to the `means` of all frames. */
bool band_profiles_correct(struct band_profiles *profiles, struct error *error);

static inline float *band_profiles_get_row(const struct band_profiles *profiles, size_t projection,
                                           size_t row)
{
    return profiles->attenuation + (projection * profiles->row_count + row) * profiles->band_count;
}
