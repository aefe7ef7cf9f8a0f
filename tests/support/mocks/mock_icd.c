/* An OpenCL driver (an ICD) that only lists devices.
 *
 * MOCK_DEVICES holds keys of MODELS, separated by spaces; each may end in @BUS, the PCI bus that
 * CL_DEVICE_TOPOLOGY_AMD reports. Consecutive devices of one vendor form a platform.
 * MOCK_DEVICES_RANK_1, if set, replaces the list on rank 1. */
#define CL_TARGET_OPENCL_VERSION 300

#include <CL/cl_icd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NVIDIA = 0x10de, AMD = 0x1002, INTEL = 0x8086, ALTERA = 0x1172, MAX_DEVICES = 8 };

static const struct model {
    const char *name;
    cl_uint vendor_id;
    cl_device_type type;
    cl_uint compute_units;
    cl_bool unified_memory;
    cl_uint compute_capability;
} MODELS[] = {
    {"rtx-2080-ti", NVIDIA, CL_DEVICE_TYPE_GPU, 68, CL_FALSE, 7},
    {"gtx-1650", NVIDIA, CL_DEVICE_TYPE_GPU, 14, CL_FALSE, 7},
    {"rtx-3060", NVIDIA, CL_DEVICE_TYPE_GPU, 28, CL_FALSE, 8},
    {"iris-xe", INTEL, CL_DEVICE_TYPE_GPU, 96, CL_TRUE, 0},
    {"arc-a380", INTEL, CL_DEVICE_TYPE_GPU, 128, CL_FALSE, 0},
    {"xeon", INTEL, CL_DEVICE_TYPE_CPU, 128, CL_TRUE, 0},
    {"fpga-emulator", ALTERA, CL_DEVICE_TYPE_ACCELERATOR, 128, CL_TRUE, 0},
    {"radeon-780m", AMD, CL_DEVICE_TYPE_GPU, 6, CL_TRUE, 0},
    {"radeon-610m", AMD, CL_DEVICE_TYPE_GPU, 1, CL_FALSE, 0}, /* integrated, but not reported so */
    {"rx-7600", AMD, CL_DEVICE_TYPE_GPU, 16, CL_FALSE, 0},
    {"mi210", AMD, CL_DEVICE_TYPE_GPU, 104, CL_FALSE, 0},
    {}};

struct _cl_device_id {
    const cl_icd_dispatch *dispatch;
    const struct model *model;
    cl_char pci_bus;
};

struct _cl_platform_id {
    const cl_icd_dispatch *dispatch;
    cl_uint device_count;
    struct _cl_device_id devices[MAX_DEVICES];
};

static struct _cl_platform_id mock_platforms[MAX_DEVICES];
static cl_uint platform_count;

static cl_int copy_value(const void *source, size_t bytes, size_t capacity, void *destination,
                         size_t *required_bytes)
{
    if (destination && capacity < bytes)
        return CL_INVALID_VALUE;
    if (destination)
        memcpy(destination, source, bytes);
    if (required_bytes)
        *required_bytes = bytes;
    return CL_SUCCESS;
}

#define COPY_VALUE(source) copy_value(&(source), sizeof(source), capacity, value, required_bytes)

static cl_int get_platform_info(cl_platform_id, cl_platform_info property, size_t capacity,
                                void *value, size_t *required_bytes)
{
    return property == CL_PLATFORM_EXTENSIONS ? COPY_VALUE("cl_khr_icd") : COPY_VALUE("Mock");
}

static cl_int get_device_ids(cl_platform_id platform, cl_device_type, cl_uint capacity,
                             cl_device_id *devices, cl_uint *device_count)
{
    for (cl_uint i = 0; i < capacity && i < platform->device_count; i++)
        devices[i] = &platform->devices[i];
    if (device_count)
        *device_count = platform->device_count;
    return CL_SUCCESS;
}

static cl_int get_device_info(cl_device_id device, cl_device_info property, size_t capacity,
                              void *value, size_t *required_bytes)
{
    const struct model *model = device->model;
    cl_device_topology_amd topology = {
        .pcie = {.type = CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD, .bus = device->pci_bus}};
    /* The unused bytes differ between processes. */
    topology.pcie.unused[0] = (cl_char)getpid();
    switch (property) {
    case CL_DEVICE_NAME:
        return copy_value(model->name, strlen(model->name) + 1, capacity, value, required_bytes);
    case CL_DEVICE_VENDOR_ID:
        return COPY_VALUE(model->vendor_id);
    case CL_DEVICE_TYPE:
        return COPY_VALUE(model->type);
    case CL_DEVICE_MAX_COMPUTE_UNITS:
        return COPY_VALUE(model->compute_units);
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
        return COPY_VALUE(model->unified_memory);
    case CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV:
        return model->vendor_id == NVIDIA ? COPY_VALUE(model->compute_capability)
                                          : CL_INVALID_VALUE;
    case CL_DEVICE_TOPOLOGY_AMD:
        return model->vendor_id == AMD ? COPY_VALUE(topology) : CL_INVALID_VALUE;
    default:
        return CL_INVALID_VALUE;
    }
}

static const cl_icd_dispatch DISPATCH = {.clGetPlatformInfo = get_platform_info,
                                         .clGetDeviceIDs = get_device_ids,
                                         .clGetDeviceInfo = get_device_info};

static void add_device(const char *name, cl_char pci_bus)
{
    const struct model *model = MODELS;
    while (model->name && strcmp(model->name, name) != 0)
        model++;
    if (!model->name)
        abort();
    if (platform_count == 0 ||
        mock_platforms[platform_count - 1].devices[0].model->vendor_id != model->vendor_id)
        mock_platforms[platform_count++].dispatch = &DISPATCH;
    cl_platform_id platform = &mock_platforms[platform_count - 1];
    platform->devices[platform->device_count++] = (struct _cl_device_id){&DISPATCH, model, pci_bus};
}

[[gnu::constructor]] static void parse_device_list()
{
    const char *rank = getenv("PMIX_RANK"), *list = getenv("MOCK_DEVICES_RANK_1");
    if (!list || !rank || strcmp(rank, "1") != 0)
        list = getenv("MOCK_DEVICES");
    char *copy = strdup(list ? list : "");
    for (char *rest = copy, *item; (item = strsep(&rest, " ")) && *item;) {
        const char *name = strsep(&item, "@");
        add_device(name, (cl_char)(item ? strtol(item, nullptr, 10) : 0));
    }
    free(copy);
}

static cl_int get_platform_ids(cl_uint capacity, cl_platform_id *platforms, cl_uint *count)
{
    for (cl_uint i = 0; i < capacity && i < platform_count; i++)
        platforms[i] = &mock_platforms[i];
    if (count)
        *count = platform_count;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *func_name)
{
    if (strcmp(func_name, "clIcdGetPlatformIDsKHR") == 0)
        return __extension__(void *) get_platform_ids;
    return strcmp(func_name, "clGetPlatformInfo") == 0 ? __extension__(void *) get_platform_info
                                                       : nullptr;
}
