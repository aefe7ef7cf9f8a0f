/* The OpenCL devices that this process can see. */
#pragma once

#include "base/error.h"
#include "device/traits.h"
#include "job/device_selection.h"

#include <stdint.h>

constexpr int MAX_DEVICES = 64;

struct device_entry {
    struct device_address address;
    char name[128], platform[128], driver[64];
    uint64_t identity; /* equal, on one node, when two processes see the same hardware */
    size_t vendor_id;
    bool is_integrated;  /* shares the host's memory */
    bool is_accelerator; /* neither CPU nor GPU, such as an FPGA emulator: only for device.select */
    struct device_traits traits;
    void *handle;
};

struct device_list {
    size_t count;
    struct device_entry entries[MAX_DEVICES];
};

/* A machine without OpenCL has an empty list. */
void device_list_read(struct device_list *device_list);

bool device_list_has_gpu(const struct device_list *device_list);

/* "cpu", "gpu" or "accelerator". */
const char *device_list_get_type_name(const struct device_entry *entry);

/* The device that `selection` gives `local_rank`. If it is empty, the one at `local_rank` modulo
 * their count among the best device of `type` and its peers. DEVICE_AUTO means a GPU if there is
 * one. */
const struct device_entry *device_list_choose(const struct device_list *device_list,
                                              enum device_type type,
                                              const struct device_selection *selection,
                                              size_t local_rank, struct error *error);
