/* The values of the device.* keys that src/device interprets. */
#pragma once

#include <stddef.h>

enum device_type { DEVICE_AUTO, DEVICE_GPU, DEVICE_CPU };
enum fft_library { FFT_AUTO, FFT_VKFFT, FFT_CLFFT };

constexpr int MAX_SELECTED_DEVICES = 64;

struct device_address {
    size_t platform, device;
};

struct device_selection {
    size_t count;
    struct device_address by_local_rank[MAX_SELECTED_DEVICES];
};
