/* The rates of copies between pinned memory and one device. */
#pragma once

#include "device/workspace.h"

/* In bytes per second. */
struct transfer_rates {
    double upload, download;
};

/* Local. */
bool transfer_benchmark_run(struct device *device, struct transfer_rates *rates,
                            struct error *error);
