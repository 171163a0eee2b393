#include "services/scheduler/policy/drain.h"

#include "common/base/text.h"
#include "services/scheduler/policy/placement.h"

struct deliberation {
    struct drain_survey *survey;
    struct drain_plan plan;
    size_t moving;
    pd_arena *arena;
};

bool move_is_under_way(const struct sandbox *sandbox)
{
    return sandbox->operation && *sandbox->operation->moved_from;
}

bool move_passes_quota(const struct sandbox *sandbox)
{
    const operation_record *operation = sandbox->operation;
    return operation && operation->kind == OPERATION_MOVE && operation_holds_vm(operation);
}

static bool is_leaving(const struct sandbox *sandbox, const struct host *host)
{
    return move_is_under_way(sandbox) && pd_text_equal(sandbox->operation->moved_from, host->id);
}

static bool is_held_by(const struct sandbox *sandbox, const struct host *host)
{
    return sandbox->has_vm && pd_text_equal(sandbox->host_id, host->id);
}

/* Only a forecast, so that no sandbox is stopped in vain. The move's own placement decides. */
static int take_room(struct drain_survey *survey, const struct sandbox *sandbox, pd_error *err)
{
    struct demand demand = {.shape = sandbox->shape,
                            .runtime = sandbox->runtime,
                            .requirements = sandbox->makeup->placement};
    struct host *target = placement_choose(survey->fleet, &demand, survey->now, err);
    if (!target)
        return -1;
    placement_count(target, &demand);
    return 0;
}

static void note_obstacle(struct deliberation *self, const struct sandbox *sandbox,
                          const char *cause)
{
    if (!*self->plan.obstacle)
        self->plan.obstacle =
            pd_arena_format(self->arena, "sandbox %s cannot move: %s", sandbox->id, cause);
}

static void consider(struct deliberation *self, const struct sandbox *sandbox)
{
    struct drain_survey *survey = self->survey;
    bool overdue = sandbox->expire_time && sandbox->expire_time <= survey->now;
    bool rests = survey->now < sandbox->retry_time;
    pd_error refusal;
    /* Its timeout is about to take an overdue one away, unless that pause has just failed. */
    if (sandbox->operation || sandbox->state != SANDBOX_RUNNING || (overdue && !rests))
        return;
    if (!host_is_ready(survey->host, survey->now))
        note_obstacle(self, sandbox, "its host sends no heartbeats");
    else if (sandbox->for_build)
        note_obstacle(self, sandbox, "it builds a template, and goes when that is done");
    else if (rests && sandbox->setbacks > 0)
        note_obstacle(self, sandbox,
                      *survey->last_failure ? survey->last_failure : "its last snapshot failed");
    else if (take_room(survey, sandbox, &refusal) < 0)
        note_obstacle(self, sandbox, refusal.message);
    else
        self->plan.next[self->plan.next_count++] = sandbox;
}

struct drain_plan drain_decide(struct drain_survey *survey, pd_arena *arena)
{
    struct deliberation self = {survey, {.obstacle = ""}, .arena = arena};
    const struct sandbox *end = survey->sandboxes + survey->count;
    for (const struct sandbox *each = survey->sandboxes; each < end; each++) {
        self.plan.remaining += is_leaving(each, survey->host) || is_held_by(each, survey->host);
        self.moving += is_leaving(each, survey->host);
        /* No host counts it yet. */
        if (each->operation && each->operation->kind == OPERATION_MOVE)
            take_room(survey, each, NULL);
    }
    for (const struct sandbox *each = survey->sandboxes; each < end; each++)
        if (survey->host->draining && self.moving + self.plan.next_count < MAX_MOVES &&
            is_held_by(each, survey->host))
            consider(&self, each);
    return self.plan;
}

void move_plan_last_save(operation_record *operation)
{
    operation_plan_save(operation, SNAPSHOT_PAUSE, false);
    operation->save->attempts = 0;
}

void move_plan_resume(struct sandbox *sandbox, pd_arena *arena)
{
    operation_record *operation = sandbox->operation;
    operation->kind = OPERATION_RESUME;
    operation->start->snapshot_id = pd_arena_strdup(arena, sandbox->pause_snapshot_id);
    operation->start->deadline = sandbox->expire_time;
    operation->start->timeout_ms = sandbox->expire_time ? sandbox->timeout_ms : NO_TIMEOUT;
}
