/* A host's cgroups, on v2 or v1: one below the root, and in that one for each VMM and the pager.
 *
 * They are also the record of which processes are the host's, which no crash can put out of date.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/arena.h"

/* A VM's group is named by its id, which has no hyphen. */
#define PAGER_CGROUP "the-pager"

typedef enum cgroup_controller {
    CGROUP_CPU,
    CGROUP_MEMORY,
    CGROUP_PIDS,
    CGROUP_COUNT
} cgroup_controller;

typedef struct cgroups {
    bool unified;
    const char *trees[CGROUP_COUNT]; /* the host's group for each controller; on v2, all the same */
} cgroups;

typedef struct cgroup_limits {
    uint64_t cpu_percent;
    uint64_t memory_bytes;
    uint64_t threads;
} cgroup_limits;

/* Names the groups of the host at the canonical `host_dir`. It makes nothing. */
cgroups cgroups_locate(const char *host_dir, pd_arena *arena);
int cgroups_make(const cgroups *groups, pd_error *err);
/* Kills all that is in them and removes them, waiting as long as that takes, within reason. */
int cgroups_destroy(const cgroups *groups, pd_error *err);

int cgroup_make(const cgroups *groups, const char *name, pd_error *err);
int cgroup_limit(const cgroups *groups, const char *name, const cgroup_limits *limits,
                 pd_error *err);
/* Puts the group ahead of the host's others when they compete for the CPU. */
int cgroup_favour(const cgroups *groups, const char *name, pd_error *err);
/* Fails with PD_ABORTED while a process is in it. A missing group is no error. */
int cgroup_remove(const cgroups *groups, const char *name, pd_error *err);

/* Forks into the group and into new `namespaces` (CLONE_NEW* flags), and out of every group of the
 * caller's. Returns 0 in the child, and in the parent the child's pid, with `*pidfd` set. */
pid_t cgroup_fork(const cgroups *groups, const char *name, uint64_t namespaces, int *pidfd,
                  pd_error *err);

/* The pid of a process in the group, with `*pidfd` set; or 0 if it is empty. */
pid_t cgroup_find_process(const cgroups *groups, const char *name, int *pidfd);
