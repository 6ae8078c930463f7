/* How much of the processors' time Linux's control groups, of either version, allow. */
#ifndef OG_BASE_CGROUP_H
#define OG_BASE_CGROUP_H

#include <stdint.h>

/* The least quota of a process's group and of those around it, in whole processors; 0 if none has
 * one. `membership` is the path of its /proc/PID/cgroup, and `mount` that of /sys/fs/cgroup. */
int64_t og_cgroup_quota(const char *membership, const char *mount);

#endif
