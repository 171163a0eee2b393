#include "services/template-builder/work/warm.h"

#include <string.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "services/template-builder/work/crew.h"
#include "services/template-builder/work/sandbox.h"
#include "services/template-builder/work/start.h"

/* For the queue, the boot and the snapshot, besides the ready command's own time. */
#define SPARE_TIME_MS 1800000
#define QUOTED_OUTPUT_BYTES 500

struct errand {
    struct job *job;
    struct warming warming;
};

int warm_up(struct job *job, struct warming *warming, pd_error *err)
{
    const struct origin *origin = &warming->origin;
    warming->failure = pd_message_new(&job->arena, &paddock__v1__build_failure__descriptor);
    const struct sandbox_spec spec = {
        .snapshot_id = origin->snapshot_id,
        .shape = warming->shape,
        .defaults = origin_defaults(origin, &job->arena),
        .policy = origin->policy,
        .runtime = warming->runtime,
        .log = warming->log,
    };
    build_log_note(warming->log, "Booting with %u vCPUs and %u MiB of memory", spec.shape->vcpus,
                   spec.shape->memory_mib);
    pd_auto(sandbox) sandbox *guest = sandbox_open(job, &spec, err);
    if (!guest ||
        start_and_await(guest, origin, warming->log, &job->arena, warming->failure, err) < 0)
        return -1;
    build_log_note(warming->log, "Taking the snapshot");
    const Paddock__Internal__V1__BuildSnapshot *snapshot = sandbox_save(guest, false, err);
    if (!snapshot)
        return -1;
    warming->memory = (struct memory){origin->seed, shape_key(warming->shape, &job->arena),
                                      snapshot->runtime, snapshot->id};
    warming->stored_bytes = snapshot->stored_bytes;
    return 0;
}

static int quote_output(const Paddock__V1__BuildFailure *failure, pd_error *err)
{
    size_t length = strlen(failure->output);
    if (length > 0)
        pd_error_set(err, err->code, err->reason, "%s, after this output: %s", err->message,
                     failure->output + length - PD_MIN(length, QUOTED_OUTPUT_BYTES));
    return pd_wrap(err, "the template has not run in this shape before");
}

static int warm_and_cache(struct job *job, struct warming *warming, pd_error *err)
{
    /* Another job may have ended just before this one was claimed. */
    struct memory known = {warming->origin.seed, shape_key(warming->shape, &job->arena),
                           warming->runtime};
    int found = cache_find_memory(&job->scope, &known, err);
    if (found != 0)
        return found;
    if (leases_pin(&job->scope, job->id, warming->origin.snapshot_id, err) < 0)
        return -1;
    if (warm_up(job, warming, err) < 0)
        return quote_output(warming->failure, err);
    return cache_put_memory(&job->scope, &warming->memory, err);
}

static void run_errand(void *user)
{
    struct errand *errand = user;
    pd_error err;
    bool failed = warm_and_cache(errand->job, &errand->warming, &err) < 0;
    if (failed && !errand->job->interrupted)
        pd_log_info("no memory snapshot for tenant %s: %s", errand->job->scope.tenant_id,
                    *err.reason ? err.reason : err.message);
    job_finish(errand->job, NULL, failed ? &err : NULL);
}

static struct errand *errand_new(struct job *job, const struct warming *warming)
{
    pd_arena *arena = &job->arena;
    const struct origin *origin = &warming->origin;
    struct errand *errand = pd_arena_new(arena, struct errand);
    errand->job = job;
    errand->warming.origin = (struct origin){
        .snapshot_id = pd_arena_strdup(arena, origin->snapshot_id),
        .config = pd_message_copy(arena, &origin->config->base),
        .policy = origin->policy ? pd_message_copy(arena, &origin->policy->base) : NULL,
        .ready_timeout_ms = origin->ready_timeout_ms,
        .seed = pd_arena_strdup(arena, origin->seed),
    };
    errand->warming.shape = pd_message_copy(arena, &warming->shape->base);
    errand->warming.runtime = pd_arena_strdup(arena, warming->runtime);
    return errand;
}

int warm_in_background(struct builder *builder, const struct scope *scope,
                       const struct warming *warming, char holder[PD_ID_SIZE], pd_error *err)
{
    const char *key = pd_arena_format(scope->arena, "memory %s %s %s", warming->origin.seed,
                                      shape_key(warming->shape, scope->arena), warming->runtime);
    if (!holder) {
        int failed = leases_failed_lately(scope, key, err);
        /* What nobody waits for does not queue ahead of what somebody might. */
        if (failed != 0 || !crew_has_idle(builder->crew, LANE_MEMORIES))
            return failed < 0 ? -1 : 0;
    }
    struct job *job;
    if (crew_check_room(builder->crew, LANE_MEMORIES, scope->tenant_id, err) < 0 ||
        job_claim(builder, scope->tenant_id, key, &job, holder, err) < 0)
        return -1;
    if (job) {
        job_limit(job, warming->origin.ready_timeout_ms + SPARE_TIME_MS);
        crew_submit(builder->crew, LANE_MEMORIES, scope->tenant_id, run_errand, NULL,
                    errand_new(job, warming));
    }
    return 0;
}
