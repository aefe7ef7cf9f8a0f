#include "base/cgroup.h"
#include "base/file.h"
#include "base/host.h"
#include "base/sizes.h"

#include <ftw.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#undef fail
#include <cmocka.h>

#define VERSION_2_MOUNT "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

static char root[PATH_MAX];

static int create_tree(void **)
{
    snprintf(root, sizeof root, "/tmp/tomolith-cgroup-XXXXXX");
    return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

static int remove_tree(void **)
{
    return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void write_mock_file(const char *name, const char *content)
{
    struct error error;
    char path[PATH_MAX], directory[PATH_MAX];
    assert_true(path_format(path, &error, "%s/%s", root, name));
    path_get_directory(path, directory);
    assert_true(directory_create(directory, &error));
    assert_true(file_write_atomically(path, content, strlen(content), &error));
}

static void assert_limits(size_t memory_bytes, size_t core_count)
{
    const struct cgroup_limits limits = cgroup_read_limits(root);
    assert_int_equal(limits.memory_bytes, memory_bytes);
    assert_int_equal(limits.core_count, core_count);
}

static void no_cgroup_means_no_limit(void **)
{
    assert_limits(SIZE_MAX, SIZE_MAX);
    write_mock_file("proc/self/mountinfo", "short - line\n\n" VERSION_2_MOUNT);
    write_mock_file("proc/self/cgroup", "nonsense\n");
    assert_limits(SIZE_MAX, SIZE_MAX);
}

static void version_2_uses_the_minimum_over_ancestors(void **)
{
    write_mock_file("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" VERSION_2_MOUNT);
    write_mock_file("proc/self/cgroup", "0::/slurm/job:7/task\n");
    write_mock_file("sys/fs/cgroup/slurm/job:7/task/memory.max", "max\n");
    write_mock_file("sys/fs/cgroup/slurm/job:7/task/cpu.max", "max 100000\n");
    write_mock_file("sys/fs/cgroup/slurm/other/memory.max", "1\n");
    assert_limits(SIZE_MAX, SIZE_MAX);

    write_mock_file("sys/fs/cgroup/slurm/job:7/memory.max", "8589934592\n");
    write_mock_file("sys/fs/cgroup/slurm/memory.max", "17179869184\n");
    write_mock_file("sys/fs/cgroup/slurm/cpu.max", "250000 100000\n");
    assert_limits(8 * GIBIBYTE, 3);

    write_mock_file("sys/fs/cgroup/slurm/job:7/task/memory.high", "5368709120\n");
    write_mock_file("sys/fs/cgroup/cpu.max", "1000 100000\n");
    assert_limits(5 * GIBIBYTE, 1);
}

static void version_1_has_a_hierarchy_for_each_controller(void **)
{
    write_mock_file("proc/self/mountinfo",
                    "31 30 0:27 / /groups/set rw - cgroup cgroup rw,cpuset\n"
                    "32 30 0:28 / /groups/cpu rw - cgroup cgroup rw,cpuacct,cpu\n"
                    "33 30 0:29 / /groups/memory rw - cgroup cgroup rw,memory\n");
    write_mock_file("proc/self/cgroup",
                    "5:cpuset:/wrong\n4:memory:/job/step\n3:cpuacct,cpu:/user/a\n0::/\n");
    write_mock_file("groups/memory/job/step/memory.limit_in_bytes", "9223372036854771712\n");
    write_mock_file("groups/memory/job/memory.limit_in_bytes", "6442450944\n");
    write_mock_file("groups/cpu/user/a/cpu.cfs_quota_us", "-1\n");
    write_mock_file("groups/cpu/user/a/cpu.cfs_period_us", "100000\n");
    write_mock_file("groups/cpu/user/cpu.cfs_quota_us", "200000\n");
    write_mock_file("groups/cpu/user/cpu.cfs_period_us", "50000\n");
    write_mock_file("groups/cpu/wrong/cpu.cfs_quota_us", "1000\n");
    write_mock_file("groups/cpu/wrong/cpu.cfs_period_us", "1000\n");
    assert_limits(6 * GIBIBYTE, 4);
}

static void a_container_mounts_only_its_own_group(void **)
{
    write_mock_file("proc/self/mountinfo",
                    "33 30 0:29 /pod/a /memory ro - cgroup cgroup rw,memory\n");
    write_mock_file("memory/memory.limit_in_bytes", "2147483648\n");
    write_mock_file("memory/inner/memory.limit_in_bytes", "1073741824\n");
    write_mock_file("proc/self/cgroup", "4:memory:/pod/a\n");
    assert_limits(2 * GIBIBYTE, SIZE_MAX);
    write_mock_file("proc/self/cgroup", "4:memory:/pod/a/inner\n");
    assert_limits(GIBIBYTE, SIZE_MAX);
    write_mock_file("proc/self/cgroup", "4:memory:/pod/another\n");
    assert_limits(SIZE_MAX, SIZE_MAX);
}

static void core_count_follows_the_affinity(void **)
{
    cpu_set_t affinity;
    CPU_ZERO(&affinity);
    CPU_SET(sched_getcpu(), &affinity);
    assert_int_equal(sched_setaffinity(0, sizeof affinity, &affinity), 0);
    assert_int_equal(host_get_core_count(), 1);
    assert_in_range(host_get_memory_limit(), MEBIBYTE, cgroup_read_limits("").memory_bytes);
}

#define IN_MOCK_TREE(test) cmocka_unit_test_setup_teardown(test, create_tree, remove_tree)

int main()
{
    const struct CMUnitTest tests[] = {
        IN_MOCK_TREE(no_cgroup_means_no_limit),
        IN_MOCK_TREE(version_2_uses_the_minimum_over_ancestors),
        IN_MOCK_TREE(version_1_has_a_hierarchy_for_each_controller),
        IN_MOCK_TREE(a_container_mounts_only_its_own_group),
        cmocka_unit_test(core_count_follows_the_affinity),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
