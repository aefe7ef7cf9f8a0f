#include "device/device_list.h"

#include "base/sizes.h"
#include "base/text.h"
#include "device/opencl.h"

#include <CL/cl_ext.h>
#include <string.h>

constexpr int MAX_PLATFORMS = 16;
constexpr int FIRST_TENSOR_CAPABILITY = 8;
constexpr size_t INTEL_VENDOR_ID = 0x8086;

/* Ranks get equal shares of the slices, so a device this many times smaller than the best one would
 * delay the job more than sharing the best one does. */
constexpr size_t MAX_LANE_COUNT_RATIO = 4;

/* An integer property of any width, or 0 where the device lacks it. Hosts are little-endian. */
static size_t query_integer(cl_device_id id, cl_device_info property)
{
    cl_ulong value = 0;
    size_t bytes = 0;
    if (clGetDeviceInfo(id, property, 0, nullptr, &bytes) != CL_SUCCESS || bytes > sizeof value)
        return 0;
    return clGetDeviceInfo(id, property, bytes, &value, nullptr) == CL_SUCCESS ? value : 0;
}

static uint64_t compute_identity(cl_device_id id, struct device_address address)
{
    cl_uchar uuid[CL_UUID_SIZE_KHR];
    cl_uint pci_address[4];
    if (clGetDeviceInfo(id, CL_DEVICE_UUID_KHR, sizeof uuid, uuid, nullptr) == CL_SUCCESS)
        return hash_bytes(HASH_START, uuid, sizeof uuid);
    if (clGetDeviceInfo(id, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof pci_address, pci_address, nullptr) ==
        CL_SUCCESS)
        return hash_bytes(HASH_START, pci_address, sizeof pci_address);
    cl_device_topology_amd topology;
    if (clGetDeviceInfo(id, CL_DEVICE_TOPOLOGY_AMD, sizeof topology, &topology, nullptr) ==
            CL_SUCCESS &&
        topology.raw.type == CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD) {
        const cl_char location[] = {topology.pcie.bus, topology.pcie.device,
                                    topology.pcie.function};
        return hash_bytes(HASH_START, location, sizeof location);
    }
    return hash_bytes(HASH_START, &address, sizeof address);
}

static void read_entry(struct device_entry *entry, cl_platform_id platform, cl_device_id id,
                       struct device_address address)
{
    *entry = (struct device_entry){.address = address, .handle = id};
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof entry->platform, entry->platform, nullptr);
    clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof entry->name, entry->name, nullptr);
    clGetDeviceInfo(id, CL_DRIVER_VERSION, sizeof entry->driver, entry->driver, nullptr);
    entry->identity = compute_identity(id, address);
    entry->vendor_id = query_integer(id, CL_DEVICE_VENDOR_ID);
    entry->is_integrated = query_integer(id, CL_DEVICE_HOST_UNIFIED_MEMORY);
    entry->is_accelerator =
        !(query_integer(id, CL_DEVICE_TYPE) & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU));
    entry->traits = (struct device_traits){
        .is_cpu = query_integer(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU,
        .has_tensor_cores =
            query_integer(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) >= FIRST_TENSOR_CAPABILITY,
        .compute_unit_count = query_integer(id, CL_DEVICE_MAX_COMPUTE_UNITS),
        .memory_bytes = query_integer(id, CL_DEVICE_GLOBAL_MEM_SIZE),
        .max_buffer_bytes = query_integer(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
    };
}

/* One platform's devices are distinct, but AMD's topology omits the PCI domain. */
static void make_identities_unique(struct device_list *device_list)
{
    for (size_t i = 0; i < device_list->count; i++) {
        struct device_entry *entry = &device_list->entries[i];
        for (const struct device_entry *earlier = device_list->entries; earlier < entry; earlier++)
            if (earlier->address.platform == entry->address.platform &&
                earlier->identity == entry->identity)
                entry->identity = hash_bytes(entry->identity, "+", 1);
    }
}

void device_list_read(struct device_list *device_list)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    device_list->count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return;
    for (size_t p = 0; p < size_min(platform_count, MAX_PLATFORMS); p++) {
        cl_device_id ids[MAX_DEVICES];
        cl_uint count = 0;
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count) !=
            CL_SUCCESS)
            continue;
        for (size_t d = 0; d < count && device_list->count < MAX_DEVICES; d++)
            read_entry(&device_list->entries[device_list->count++], platforms[p], ids[d],
                       (struct device_address){p, d});
    }
    make_identities_unique(device_list);
}

/* An accelerator is neither DEVICE_CPU nor DEVICE_GPU. */
static bool has_type(const struct device_entry *entry, enum device_type type)
{
    return !entry->is_accelerator && entry->traits.is_cpu == (type == DEVICE_CPU);
}

bool device_list_has_gpu(const struct device_list *device_list)
{
    for (size_t i = 0; i < device_list->count; i++)
        if (has_type(&device_list->entries[i], DEVICE_GPU))
            return true;
    return false;
}

const char *device_list_get_type_name(const struct device_entry *entry)
{
    return entry->is_accelerator ? "accelerator" : entry->traits.is_cpu ? "cpu" : "gpu";
}

static const struct device_entry *find_selected_device(const struct device_list *device_list,
                                                       enum device_type type,
                                                       const struct device_selection *selection,
                                                       size_t local_rank, struct error *error)
{
    const struct device_address expected = selection->by_local_rank[local_rank % selection->count];
    for (size_t i = 0; i < device_list->count; i++) {
        const struct device_entry *entry = &device_list->entries[i];
        if (entry->address.platform != expected.platform ||
            entry->address.device != expected.device)
            continue;
        if (type == DEVICE_AUTO || has_type(entry, type))
            return entry;
        error_set(error, STATUS_INVALID,
                  "device.select %zu:%zu is %s, which is not of the kind in device.type",
                  expected.platform, expected.device, entry->name);
        return nullptr;
    }
    error_set(error, STATUS_INVALID,
              "device.select: there is no device %zu:%zu; `tomolith devices` lists them",
              expected.platform, expected.device);
    return nullptr;
}

/* A GPU's compute unit is an execution unit of 8 lanes at Intel, and a multiprocessor of at least
 * 64 at NVIDIA and AMD. */
static size_t estimate_lane_count(const struct device_entry *entry)
{
    const bool is_intel_gpu = !entry->traits.is_cpu && entry->vendor_id == INTEL_VENDOR_ID;
    return entry->traits.compute_unit_count * (is_intel_gpu ? 8 : 64);
}

static bool is_preferred(const struct device_entry *entry, const struct device_entry *other)
{
    if (entry->is_integrated != other->is_integrated)
        return other->is_integrated;
    if (entry->traits.has_tensor_cores != other->traits.has_tensor_cores)
        return entry->traits.has_tensor_cores;
    return estimate_lane_count(entry) > estimate_lane_count(other);
}

/* Fills `sorted` with the devices of `type`: best first, and equal ones in list order.
 * Returns their count. */
static size_t sort_devices(const struct device_list *device_list, enum device_type type,
                           const struct device_entry *sorted[MAX_DEVICES])
{
    size_t count = 0;
    for (size_t i = 0; i < device_list->count; i++) {
        const struct device_entry *entry = &device_list->entries[i];
        if (!has_type(entry, type))
            continue;
        size_t index = count++;
        for (; index > 0 && is_preferred(entry, sorted[index - 1]); index--)
            sorted[index] = sorted[index - 1];
        sorted[index] = entry;
    }
    return count;
}

/* Whether ranks use `entry` beside `best`. Another platform may list the same hardware again, and
 * the lane count also excludes an integrated GPU whose driver does not report unified memory. */
static bool is_peer(const struct device_entry *entry, const struct device_entry *best)
{
    return entry->address.platform == best->address.platform &&
           entry->is_integrated == best->is_integrated &&
           estimate_lane_count(entry) * MAX_LANE_COUNT_RATIO >= estimate_lane_count(best);
}

const struct device_entry *device_list_choose(const struct device_list *device_list,
                                              enum device_type type,
                                              const struct device_selection *selection,
                                              size_t local_rank, struct error *error)
{
    if (device_list->count == 0) {
        error_set(error, STATUS_FAILED,
                  "no OpenCL device was found: install the GPU's OpenCL driver, or "
                  "pocl-opencl-icd to run on the CPU");
        return nullptr;
    }
    if (selection->count > 0)
        return find_selected_device(device_list, type, selection, local_rank, error);

    const bool is_cpu =
        type == DEVICE_AUTO ? !device_list_has_gpu(device_list) : type == DEVICE_CPU;
    const struct device_entry *devices[MAX_DEVICES];
    const size_t device_count =
        sort_devices(device_list, is_cpu ? DEVICE_CPU : DEVICE_GPU, devices);
    if (device_count == 0) {
        error_set(error, STATUS_FAILED,
                  is_cpu
                      ? "OpenCL offers no CPU device: install pocl-opencl-icd, or choose a device "
                        "with device.type or device.select"
                      : "OpenCL offers no GPU: check the driver and CUDA_VISIBLE_DEVICES, or set "
                        "device.type to cpu");
        return nullptr;
    }
    size_t peer_count = 1;
    for (size_t i = 1; i < device_count; i++)
        if (is_peer(devices[i], devices[0]))
            devices[peer_count++] = devices[i];
    return devices[local_rank % peer_count];
}
