#include "services/template-builder/work/job.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/reason.h"

#define MAX_RENEWAL_INTERVAL_MS 1000
#define PAUSE_SLICE_MS 50
#define STREAM_PATIENCE_MS 120000

struct jobs {
    struct builder *builder;
    pd_monitor monitor;
    pd_map running; /* by id */
    bool interrupted;
    pd_ticker *renewer;
};

static void stop_job(struct job *job, enum job_stop why)
{
    enum job_stop expected = JOB_GOES_ON;
    atomic_compare_exchange_strong(&job->stop, &expected, why);
    job->interrupted = true;
}

/* Stops those that are overdue, and gives the ids of all. */
static pd_db_value *review(struct jobs *jobs, pd_arena *arena, size_t *count)
{
    PD_LOCK(&jobs->monitor);
    pd_autofree struct job **all = (struct job **)pd_map_values(&jobs->running);
    *count = jobs->running.count;
    pd_db_value *ids = pd_arena_array(arena, *count, sizeof *ids);
    for (size_t i = 0; i < *count; i++) {
        ids[i] = pd_db_text(pd_arena_strdup(arena, all[i]->id));
        if (pd_monotonic_ms() >= all[i]->deadline_ms)
            stop_job(all[i], JOB_TIMED_OUT);
    }
    return ids;
}

static int renew(void *user, pd_error *err)
{
    struct jobs *jobs = user;
    pd_autoarena pd_arena arena = {0};
    size_t count;
    const pd_db_value *ids = review(jobs, &arena, &count);
    pd_db_rows rows = {0};
    const struct scope scope = {jobs->builder->lease_db, .arena = &arena};
    if (count &&
        leases_renew(&scope, ids, count, jobs->builder->settings->lease_ms, &rows, err) < 0)
        return -1;
    pd_map kept = {0};
    for (size_t i = 0; i < rows.count; i++)
        pd_map_put(&kept, pd_db_next_text(&rows), jobs);
    PD_LOCK(&jobs->monitor);
    for (size_t i = 0; i < count; i++) {
        struct job *job = pd_map_get(&jobs->running, ids[i].data);
        if (job && !pd_map_get(&kept, job->id))
            stop_job(job, JOB_LOST);
    }
    pd_map_done(&kept, NULL);
    return 0;
}

struct jobs *jobs_new(struct builder *builder)
{
    struct jobs *jobs = pd_new(struct jobs);
    jobs->builder = builder;
    pd_monitor_init(&jobs->monitor);
    int64_t interval_ms = PD_MIN(builder->settings->lease_ms / 5, MAX_RENEWAL_INTERVAL_MS);
    jobs->renewer = pd_ticker_start("renewal of leases", interval_ms, renew, jobs);
    return jobs;
}

void jobs_interrupt(struct jobs *jobs)
{
    PD_LOCK(&jobs->monitor);
    jobs->interrupted = true;
    pd_autofree struct job **all = (struct job **)pd_map_values(&jobs->running);
    for (struct job **job = all; *job; job++)
        stop_job(*job, JOB_SHUT_DOWN);
}

void jobs_free(struct jobs *jobs)
{
    pd_ticker_stop(jobs->renewer);
    pd_assert(jobs->running.count == 0);
    pd_monitor_done(&jobs->monitor);
    free(jobs);
}

static struct job *enrol(struct builder *builder, const char *tenant_id, const char *id)
{
    struct job *job = pd_new(struct job);
    job->builder = builder;
    memcpy(job->id, id, PD_ID_SIZE);
    job->scope = (struct scope){builder->db, pd_arena_strdup(&job->arena, tenant_id), &job->arena};
    job->deadline_ms = INT64_MAX;
    PD_LOCK(&builder->jobs->monitor);
    pd_map_put(&builder->jobs->running, id, job);
    if (builder->jobs->interrupted)
        stop_job(job, JOB_SHUT_DOWN);
    return job;
}

int job_claim(struct builder *builder, const char *tenant_id, const char *key, struct job **job,
              char holder[PD_ID_SIZE], pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    char id[PD_ID_SIZE];
    char winner[PD_ID_SIZE];
    pd_random_id(id);
    if (leases_claim(&(struct scope){builder->db, tenant_id, &arena}, id, key,
                     builder->settings->lease_ms, winner, err) < 0)
        return -1;
    *job = strcmp(id, winner) == 0 ? enrol(builder, tenant_id, id) : NULL;
    if (holder)
        memcpy(holder, winner, PD_ID_SIZE);
    return 0;
}

struct job *job_begin(struct builder *builder, const char *tenant_id, pd_error *err)
{
    char key[PD_ID_SIZE];
    pd_random_id(key);
    struct job *job;
    if (job_claim(builder, tenant_id, key, &job, NULL, err) < 0)
        return NULL;
    if (!job)
        pd_error_set(err, PD_NOT_FOUND, "", "the tenant has been deleted");
    return job;
}

void job_limit(struct job *job, int64_t timeout_ms)
{
    job->deadline_ms = pd_monotonic_ms() + timeout_ms;
}

static void job_free(struct job *job)
{
    struct jobs *jobs = job->builder->jobs;
    PD_LOCK(&jobs->monitor);
    pd_map_remove(&jobs->running, job->id);
    pd_arena_wipe(&job->arena); /* it may hold a registry's password */
    free(job);
}

void job_drop(struct job *job)
{
    pd_error err;
    if (leases_drop(&job->scope, job->id, &err) < 0)
        pd_log_warn("job %s is left to lapse: %s", job->id, err.message);
    job_free(job);
}

void job_finish(struct job *job, const char *result, const pd_error *failure)
{
    static const pd_error overdue = {PD_DEADLINE_EXCEEDED, PD_REASON_BUILD_TIMED_OUT,
                                     "preparing the image or the template took too long"};
    enum job_stop stop = job->stop;
    if (failure && (stop == JOB_LOST || stop == JOB_SHUT_DOWN)) {
        job_drop(job);
        return;
    }
    if (failure && stop == JOB_TIMED_OUT)
        failure = &overdue;
    pd_error err;
    if (leases_end(&job->scope, job->id, result, failure, &err) < 0)
        pd_log_warn("job %s is left to lapse: %s", job->id, err.message);
    job_free(job);
}

bool job_is_wanted(void *job)
{
    return !((struct job *)job)->interrupted;
}

int job_pause(struct job *job, int64_t pause_ms, pd_error *err)
{
    for (; pause_ms > 0 && !job->interrupted; pause_ms -= PAUSE_SLICE_MS)
        pd_sleep_ms(PD_MIN(pause_ms, PAUSE_SLICE_MS));
    return job->interrupted ? pd_fail(err, PD_CANCELLED, "the work was interrupted") : 0;
}

struct opening {
    pd_rpc_channel *channel;
    const pd_method *method;
};

static pd_stream *open_stream(void *user)
{
    const struct opening *opening = user;
    return pd_rpc_open(opening->channel, opening->method,
                       &(pd_rpc_options){.wait_for_ready = true});
}

pd_blocking *job_open(struct job *job, pd_rpc_channel *channel, const pd_method *method)
{
    const pd_blocking_options options = {job->builder->service->loop, STREAM_PATIENCE_MS,
                                         &job->interrupted};
    return pd_blocking_open(&options, open_stream, &(struct opening){channel, method});
}
