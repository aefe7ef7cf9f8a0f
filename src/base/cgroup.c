#include "base/cgroup.h"

#include "base/sizes.h"
#include "base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in_directory(const char *directory, const char *name)
{
    char path[2 * PATH_MAX];
    text_format(path, sizeof path, "%s/%s", directory, name);
    return fopen(path, "re");
}

/* The index-th field of a file. "max", -1 and a missing file all mean no limit. */
static size_t read_limit(const char *directory, const char *name, size_t index)
{
    char line[64] = "", *rest = line;
    FILE *file = open_in_directory(directory, name);
    if (!file)
        return SIZE_MAX;
    const char *field = fgets(line, sizeof line, file);
    fclose(file);
    for (size_t i = 0; field && i <= index; i++)
        field = strsep(&rest, " ");
    return field && isdigit((unsigned char)*field) ? strtoull(field, nullptr, 10) : SIZE_MAX;
}

static size_t quota_to_core_count(size_t quota, size_t period)
{
    return quota == SIZE_MAX || period == SIZE_MAX || period == 0 ? SIZE_MAX
                                                                  : divide_up(quota, period);
}

/* A cgroup has the files of one version only, so both can be tried. */
static void apply_group_limits(struct cgroup_limits *limits, const char *directory)
{
    static const char *const memory_files[] = {"memory.max", "memory.high",
                                               "memory.limit_in_bytes"};
    for (size_t i = 0; i < COUNT_OF(memory_files); i++)
        limits->memory_bytes =
            size_min(limits->memory_bytes, read_limit(directory, memory_files[i], 0));
    const size_t version_1_cores =
        quota_to_core_count(read_limit(directory, "cpu.cfs_quota_us", 0),
                            read_limit(directory, "cpu.cfs_period_us", 0));
    const size_t version_2_cores = quota_to_core_count(read_limit(directory, "cpu.max", 0),
                                                       read_limit(directory, "cpu.max", 1));
    limits->core_count = size_min(limits->core_count, size_min(version_1_cores, version_2_cores));
}

static bool list_contains(const char *list, const char *item)
{
    const size_t length = strlen(item);
    for (const char *cursor = list;; cursor++) {
        if (strcspn(cursor, ",") == length && strncmp(cursor, item, length) == 0)
            return true;
        cursor = strchr(cursor, ',');
        if (!cursor)
            return false;
    }
}

/* Lines read "ID:CONTROLLERS:GROUP"; version 2 has the empty controller. */
static bool find_group(const char *root, const char *controller, char group[PATH_MAX])
{
    FILE *file = open_in_directory(root, "proc/self/cgroup");
    if (!file)
        return false;
    char line[PATH_MAX];
    bool is_found = false;
    while (!is_found && fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        is_found = rest && list_contains(controllers, controller);
        if (is_found)
            text_format(group, PATH_MAX, "%s", strsep(&rest, "\n"));
    }
    fclose(file);
    return is_found;
}

struct mount {
    const char *subtree, *point, *type, *options;
};

/* Lines read "ID PARENT DEVICE SUBTREE POINT ... - TYPE SOURCE OPTIONS". */
static bool parse_mount(char *line, struct mount *mount)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    tail += strlen(" - ");
    mount->type = strsep(&tail, " ");
    strsep(&tail, " ");
    mount->options = strsep(&tail, " \n");
    for (int field = 0; field < 4; field++)
        mount->subtree = strsep(&line, " ");
    mount->point = strsep(&line, " ");
    return mount->point && mount->options;
}

static void apply_ancestor_limits(struct cgroup_limits *limits, const char *root,
                                  const struct mount *mount, const char *controller)
{
    char group[PATH_MAX], directory[2 * PATH_MAX];
    if (!find_group(root, controller, group))
        return;
    /* A container may mount only its own subtree of the hierarchy. */
    const size_t prefix_length = strcmp(mount->subtree, "/") == 0 ? 0 : strlen(mount->subtree);
    if (strncmp(group, mount->subtree, prefix_length) != 0 || !strchr("/", group[prefix_length]))
        return;
    char *visible_path = group + prefix_length;
    for (char *end = visible_path + strlen(visible_path); end; end = strrchr(visible_path, '/')) {
        *end = '\0';
        text_format(directory, sizeof directory, "%s%s%s", root, mount->point, visible_path);
        apply_group_limits(limits, directory);
    }
}

struct cgroup_limits cgroup_read_limits(const char *root)
{
    static const char *const controllers[] = {"memory", "cpu"};
    struct cgroup_limits limits = {SIZE_MAX, SIZE_MAX};
    FILE *file = open_in_directory(root, "proc/self/mountinfo");
    if (!file)
        return limits;
    char *line = nullptr;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        struct mount mount;
        if (!parse_mount(line, &mount))
            continue;
        if (strcmp(mount.type, "cgroup2") == 0)
            apply_ancestor_limits(&limits, root, &mount, "");
        for (size_t i = 0; i < COUNT_OF(controllers); i++)
            if (strcmp(mount.type, "cgroup") == 0 && list_contains(mount.options, controllers[i]))
                apply_ancestor_limits(&limits, root, &mount, controllers[i]);
    }
    free(line);
    fclose(file);
    return limits;
}
