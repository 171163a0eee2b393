#include "services/template-builder/work/build.h"

#include <string.h>

#include "common/base/log.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/template-builder/policy/request.h"
#include "services/template-builder/tables/builds.h"
#include "services/template-builder/work/bench.h"
#include "services/template-builder/work/crew.h"
#include "services/template-builder/work/pull.h"
#include "services/template-builder/work/warm.h"

#define MAX_ATTEMPTS 3
#define RETRY_PAUSE_MS 2000
#define MAX_COMMAND_BYTES (4 * PD_KIB)
#define MAX_CONFIG_BYTES (512 * PD_KIB)

struct build {
    struct job *job;
    const char *id;
    Paddock__V1__Recipe *with_credentials; /* may be NULL */
    struct attempt attempt;
    build_log *log;
    Paddock__V1__Build summary;
    struct warming warming;
};

static int begin_attempt(const struct scope *scope, void *user, pd_error *err)
{
    struct build *build = user;
    if (leases_check(scope, build->job->id, err) < 0)
        return -1;
    build->attempt = (struct attempt){0};
    return builds_begin(scope, build->id, &build->attempt, err) < 0 ? -1 : 0;
}

static int record_end(const struct scope *scope, void *user, pd_error *err)
{
    const struct build *build = user;
    const struct warming *warming = &build->warming;
    bool made_template = !build->summary.failure && !build->attempt.is_pull;
    if (leases_check(scope, build->job->id, err) < 0 ||
        (warming->memory.snapshot_id && cache_put_memory(scope, &warming->memory, err) < 0))
        return -1;
    return builds_end(scope, build->id, &build->summary, made_template ? &warming->origin : NULL,
                      err);
}

static int pull_only(struct build *build, const Paddock__V1__Recipe *given, pd_error *err)
{
    struct conversion found;
    if (pull_image(build->job, given->image, build->log, &found, err) < 0)
        return -1;
    build->summary.origin = (char *)found.name.pinned;
    build->summary.stored_bytes = found.stored_bytes;
    return 0;
}

static bool skips_cache(const Paddock__V1__Recipe *given)
{
    bool skips = given->skip_cache;
    for (size_t i = 0; i < given->n_steps; i++)
        skips |= given->steps[i]->skip_cache;
    return skips;
}

static int make_memory(struct build *build, const Paddock__V1__Recipe *given, pd_error *err)
{
    struct job *job = build->job;
    struct warming *warming = &build->warming;
    warming->shape = build->summary.shape;
    warming->log = build->log;
    build_log_enter(build->log, BUILD_PHASE(START), 0);
    struct memory known = {warming->origin.seed, shape_key(warming->shape, &job->arena)};
    int found = skips_cache(given) ? 0 : cache_find_memory(&job->scope, &known, err);
    if (found > 0)
        build_log_note(build->log, "The snapshot is cached");
    if (found != 0)
        return found;
    if (warm_up(job, warming, err) < 0) {
        build->summary.failure = warming->failure;
        build->summary.failure->phase = BUILD_PHASE(START);
        return -1;
    }
    build->summary.stored_bytes += warming->stored_bytes;
    return 0;
}

static int make_template(struct build *build, const Paddock__V1__Recipe *given, pd_error *err)
{
    struct origin *origin = &build->warming.origin;
    const struct recipe *recipe = recipe_read(given, &build->job->arena, err);
    if (!recipe)
        return -1;
    build->summary.step_count = recipe->step_count;
    if (bench_make_disk(build->job, recipe, build->log, origin, &build->summary, err) < 0)
        return -1;
    if (protobuf_c_message_get_packed_size(&origin->config->base) > MAX_CONFIG_BYTES)
        return pd_fail_reason(err, PD_INVALID_ARGUMENT, PD_REASON_RECIPE_INVALID,
                              "the variables, labels and commands are over the limit of %zu KiB",
                              MAX_CONFIG_BYTES / PD_KIB);
    return make_memory(build, given, err);
}

static int make(struct build *build, pd_error *err)
{
    const struct attempt *attempt = &build->attempt;
    const Paddock__V1__Recipe *given =
        build->with_credentials ? build->with_credentials : attempt->recipe;
    build->summary.shape = given->shape;
    build_log_enter(build->log, BUILD_PHASE(BASE), 0);
    if (attempt->number > MAX_ATTEMPTS)
        return pd_fail_reason(err, PD_ABORTED, PD_REASON_BUILD_INTERRUPTED,
                              "the build was interrupted %d times; start it again", MAX_ATTEMPTS);
    if (attempt->number > 1)
        build_log_note(build->log, "Attempt %jd of %d", (intmax_t)attempt->number, MAX_ATTEMPTS);
    job_limit(build->job, recipe_timeout_ms(given) - attempt->elapsed_ms);
    return attempt->is_pull ? pull_only(build, given, err) : make_template(build, given, err);
}

/* Whether the fleet is to blame, and not the recipe. */
static bool is_passing(const pd_error *err)
{
    return err->code == PD_UNAVAILABLE || err->code == PD_CANCELLED ||
           pd_error_is(err, PD_REASON_SANDBOX_NOT_FOUND) ||
           pd_error_is(err, PD_REASON_SANDBOX_NOT_RUNNING);
}

static void describe_failure(struct build *build, pd_error *cause)
{
    pd_arena *arena = &build->job->arena;
    if (build->job->stop == JOB_TIMED_OUT)
        pd_error_set(cause, PD_DEADLINE_EXCEEDED, PD_REASON_BUILD_TIMED_OUT,
                     "the build did not end within its timeout of %g s",
                     (double)recipe_timeout_ms(build->attempt.recipe) / 1000);
    else if (pd_error_is(cause, PD_REASON_IMAGE_LOGIN_REFUSED) && build->attempt.had_credentials &&
             !build->with_credentials)
        pd_error_set(cause, PD_ABORTED, PD_REASON_BUILD_INTERRUPTED,
                     "the build was interrupted, and a registry's credentials are never stored; "
                     "start it again");
    else if (is_passing(cause) && !pd_error_is(cause, PD_REASON_REGISTRY_UNAVAILABLE))
        pd_text_copy(cause->reason, sizeof cause->reason, PD_REASON_BUILD_INTERRUPTED);
    Paddock__V1__BuildFailure *failure = build->summary.failure;
    if (!failure) {
        failure = pd_message_new(arena, &paddock__v1__build_failure__descriptor);
        failure->phase = BUILD_PHASE(BASE);
    }
    failure->message = pd_arena_strdup(arena, cause->message);
    failure->reason = pd_arena_strdup(arena, cause->reason);
    failure->command =
        pd_arena_copy(arena, failure->command, strnlen(failure->command, MAX_COMMAND_BYTES));
    pd_utf8_repair(failure->command);
    build->summary.failure = failure;
}

enum outcome { ENDED, AGAIN, LET_GO };

static enum outcome judge(struct build *build, pd_error *cause)
{
    enum job_stop stop = build->job->stop;
    if (stop == JOB_LOST || stop == JOB_SHUT_DOWN) {
        build_log_note(build->log, "The builder is stopping; another will take over");
        return LET_GO;
    }
    if (stop == JOB_GOES_ON && is_passing(cause) && build->attempt.number < MAX_ATTEMPTS) {
        build_log_note(build->log, "Interrupted: %s", cause->message);
        return AGAIN;
    }
    describe_failure(build, cause);
    build_log_fail(build->log, cause->message);
    return ENDED;
}

/* 1 if another attempt should follow. */
static int run_attempt(struct build *build, pd_error *err)
{
    struct job *job = build->job;
    if (scope_change(&job->scope, begin_attempt, build, err) < 0)
        return -1;
    if (build->attempt.number == 0)
        return 0;
    pd_auto(build_log) build_log *log = build->log = build_log_open(job, build->id, err);
    if (!log)
        return -1;
    paddock__v1__build__init(&build->summary);
    build->warming = (struct warming){0};
    pd_error cause;
    enum outcome outcome = make(build, &cause) < 0 ? judge(build, &cause) : ENDED;
    if (outcome == ENDED && !build->summary.failure)
        build_log_note(log, "Done");
    if (build_log_flush(log, err) < 0)
        return -1;
    if (outcome == ENDED)
        return scope_change(&job->scope, record_end, build, err);
    if (job->stop == JOB_SHUT_DOWN)
        return builds_excuse_attempt(&job->scope, build->id, err);
    return outcome == AGAIN;
}

static void run_build(void *user)
{
    struct build *build = user;
    struct job *job = build->job;
    pd_error err;
    int result = 1;
    for (int64_t pause_ms = 0; result > 0 && job_pause(job, pause_ms, NULL) == 0;
         pause_ms = RETRY_PAUSE_MS)
        result = run_attempt(build, &err);
    if (result < 0 && err.code != PD_ABORTED)
        pd_log_warn("build %s is left for another attempt: %s", build->id, err.message);
    job_drop(job);
}

void build_submit(struct job *job, const char *build_id, const Paddock__V1__Recipe *recipe)
{
    struct build *build = pd_arena_new(&job->arena, struct build);
    build->job = job;
    build->id = pd_arena_strdup(&job->arena, build_id);
    build->with_credentials = recipe ? pd_message_copy(&job->arena, &recipe->base) : NULL;
    crew_submit(job->builder->crew, LANE_BUILDS, job->scope.tenant_id, run_build, NULL, build);
}

int build_dispatch(void *user, pd_error *err)
{
    struct builder *builder = user;
    while (!builder->stopping && crew_has_idle(builder->crew, LANE_BUILDS)) {
        pd_autoarena pd_arena arena = {0};
        const char *tenant_id;
        const char *id;
        int found =
            builds_next(&(struct scope){builder->db, .arena = &arena}, &tenant_id, &id, err);
        if (found <= 0)
            return found;
        struct job *job;
        if (job_claim(builder, tenant_id, pd_arena_format(&arena, BUILD_JOB_PREFIX "%s", id), &job,
                      NULL, err) < 0)
            return -1;
        if (job)
            build_submit(job, id, NULL);
    }
    return 0;
}
