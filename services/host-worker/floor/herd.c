#include "services/host-worker/floor/herd.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/loop/pool.h"

typedef struct member {
    herd *owner;
    bare_vm *vm;
    int64_t start_us, end_us;
    pd_error failure;
} member;

struct herd {
    const char *const *command;
    pd_loop *loop;
    pd_pool *starters; /* it lasts, since a VMM ends with the thread that spawned it */
    size_t count;
    size_t starting;
    member members[];
};

int run_in_bare(bare_vm *vm, const char *const *argv, command_result *result, pd_error *err)
{
    if (session_run(vm->guest, argv, result, err) < 0)
        return -1;
    if (result->exit_code != 0)
        return pd_fail(err, PD_INTERNAL, "%s ended with status %d: %s", argv[0], result->exit_code,
                       result->output);
    return 0;
}

static void start_member(void *user)
{
    member *self = user;
    const char *const *command = self->owner->command;
    self->start_us = pd_monotonic_us();
    if (bare_start(self->vm, &self->failure) == 0 && command)
        run_in_bare(self->vm, command, &(command_result){0}, &self->failure);
    self->end_us = pd_monotonic_us();
}

static void count_start(void *user)
{
    ((member *)user)->owner->starting--;
}

static int conclude(const herd *self, int64_t *elapsed_us, pd_error *err)
{
    int64_t first_us = INT64_MAX, last_us = 0;
    for (const member *each = self->members; each < self->members + self->count; each++) {
        if (each->failure.code != PD_OK)
            return pd_fail_with(err, &each->failure);
        if (bare_lift_limits(each->vm, err) < 0)
            return -1;
        first_us = PD_MIN(first_us, each->start_us);
        last_us = PD_MAX(last_us, each->end_us);
    }
    *elapsed_us = last_us - first_us;
    return 0;
}

herd *herd_start(const bare_job *job, const herd_plan *plan, int64_t *elapsed_us, pd_error *err)
{
    pd_auto(herd) herd *self = pd_alloc(sizeof *self + plan->count * sizeof(member));
    self->command = plan->command;
    self->loop = pd_loop_new();
    self->starters = pd_pool_new(self->loop, (unsigned)plan->at_once);
    for (; self->count < plan->count; self->count++) {
        self->members[self->count] = (member){self, bare_new(job, err)};
        if (!self->members[self->count].vm)
            return NULL;
    }
    for (; self->starting < self->count; self->starting++)
        pd_pool_submit(self->starters, start_member, count_start, &self->members[self->starting]);
    while (self->starting)
        pd_loop_turn(self->loop);
    return conclude(self, elapsed_us, err) < 0 ? NULL : pd_take(self);
}

void herd_free(herd *self)
{
    for (size_t i = 0; i < self->count; i++)
        bare_free(self->members[i].vm);
    pd_pool_free(self->starters);
    pd_loop_free(self->loop);
    free(self);
}

bare_vm *herd_member(const herd *self, size_t index)
{
    return index < self->count ? self->members[index].vm : NULL;
}
