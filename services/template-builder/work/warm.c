#include "services/template-builder/work/warm.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/template/startup.h"
#include "paddock/v1/processes.methods.h"
#include "services/template-builder/work/crew.h"
#include "services/template-builder/work/sandbox.h"

/* For the queue, the boot and the snapshot, besides the ready command's own time. */
#define SPARE_TIME_MS 1800000

struct errand {
    struct job *job;
    struct warming warming;
};

struct starting {
    struct guest *guest;
    build_log *log;
};

static pd_stream *open_process(void *user)
{
    struct guest *guest = ((struct starting *)user)->guest;
    return guest->open(guest, &pd_method_start_process);
}

static void log_note(void *user, const char *text)
{
    build_log_note(((struct starting *)user)->log, "%s", text);
}

static void log_output(void *user, const void *data, size_t length)
{
    build_log_output(((struct starting *)user)->log, data, length);
}

static int start(struct guest *guest, struct warming *warming, pd_arena *arena, pd_error *err)
{
    const Paddock__V1__TemplateConfig *config = warming->origin.config;
    const pd_startup startup = {
        .start = {config->start_argv, config->n_start_argv},
        .ready = {config->ready_argv, config->n_ready_argv},
        .account = config->start_user,
        .workdir = config->start_workdir,
        .timeout_ms = warming->origin.ready_timeout_ms,
        .options = guest->options,
        .open = open_process,
        .note = log_note,
        .output = log_output,
        .user = &(struct starting){guest, warming->log},
    };
    pd_startup_failure failure;
    if (pd_startup_run(&startup, arena, &failure, err) == 0)
        return 0;
    warming->failure->command = failure.command;
    warming->failure->output = failure.output;
    return -1;
}

int warm_up(struct job *job, struct warming *warming, pd_error *err)
{
    const struct origin *origin = &warming->origin;
    warming->failure = pd_message_new(&job->arena, &paddock__v1__build_failure__descriptor);
    /* The host would run them itself, and tell nobody how that went. */
    Paddock__Internal__V1__TemplateRecord *defaults = origin_defaults(origin, &job->arena);
    defaults->n_start_argv = defaults->n_ready_argv = 0;
    const struct sandbox_spec spec = {
        .snapshot_id = origin->snapshot_id,
        .shape = warming->shape,
        .defaults = defaults,
        .policy = origin->policy,
        .runtime = warming->runtime,
        .log = warming->log,
    };
    build_log_note(warming->log, "Booting with %u vCPU%s and %u MiB of memory", spec.shape->vcpus,
                   spec.shape->vcpus == 1 ? "" : "s", spec.shape->memory_mib);
    pd_auto(sandbox) sandbox *guest = sandbox_open(job, &spec, err);
    if (!guest || start(guest, warming, &job->arena, err) < 0)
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
    pd_startup_quote(failure->output, err);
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
