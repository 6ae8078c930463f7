/* The files are laid out as the kernel's admin guide has them, in a temporary folder. */
#include "formats/native/saving.h"

#include "base/cgroup.h"
#include "base/cpu.h"

#include <sched.h>
#include <sys/stat.h>

static void put(const char *path, const char *text) {
    char folder[100];
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, S_IRWXU);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int64_t quota_of(const char *membership) {
    put("membership", membership);
    return og_cgroup_quota("membership", "mount");
}

TEST(the_strictest_of_the_groups_around_a_service_counts) {
    put("mount/system.slice/cpu.max", "350000 100000\n");
    put("mount/system.slice/tight.service/cpu.max", "50000 100000\n");
    put("mount/system.slice/loose.service/cpu.max", "800000 100000\n");
    put("mount/system.slice/free.service/cpu.max", "max 100000\n");
    assert_int_equal(quota_of("0::/system.slice/tight.service\n"), 1);
    assert_int_equal(quota_of("0::/system.slice/loose.service\n"), 4);
    assert_int_equal(quota_of("0::/system.slice/free.service\n"), 4);
    assert_int_equal(quota_of("0::/user.slice\n"), 0);
    assert_int_equal(quota_of("nonsense\n"), 0);
}

TEST(a_container_has_its_group_at_the_root) {
    put("mount/cpu.max", "200000 100000\n");
    assert_int_equal(quota_of("0::/\n"), 2);
    assert_int_equal(quota_of("0::/docker/abc\n"), 2);
}

TEST(version_1_has_a_tree_for_the_controller) {
    put("mount/cpu/cpu.cfs_quota_us", "-1\n");
    put("mount/cpu/cpu.cfs_period_us", "100000\n");
    put("mount/cpu/job/cpu.cfs_quota_us", "300000\n");
    put("mount/cpu/job/cpu.cfs_period_us", "100000\n");
    assert_int_equal(quota_of("5:cpuset:/\n4:cpu,cpuacct:/job\n0::/\n"), 3);
    assert_int_equal(quota_of("5:cpuset:/job\n4:cpu,cpuacct:/\n0::/\n"), 0);
}

TEST(the_affinity_mask_counts) {
    cpu_set_t before, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(og_cpu_count(), 1);
    assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_strictest_of_the_groups_around_a_service_counts),
        IN_FOLDER(a_container_has_its_group_at_the_root),
        IN_FOLDER(version_1_has_a_tree_for_the_controller),
        cmocka_unit_test(the_affinity_mask_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
