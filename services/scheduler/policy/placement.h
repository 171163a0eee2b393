/* Which host gets a new sandbox. Memory is never overcommitted; vCPUs are shared. */
#pragma once

#include "services/scheduler/policy/host.h"

struct demand {
    struct shape shape;
    const char *template;       /* NULL for a start from a snapshot */
    const char *runtime;        /* the one that saved the memory to be loaded, or NULL */
    const char *wanted_runtime; /* may be NULL */
    const char *preferred_host; /* may be NULL */
    char *const *avoided_hosts;
    size_t avoided_count;
    bool skip_pool;
};

/* Takes the preferred host, or one with a warm VM or a prepared template that could serve, or else
 * the one with the most free memory.
 *
 * A refusal tells how near any host came: PD_NOT_FOUND for the template, PD_FAILED_PRECONDITION for
 * the runtime, PD_INVALID_ARGUMENT for a shape that can never fit, PD_UNAVAILABLE if no host that
 * could is ready, and PD_RESOURCE_EXHAUSTED if those are full. */
struct host *placement_choose(struct host_list hosts, const struct demand *demand, int64_t now,
                              pd_error *err);

/* The refusal of the fourth kind. */
int placement_fail_none_ready(pd_error *err);

bool placement_knows_template(struct host_list hosts, const char *name);

/* The hosts' templates, each name once, as the host that was heard from last has it. */
typedef Paddock__Internal__V1__Heartbeat__Template stock_template;
stock_template **placement_templates(struct host_list hosts, size_t *count, pd_arena *arena);
/* For sandboxes of the one with that name. */
struct shape placement_default_shape(struct host_list hosts, const char *name, pd_arena *arena);
/* For the message that a template was not found: how to get it, or else some that exist. */
const char *placement_advise(struct host_list hosts, const char *missing, pd_arena *arena);

/* Those of the hosts that are ready, each once; first that of the host with most memory free. */
char **placement_runtimes(struct host_list hosts, int64_t now, size_t *count, pd_arena *arena);
