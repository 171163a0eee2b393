/* Which host gets a sandbox. */
#pragma once

#include "common/platform/platform.h"
#include "services/scheduler/policy/requirements.h"

struct demand {
    struct shape shape;
    const char *template; /* NULL for a start from a snapshot */
    /* Of the memory to be loaded. Each may be NULL. */
    const char *runtime;
    const pd_platform *platform;
    const requirements *requirements;
    const char *wanted_runtime; /* may be NULL */
    char *const *holders;       /* the hosts that may have the snapshot's chunks */
    size_t holder_count;
    char *const *avoided_hosts;
    size_t avoided_count;
    const char *cordon_exempt_host; /* may be NULL */
    bool skip_pool;
};

/* Takes the host with the largest share of its capacity free. One that has a warm VM or the
 * snapshot's chunks counts as emptier by half, and one that has yet to prepare the template is
 * last.
 *
 * A refusal tells how near any host came: PD_NOT_FOUND for the template, PD_FAILED_PRECONDITION for
 * the requirements or the memory's platform, PD_INVALID_ARGUMENT for a shape that can never fit,
 * PD_UNAVAILABLE if no host that could is ready, and PD_RESOURCE_EXHAUSTED if those are full. */
struct host *placement_choose(struct host_list hosts, const struct demand *demand, int64_t now,
                              pd_error *err);

/* Whether placement_choose could take this host. */
bool placement_admits(const struct host *host, const struct demand *demand, int64_t now);

/* Counts a sandbox on the host, for the choices that follow. */
void placement_count(struct host *host, const struct demand *demand);

/* The refusal of the fourth kind. */
int placement_fail_none_ready(pd_error *err);

/* Those of the hosts that are ready and meet `wanted`, each once; first that of the host with most
 * memory free. */
char **placement_runtimes(struct host_list hosts, const requirements *wanted, int64_t now,
                          size_t *count, pd_arena *arena);
