#include "services/host-worker/worker/guest/startup.h"

#include "common/template/startup.h"
#include "paddock/v1/processes.methods.h"

#define DEFAULT_READY_TIMEOUT_SECONDS 1200

struct site {
    guest *guest;
    const disk_template *stock;
};

static pd_stream *open_process(void *user)
{
    return guest_stream(((struct site *)user)->guest, &pd_method_start_process);
}

static bool is_current(void *user)
{
    return template_is_current(((struct site *)user)->stock);
}

static pd_startup plan(struct site *site, const template_record *record, int64_t timeout_ms)
{
    guest_group *group = guest_group_of(site->guest);
    return (pd_startup){
        .start = {record->start_argv, record->n_start_argv},
        .ready = {record->ready_argv, record->n_ready_argv},
        .account = record->start_user,
        .workdir = record->start_workdir,
        .timeout_ms = timeout_ms,
        .options = {group->loop, timeout_ms, &group->interrupted},
        .open = open_process,
        .is_wanted = site->stock ? is_current : NULL,
        .user = site,
    };
}

int startup_run_stock(guest *target, const disk_template *source, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    int64_t seconds = source->record->ready_timeout_seconds;
    const pd_startup startup = plan(&(struct site){target, source}, source->record,
                                    (seconds ? seconds : DEFAULT_READY_TIMEOUT_SECONDS) * 1000);
    pd_startup_failure failure;
    if (pd_startup_run(&startup, &arena, &failure, err) < 0)
        return pd_startup_quote(failure.output, err);
    return 0;
}

int startup_run_again(guest *target, const template_record *defaults, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const pd_startup startup = plan(&(struct site){target}, defaults, STARTUP_WAIT_MS);
    pd_startup_failure failure;
    return pd_startup_run(&startup, &arena, &failure, err);
}
