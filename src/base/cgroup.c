#include "base/cgroup.h"

#include "base/arith.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number that is the file's word `position`; 0 if there is none. */
static int64_t read_number(const char *folder, const char *name, int position) {
    char path[PATH_MAX], line[64] = "";
    const bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path;
    FILE *file = fits ? fopen(path, "re") : NULL;
    if (file == NULL)
        return 0;
    const char *word = fgets(line, sizeof line, file);
    fclose(file);
    for (; word != NULL && position > 0; position--)
        word = strchr(word + 1, ' ');
    return word == NULL ? 0 : strtoll(word, NULL, 10);
}

static int64_t quota_in(const char *folder) {
    int64_t quota = read_number(folder, "cpu.max", 0), period = read_number(folder, "cpu.max", 1);
    if (period <= 0) {
        quota = read_number(folder, "cpu.cfs_quota_us", 0);
        period = read_number(folder, "cpu.cfs_period_us", 0);
    }
    return quota > 0 && period > 0 ? og_ceil_div(quota, period) : 0;
}

static int64_t stricter(int64_t a, int64_t b) {
    return a > 0 && b > 0 ? og_min(a, b) : og_max(a, b);
}

/* A container may have its own group mounted as the root, so the deeper folders need not exist. */
static int64_t quota_along(const char *mount, const char *controller, const char *group) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s/", mount, controller, group);
    int64_t quota = 0;
    for (char *end; (end = strrchr(folder, '/')) != NULL && end >= folder + strlen(mount);) {
        *end = '\0';
        quota = stricter(quota, quota_in(folder));
    }
    return quota;
}

static bool lists_cpu(char *controllers) {
    for (const char *name; (name = strsep(&controllers, ",")) != NULL;)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* Each line is "number:controllers:group", and version 2 lists no controllers. */
int64_t og_cgroup_quota(const char *membership, const char *mount) {
    FILE *file = fopen(membership, "re");
    if (file == NULL)
        return quota_along(mount, "/cpu", "");
    int64_t quota = 0;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file) != NULL;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        if (group != NULL && controllers[0] == '\0')
            quota = stricter(quota, quota_along(mount, "", group));
        else if (group != NULL && lists_cpu(controllers))
            quota = stricter(quota, quota_along(mount, "/cpu", group));
    }
    fclose(file);
    return quota;
}
