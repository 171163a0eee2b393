/* A piece of work that this replica does under a lease: a build, a lookup, a conversion, a memory
 * snapshot or an upload. A thread renews the leases, and interrupts each job whose row is gone,
 * which is how a cancellation, a deletion and a takeover all reach it. */
#pragma once

#include "common/stream/blocking.h"
#include "services/template-builder/builder.h"
#include "services/template-builder/tables/leases.h"

enum job_stop { JOB_GOES_ON, JOB_LOST, JOB_TIMED_OUT, JOB_SHUT_DOWN };

struct job {
    struct builder *builder;
    char id[PD_ID_SIZE];
    struct scope scope; /* its arena lasts as long as the job, and is for the job's thread */
    atomic_bool interrupted;
    _Atomic enum job_stop stop; /* why */
    _Atomic int64_t deadline_ms;
    pd_arena arena;
};

struct jobs *jobs_new(struct builder *builder);
/* Those that run, and all that are claimed from now on. */
void jobs_interrupt(struct jobs *jobs);
void jobs_free(struct jobs *jobs);

/* `*job` is NULL if another has the key. `holder` is as for leases_claim, and may be NULL. */
int job_claim(struct builder *builder, const char *tenant_id, const char *key, struct job **job,
              char holder[PD_ID_SIZE], pd_error *err);

/* With a key of its own. NULL on failure. */
struct job *job_begin(struct builder *builder, const char *tenant_id, pd_error *err);

/* Interrupts it after this long from now. */
void job_limit(struct job *job, int64_t timeout_ms);

/* Both free it. The first leaves `result` or `failure` for those who wait, unless it was stopped
 * from outside. The second leaves nothing, so that they do the work themselves. */
void job_finish(struct job *job, const char *result, const pd_error *failure);
void job_drop(struct job *job);

/* For the `still_wanted` of calls. */
bool job_is_wanted(void *job);

/* Fails if it is interrupted, before or during the pause. */
int job_pause(struct job *job, int64_t pause_ms, pd_error *err);

/* Starts a stream that the job's interruption ends. */
pd_blocking *job_open(struct job *job, pd_rpc_channel *channel, const pd_method *method);
