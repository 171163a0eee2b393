/* A cgroup for each command, all below one whose limits leave the agent a reserve. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/error.h"

struct workload {
    int directory;
    int events; /* of the cgroup above all that commands can see */
    uint64_t tasks_per_command;
};

/* Call it before any thread starts: it changes the cgroup namespace. */
int workload_init(struct workload *workload, pd_error *err);

/* Whether no process runs but the agent. False if that cannot be told. */
bool workload_is_empty(const struct workload *workload);

struct cgroup;

/* From any thread. `number` has not been used before. */
struct cgroup *cgroup_new(const struct workload *workload, uint64_t number, pd_error *err);
/* Accepts NULL. */
void cgroup_free(struct cgroup *cgroup);

/* Moves the calling process in, or is -1 with errno set. It is safe between vfork and exec. */
int cgroup_join(struct cgroup *cgroup);

int cgroup_signal(const struct cgroup *cgroup, int signal, pd_error *err);
bool cgroup_is_empty(const struct cgroup *cgroup);

/* Whether the kernel has killed in it for want of memory, since this was last asked. */
bool cgroup_ran_out_of_memory(struct cgroup *cgroup);

/* Whether an empty one can serve another command: not if root has removed, frozen or divided it. */
bool cgroup_is_reusable(const struct cgroup *cgroup);
