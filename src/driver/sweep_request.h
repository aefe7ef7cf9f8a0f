/* The key and the values of a sweep. */
#pragma once

#include "base/text.h"
#include "job/job.h"
#include "job/keys.h"

#define SWEEP_CENTER_KEY "geometry.center"
constexpr int SWEEP_MAX_VALUES = 2000;
constexpr double SWEEP_DEFAULT_STEP = 0.5;

struct sweep_request {
    const char *key;
    const char *const *keywords; /* that `values` index; nullptr for a numeric key */
    /* Only a sweep of the centre may have no values; it is then centred on the job's centre. */
    double values[SWEEP_MAX_VALUES];
    size_t count;
    double step;        /* between those centres; 0 for the default */
    struct setting row; /* a detector row, or unset */
};

/* Whether the key takes one number or keyword, and applies to a scan that is already open. */
bool sweep_supports_key(const struct key *key);

/* One of request->values, as the key's flag takes it. */
struct number_text sweep_format_value(const struct sweep_request *request, double value);

/* Fills the values from `first` to `last`, inclusive. */
bool sweep_set_range(struct sweep_request *request, double first, double last, double step,
                     struct error *error);
