/* One OpenCL device with its queues, and its cached programs, FFT plans and pinned memory. */
#pragma once

#include "device/device_list.h"

struct device *device_open(const struct device_entry *entry, struct error *error);

/* Its workspaces and pinned blocks must have been released. */
void device_close(struct device *device);

const struct device_entry *device_get_entry(const struct device *device);

/* Call these two only while the device has no workspace. The first replaces the device's traits and
 * clears its build failure; the second tells whether a program with `source_file` failed. */
void device_reset_traits(struct device *device, const struct device_traits *traits);
bool device_has_build_failure(const struct device *device, const char *source_file);
