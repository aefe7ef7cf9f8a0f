/* A cmocka group's set-up and tear-down, which make the default device its state. */
#pragma once

#include "device/device.h"

static inline int open_device(void **state)
{
    static struct device_list device_list;
    struct error error;
    device_list_read(&device_list);
    const struct device_entry *entry =
        device_list_choose(&device_list, DEVICE_AUTO, &(struct device_selection){}, 0, &error);
    *state = entry ? device_open(entry, &error) : nullptr;
    return *state ? 0 : -1;
}

static inline int close_device(void **state)
{
    device_close(*state);
    return 0;
}
