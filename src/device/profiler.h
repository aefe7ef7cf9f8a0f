/* Device time by workspace_set_label. */
#pragma once

#include "device/workspace.h"

constexpr int MAX_LABELS = 12;

struct device_times {
    size_t count;
    struct {
        char label[16];
        double seconds;
    } stages[MAX_LABELS];
};

/* Waits for the queue. Labels come in the order of their first use. */
struct device_times workspace_get_times(struct workspace *workspace);

/* The label's entry, added if new. */
double *device_times_find_or_add(struct device_times *times, const char *label);

/* In milliseconds per slice: "filter 0.081, backproject 0.412, all 0.493". */
struct device_times_text {
    char text[400];
};
struct device_times_text device_times_format(const struct device_times *times, size_t slice_count);
