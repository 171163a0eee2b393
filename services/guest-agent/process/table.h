/* Every process that the agent has started and still remembers. It also reaps all orphans. */
#pragma once

#include "services/guest-agent/process/process.h"

enum { MAX_SPARE_CGROUPS = 4 };

struct process_table {
    pd_loop *loop;
    pd_pool *pool;
    pd_list processes; /* oldest first */
    uint64_t last_serial;
    int child_signals;
    struct workload workload;
    /* Making and removing a cgroup costs as much as a short command, so they are used again. */
    struct cgroup *spares[MAX_SPARE_CGROUPS];
    size_t spare_count;
};

/* SIGCHLD must be blocked. */
struct process_table *process_table_new(pd_loop *loop, pd_error *err);

/* Fails if there is no room for one more. */
int process_table_check_room(const struct process_table *table, pd_error *err);
/* Gives the process its serial, and a spare cgroup if there is one. */
void process_table_add(struct process_table *table, struct process *process);

/* Both fail with PROCESS_NOT_FOUND. The result is good until the loop turns. With `hidden`, it is
 * among those that internal calls started. */
struct process *process_table_select(const struct process_table *table,
                                     const ProcessSelector *selector, bool hidden, pd_error *err);
struct process *process_table_find(const struct process_table *table, uint64_t serial,
                                   pd_error *err);
/* The same failure, for a process that is needed alive. */
int process_fail_exited(const struct process *process, pd_error *err);

/* Takes an empty cgroup. */
void process_table_return_cgroup(struct process_table *table, struct cgroup *cgroup);

/* Forgets the oldest of the processes that are over, or their output, to stay within limits. */
void process_table_trim(struct process_table *table);
