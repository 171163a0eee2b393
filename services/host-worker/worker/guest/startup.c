#include "services/host-worker/worker/guest/startup.h"

#include "paddock/v1/processes.methods.h"

static pd_stream *open_process(void *target)
{
    return guest_stream(target, &pd_method_start_process);
}

int startup_run(guest *target, const template_record *source, int64_t timeout_ms, pd_arena *arena,
                pd_startup_failure *failure, pd_error *err)
{
    guest_group *group = guest_group_of(target);
    const pd_startup startup = {
        .start = {source->start_argv, source->n_start_argv},
        .ready = {source->ready_argv, source->n_ready_argv},
        .account = source->start_user,
        .workdir = source->start_workdir,
        .timeout_ms = timeout_ms,
        .options = {group->loop, timeout_ms, &group->interrupted},
        .open = open_process,
        .user = target,
    };
    return pd_startup_run(&startup, arena, failure, err);
}
