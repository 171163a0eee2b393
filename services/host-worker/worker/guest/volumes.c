#include "services/host-worker/worker/guest/volumes.h"

#include "common/base/log.h"
#include "common/stream/blocking.h"
#include "paddock/internal/v1/guest.methods.h"

#define MOUNT_TIMEOUT_MS 120000
/* Long enough for the store to restart. */
#define HOLD_TIMEOUT_MS 30000

/* What a thread has the loop do. */
struct job {
    guest *target;
    const volume_plan *plan;
    bool last;
    pd_error trouble;
    uint64_t traffic;
};

static void on_loop(pd_callback *work, struct job *job)
{
    pd_loop_call(guest_group_of(job->target)->loop, work, job);
}

static int await(pd_stream *(*open)(void *user), struct job *job, int64_t timeout_ms, pd_error *err)
{
    guest_group *group = guest_group_of(job->target);
    pd_auto(pd_blocking) pd_blocking *call = pd_blocking_open(
        &(pd_blocking_options){group->loop, timeout_ms, &group->interrupted}, open, job);
    pd_autoarena pd_arena arena = {0};
    void *none;
    return pd_blocking_receive(call, pd_method_relay_volumes.response, &arena, &none, err);
}

/* A guest loses its relay only by failing. */
static pd_stream *failed_call(const guest *target)
{
    return pd_stream_failed(guest_group_of(target)->loop, guest_failure(target));
}

volume_plan volumes_of_request(const Paddock__Internal__V1__StartSandboxRequest *request)
{
    return (volume_plan){{request->sandbox_id, request->generation},
                         request->volume_mounts,
                         request->n_volume_mounts};
}

static void set_relay(void *user)
{
    const struct job *job = user;
    guest_relay_volumes(job->target, job->plan);
}

static pd_stream *begin_mounting(void *user)
{
    const struct job *job = user;
    set_relay(user);
    volume_relay *relay = guest_volumes(job->target);
    return relay ? volume_relay_await_mounts(relay) : failed_call(job->target);
}

int volumes_mount(guest *target, const volume_plan *plan, pd_error *err)
{
    pd_error cause;
    if (await(begin_mounting, &(struct job){target, plan}, MOUNT_TIMEOUT_MS, &cause) < 0) {
        if (cause.code == PD_FAILED_PRECONDITION || guest_group_of(target)->interrupted)
            return pd_fail_with(err, &cause);
        guest_explain(target, &cause);
        return pd_fail(err, PD_INTERNAL, "the guest failed to mount its volumes: %s",
                       cause.message);
    }
    if (plan->mount_count == 0)
        on_loop(set_relay, &(struct job){target});
    return 0;
}

int volumes_adopt(guest *target, const volume_plan *plan, pd_error *err)
{
    if (volume_plan_check(plan, err) < 0)
        return -1;
    on_loop(set_relay, &(struct job){target, plan});
    return 0;
}

static pd_stream *begin_holding(void *user)
{
    const struct job *job = user;
    volume_relay *relay = guest_volumes(job->target);
    return relay ? volume_relay_hold(relay, job->last) : failed_call(job->target);
}

static void read_state(void *user)
{
    struct job *job = user;
    const volume_relay *relay = guest_volumes(job->target);
    if (relay && volume_relay_trouble(relay))
        job->trouble = *volume_relay_trouble(relay);
    job->traffic = relay ? volume_relay_traffic(relay) : 0;
}

/* A guest cannot keep itself from being saved by not draining: its memory then has the writes, and
 * a resume sends them again. */
int volumes_hold(guest *target, bool last, bool with_memory, pd_error *err)
{
    struct job job = {target, .last = last};
    pd_error cause;
    if (await(begin_holding, &job, HOLD_TIMEOUT_MS, &cause) == 0)
        return 0;
    on_loop(read_state, &job);
    if (with_memory && job.trouble.code == PD_OK && !guest_group_of(target)->interrupted) {
        pd_log_warn("VM %s is saved before its volumes have drained: %s", vm_id(guest_vm(target)),
                    cause.message);
        return 0;
    }
    volumes_proceed(target);
    return pd_fail(err, PD_UNAVAILABLE, "cannot store what it has written to its volumes: %s",
                   job.trouble.code == PD_OK ? cause.message : job.trouble.message);
}

static void proceed(void *user)
{
    volume_relay *relay = guest_volumes(((struct job *)user)->target);
    if (relay)
        volume_relay_proceed(relay);
}

void volumes_proceed(guest *target)
{
    on_loop(proceed, &(struct job){target});
}

uint64_t volumes_traffic(guest *target)
{
    struct job job = {target};
    on_loop(read_state, &job);
    return job.traffic;
}
