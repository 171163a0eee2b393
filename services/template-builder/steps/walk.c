#include "services/template-builder/steps/walk.h"

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "services/template-builder/steps/accounts.h"
#include "services/template-builder/steps/copy.h"
#include "services/template-builder/steps/files.h"
#include "services/template-builder/steps/run.h"

struct walk {
    const struct recipe *recipe;
    struct bench bench;
    struct scope *scopes[RECIPE_MAX_STAGES]; /* of the stages that have begun */
    const struct step *step;                 /* the one at hand */
};

static void walk_done(struct walk *walk)
{
    bench_done(&walk->bench);
}

static void mark_sources(const struct recipe *recipe, const struct step *step, bool *needed)
{
    for (size_t i = 0; i <= step->mount_count; i++) {
        const struct stage *source =
            (i < step->mount_count ? &step->mounts[i] : step)->source.stage;
        if (source)
            needed[source - recipe->stages] = true;
    }
}

static void mark_needed(const struct recipe *recipe, bool needed[RECIPE_MAX_STAGES])
{
    needed[recipe->stage_count - 1] = true;
    for (size_t i = recipe->stage_count; i-- > 0;) {
        const struct stage *stage = &recipe->stages[i];
        for (size_t j = 0; needed[i] && j < stage->step_count; j++)
            mark_sources(recipe, &stage->steps[j], needed);
    }
}

/* NULL unless the step's source is a stage. */
static const struct scope *scope_of_source(const struct walk *walk, const struct step *step)
{
    const struct stage *stage = step->source.stage;
    return stage ? walk->scopes[stage - walk->recipe->stages] : NULL;
}

static int find_source(const struct walk *walk, const struct step *step, struct disk *disk,
                       pd_error *err)
{
    const struct walk_host *host = walk->bench.host;
    const struct source *source = &step->source;
    const struct scope *scope = scope_of_source(walk, step);
    if (!scope)
        return host->find_base(host->user, source->image, source->template, walk->bench.arena, disk,
                               err);
    *disk = scope->disk;
    return 0;
}

static int make_workdir(struct guest *guest, void *user, pd_error *err)
{
    const struct scope *scope = user;
    return guest_make_directory(guest, scope->disk.config->workdir, scope_user(scope), err);
}

static int make_user(struct guest *guest, void *user, pd_error *err)
{
    return accounts_ensure_user(guest, scope_user(user), err);
}

static int take_run(struct walk *walk, struct scope *scope, pd_error *err)
{
    const struct step *step = walk->step;
    const char **source_ids = pd_arena_array(scope->arena, step->mount_count, sizeof *source_ids);
    for (size_t i = 0; i < step->mount_count; i++) {
        struct disk source = {0};
        if (step->mounts[i].from && find_source(walk, &step->mounts[i], &source, err) < 0)
            return -1;
        source_ids[i] = source.id;
    }
    return step_run(&walk->bench, scope, source_ids, err);
}

static int take_step(struct walk *walk, struct scope *scope, pd_error *err)
{
    struct bench *bench = &walk->bench;
    const struct step *step = walk->step;
    struct disk source = {0};
    if (scope_apply(scope, err) < 0 || (step->from && find_source(walk, step, &source, err) < 0))
        return -1;
    if (step->kind == STEP_RUN)
        return take_run(walk, scope, err);
    if (step->kind == STEP_COPY)
        return step_copy(bench, scope, source.id, err);
    bool makes_workdir = step->kind == STEP_WORKDIR && *scope->disk.config->workdir;
    if (!makes_workdir && !step->creates) {
        bench->host->report(bench->host->user, step, STEP_APPLIED);
        return 0;
    }
    struct key key;
    key_begin(&key, scope->disk.id, step->creates ? "user" : "workdir");
    key_add(&key, scope_user(scope));
    key_add(&key, step->creates ? NULL : scope->disk.config->workdir);
    return bench_change_disk(bench, scope, &key, step->creates ? make_user : make_workdir, scope,
                             err);
}

static int build_stage(struct walk *walk, size_t index, pd_error *err)
{
    const struct walk_host *host = walk->bench.host;
    const struct stage *stage = &walk->recipe->stages[index];
    struct disk base = {0};
    walk->step = &stage->steps[0];
    host->report(host->user, walk->step, STEP_APPLIED);
    if (find_source(walk, walk->step, &base, err) < 0)
        return -1;
    walk->scopes[index] =
        scope_new(walk->recipe, &base, scope_of_source(walk, walk->step), walk->bench.arena);
    for (size_t i = 1; i < stage->step_count; i++) {
        walk->step = walk->scopes[index]->step = &stage->steps[i];
        if (host->interrupted && *host->interrupted)
            return pd_fail(err, PD_UNAVAILABLE, "the build was interrupted");
        if (take_step(walk, walk->scopes[index], err) < 0)
            return -1;
    }
    return 0;
}

/* `scope` is that of the stage at hand, or NULL if its FROM failed. */
static Paddock__V1__BuildFailure *describe_failure(struct walk *walk, const struct scope *scope,
                                                   pd_error *cause)
{
    const struct step *step = walk->step;
    pd_arena *arena = walk->bench.arena;
    const char *line = step->line ? pd_arena_format(arena, " (line %u)", step->line) : "";
    if (step->number == 0)
        pd_error_prefix(cause, "%s%s", step->text, line);
    else
        pd_error_prefix(cause, "step %u%s, '%s', failed", step->number, line, step->text);
    if (step->kind != STEP_FROM &&
        (!*cause->reason || pd_error_is(cause, PD_REASON_FILE_NOT_FOUND)))
        pd_text_copy(cause->reason, sizeof cause->reason, PD_REASON_STEP_FAILED);
    Paddock__V1__BuildFailure *failure =
        pd_message_new(arena, &paddock__v1__build_failure__descriptor);
    failure->message = pd_arena_strdup(arena, cause->message);
    failure->reason = pd_arena_strdup(arena, cause->reason);
    failure->phase = step_phase(step);
    failure->step = step->number;
    failure->command = (char *)step->text;
    failure->output = bench_tail(&walk->bench);
    if (step->kind == STEP_RUN)
        failure->user = (char *)step_summary(scope_runner(scope), arena);
    return failure;
}

int recipe_walk(const struct recipe *recipe, const struct walk_host *host, pd_arena *arena,
                struct disk *result, Paddock__V1__BuildFailure **failure, pd_error *err)
{
    pd_cleanup(walk_done) struct walk walk = {recipe, {host, arena}};
    bool needed[RECIPE_MAX_STAGES] = {false};
    mark_needed(recipe, needed);
    for (size_t i = 0; i < recipe->stage_count; i++) {
        pd_error cause;
        if (needed[i] && build_stage(&walk, i, &cause) < 0) {
            *failure = describe_failure(&walk, walk.scopes[i], &cause);
            return pd_fail_with(err, &cause);
        }
    }
    struct scope *last = walk.scopes[recipe->stage_count - 1];
    pd_assert(last);
    scope_finish(last);
    *result = last->disk;
    return 0;
}
