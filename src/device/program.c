/* Builds programs from the embedded sources, and caches them in memory and on disk. */
#include "device/internal.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "device/sources.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_FILES = 8;
constexpr int MAX_TEXTS = 2 * MAX_FILES;
constexpr size_t MAX_BINARY_BYTES = 64 * MEBIBYTE;

struct program {
    uint64_t key;
    cl_program handle;
    struct program *next;
};

struct source_list {
    cl_uint count;
    const char *texts[MAX_TEXTS];
};

/* A cache file is the driver's binary followed by its hash, since drivers crash on corrupt
 * binaries. */
typedef uint64_t checksum;

static bool find_sources(const char *files, struct source_list *sources, struct error *error)
{
    sources->count = 0;
    for (const char *name = files; *name; name += strspn(name, " ")) {
        const size_t length = strcspn(name, " ");
        const struct kernel_source *source = kernel_sources;
        while (source->name && (strncmp(source->name, name, length) != 0 || source->name[length]))
            source++;
        if (!source->name || sources->count == MAX_TEXTS)
            return fail(error, STATUS_FAILED, "the kernel sources %s are not in this build", files);
        sources->texts[sources->count++] = source->line_directive;
        sources->texts[sources->count++] = (const char *)source->text;
        name += length;
    }
    return true;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(hash, text, strlen(text) + 1);
}

static uint64_t compute_cache_key(const struct device_entry *entry,
                                  const struct source_list *sources, const char *options)
{
    uint64_t key = hash_text(HASH_START, options);
    key = hash_text(hash_text(hash_text(key, entry->platform), entry->name), entry->driver);
    for (size_t i = 0; i < sources->count; i++)
        key = hash_text(key, sources->texts[i]);
    return key;
}

/* CPU drivers compile at launch and keep a better cache of their own. */
static bool find_cache_file(const struct device *device, uint64_t key, char path[PATH_MAX])
{
    const char *directory = getenv("TOMOLITH_CACHE"), *cache_home = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    struct error ignored;
    if (directory)
        return *directory && path_format(path, &ignored, "%s/%016" PRIx64, directory, key);
    if (device->entry.traits.is_cpu)
        return false;
    if (cache_home && *cache_home)
        return path_format(path, &ignored, "%s/tomolith/%016" PRIx64, cache_home, key);
    return home && path_format(path, &ignored, "%s/.cache/tomolith/%016" PRIx64, home, key);
}

static cl_program load_binary(const struct device *device, const char *path, const char *options)
{
    struct error ignored;
    size_t bytes = 0;
    char *content = file_load(path, MAX_BINARY_BYTES, &bytes, &ignored);
    cl_program program = nullptr;
    if (content && bytes > sizeof(checksum)) {
        bytes -= sizeof(checksum);
        const checksum sum = hash_bytes(HASH_START, content, bytes);
        if (memcmp(content + bytes, &sum, sizeof sum) == 0)
            program = clCreateProgramWithBinary(device->context, 1, &device->id, &bytes,
                                                (const unsigned char **)&content, nullptr, nullptr);
    }
    free(content);
    if (program &&
        clBuildProgram(program, 1, &device->id, options, nullptr, nullptr) != CL_SUCCESS) {
        clReleaseProgram(program);
        return nullptr;
    }
    return program;
}

/* A failure to write the cache only costs time. Ranks that race publish the same bytes. */
static void store_binary(cl_program program, const char *path)
{
    struct error ignored;
    char directory[PATH_MAX];
    size_t bytes = 0;
    path_get_directory(path, directory);
    if (!directory_create(directory, &ignored) ||
        clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, nullptr) !=
            CL_SUCCESS)
        return;
    char *content = allocate_array(bytes + sizeof(checksum), 1, &ignored);
    if (content && clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof content, &content,
                                    nullptr) == CL_SUCCESS) {
        const checksum sum = hash_bytes(HASH_START, content, bytes);
        memcpy(content + bytes, &sum, sizeof sum);
        file_write_atomically(path, content, bytes + sizeof sum, &ignored);
    }
    free(content);
}

static void append_build_log(const struct device *device, cl_program program, struct error *error)
{
    const struct error cause = *error;
    size_t bytes = 0;
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, nullptr, &bytes);
    char *log = allocate_array(bytes + 1, 1, error);
    if (log)
        clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, bytes, log, nullptr);
    error_set(error, cause.status, "%s; the build log says:\n%s", cause.message, log ? log : "");
    free(log);
}

static cl_program compile_program(const struct device *device, struct source_list *sources,
                                  const char *options, struct error *error)
{
    cl_int code;
    cl_program program =
        clCreateProgramWithSource(device->context, sources->count, sources->texts, nullptr, &code);
    if (!opencl_check(code, "create a program", error))
        return nullptr;
    if (opencl_check(clBuildProgram(program, 1, &device->id, options, nullptr, nullptr),
                     "build a program", error))
        return program;
    append_build_log(device, program, error);
    clReleaseProgram(program);
    return nullptr;
}

cl_program program_get(struct device *device, const char *files, const char *options,
                       struct error *error)
{
    struct source_list sources;
    if (!find_sources(files, &sources, error))
        return nullptr;
    const uint64_t key = compute_cache_key(&device->entry, &sources, options);
    for (const struct program *cached_entry = device->programs; cached_entry;
         cached_entry = cached_entry->next)
        if (cached_entry->key == key)
            return cached_entry->handle;

    struct program *program = allocate_array(1, sizeof *program, error);
    if (!program)
        return nullptr;
    char path[PATH_MAX];
    const bool has_cache_file = find_cache_file(device, key, path);
    cl_program handle = has_cache_file ? load_binary(device, path, options) : nullptr;
    if (!handle) {
        handle = compile_program(device, &sources, options, error);
        if (handle && has_cache_file)
            store_binary(handle, path);
    }
    if (!handle) {
        error_add_context(error, "%s on %s", files, device->entry.name);
        text_format(device->failed_program, sizeof device->failed_program, "%s", files);
        free(program);
        return nullptr;
    }
    *program = (struct program){key, handle, device->programs};
    device->programs = program;
    return handle;
}

void program_cache_clear(struct device *device)
{
    while (device->programs) {
        struct program *program = device->programs;
        device->programs = program->next;
        clReleaseProgram(program->handle);
        free(program);
    }
}
