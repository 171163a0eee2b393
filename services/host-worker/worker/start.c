#include "services/host-worker/worker/start.h"

#include "common/base/log.h"
#include "common/base/reason.h"
#include "common/channel/frame.h"
#include "services/host-worker/runtime/capture.h"
#include "services/host-worker/worker/guest/startup.h"
#include "services/host-worker/worker/shape.h"

typedef Paddock__Internal__V1__StartSandboxRequest start_request;

/* Takes `target`, where NULL stands for a failure. */
static guest *activate(worker *host, guest *target, const template_record *defaults,
                       const start_request *request, pd_error *err)
{
    if (!target)
        return NULL;
    guest_open_egress(target, host->rt);
    if (agent_activate(target, defaults, authority_kit(host->trust), request, err) < 0)
        guest_destroy(pd_take(target));
    return target;
}

/* What a guest that boots here, or was booted here, runs on. */
static Paddock__Internal__V1__Platform *own_platform(const worker *host, pd_arena *arena)
{
    Paddock__Internal__V1__Platform *platform = runtime_platform(host->rt, arena);
    platform->agent_protocol = PD_CHANNEL_VERSION;
    return platform;
}

static base *acquire_base(worker *host, const disk_template *source,
                          const template_record *defaults, const vm_shape *shape, pd_error *err)
{
    if (base_kind_for(defaults) == BASE_STARTED)
        return preparer_acquire(host->preparer, source, shape, err);
    return bases_acquire(host->bases, source, shape, BASE_BOOTED, err);
}

static int start_from_template(worker *host, const start_request *request, bool *pooled,
                               pd_error *err)
{
    autotemplate disk_template source;
    sandbox *claimed = NULL;
    if (template_open(host->settings.templates_dir, request->template_, &source, err) < 0 ||
        sandboxes_claim(host->table, request, source.min_disk_mib, &claimed, pooled, err) < 0)
        return -1;
    if (!claimed)
        return 0;

    started_guest started = {.defaults = request->defaults ? request->defaults : source.record,
                             .platform = own_platform(host, &source.arena)};
    vm_shape shape = shape_from_message(request->shape);
    pd_auto(base) base *origin = acquire_base(host, &source, started.defaults, &shape, err);
    if (origin) {
        started.base_id = base_id(origin);
        if (!request->skip_pool)
            started.guest = activate(host, warm_pool_take(host->pool, origin, source.name, &shape),
                                     started.defaults, request, err);
        *pooled = started.pooled = started.guest != NULL;
        if (!started.guest) {
            warm_pool_yield(host->pool);
            passage *turn = turnstile_enter(host->restores, request->tenant_id);
            started.guest =
                activate(host, base_restore(origin, err), started.defaults, request, err);
            passage_end(turn);
        }
    }
    return sandboxes_finish_start(claimed, &started, err);
}

static int check_loadable(const worker *host, const snapshot_description *saved,
                          const vm_shape *shape, pd_error *err)
{
    vm_shape saved_shape = shape_from_message(saved->shape);
    if (!shape_equal(shape, &saved_shape))
        return pd_fail(err, PD_INVALID_ARGUMENT, "only a boot from the disk can change a shape");
    if (saved->platform->agent_protocol > PD_CHANNEL_VERSION)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_MEMORY_NOT_LOADABLE,
                              "the snapshot's agent speaks version %u, and this host up to %d",
                              saved->platform->agent_protocol, PD_CHANNEL_VERSION);
    return runtime_check_platform(host->rt, saved->platform, err);
}

/* Without the platform that its memory was `saved` on, it boots. */
static guest *revive(worker *host, const char *snapshot_id,
                     const Paddock__Internal__V1__Platform *saved, const vm_shape *shape,
                     pd_error *err)
{
    char id[PD_ID_SIZE];
    pd_random_id(id);
    if (saved)
        return guest_open(&host->guests,
                          vm_restore_from(host->rt, id, snapshot_id, shape, saved, err),
                          GUEST_RUNNING, err);
    pd_auto(guest) guest *booted = guest_open(
        &host->guests, vm_boot_snapshot(host->rt, id, snapshot_id, shape, err), GUEST_BOOTING, err);
    return booted && agent_await_boot(booted, err) == 0 ? pd_take(booted) : NULL;
}

/* Once it is a sandbox, so that they have its network. Its user must get at its disk whatever has
 * become of them, and finds their output in its log. */
static void rerun_commands(worker *host, const start_request *request,
                           const template_record *defaults)
{
    pd_error err;
    pd_auto(sandbox) sandbox *booted =
        sandboxes_borrow(host->table, request->sandbox_id, request->generation, NULL);
    if (booted && startup_run_again(sandbox_guest(booted), defaults, &err) < 0)
        pd_log_info("sandbox %s has booted, but is not ready: %s", request->sandbox_id,
                    *err.reason ? err.reason : pd_code_name(err.code));
}

static int start_from_snapshot(worker *host, const start_request *request, pd_error *err)
{
    pd_auto(cached) cached *origin =
        cache_acquire(host->copies, request->snapshot_id, !request->disk_only, err);
    if (!origin)
        return -1;
    const snapshot_description *saved = cached_description(origin);
    bool boots = request->disk_only || !store_part_size(saved, PART_MEMORY);
    vm_shape shape = shape_from_message(request->shape);
    uint32_t min_disk_mib = (uint32_t)((store_part_size(saved, PART_DISK) + PD_MIB - 1) / PD_MIB);
    sandbox *claimed = NULL;
    bool pooled;
    if ((!boots && check_loadable(host, saved, &shape, err) < 0) ||
        sandboxes_claim(host->table, request, min_disk_mib, &claimed, &pooled, err) < 0)
        return -1;
    if (!claimed)
        return 0;
    warm_pool_yield(host->pool);

    pd_autoarena pd_arena arena = {0};
    const template_record *defaults = request->defaults ? request->defaults : saved->template_;
    passage *turn = turnstile_enter(host->restores, request->tenant_id);
    started_guest started = {
        .guest = activate(
            host, revive(host, request->snapshot_id, boots ? NULL : saved->platform, &shape, err),
            defaults, request, err),
        .origin = pd_take(origin),
        .defaults = defaults,
        .platform = boots ? own_platform(host, &arena) : saved->platform,
    };
    passage_end(turn);
    /* The origin, which may hold them, is about to be the sandbox's. */
    const template_record *to_run =
        boots && template_has_commands(defaults) ? pd_message_copy(&arena, &defaults->base) : NULL;
    if (sandboxes_finish_start(claimed, &started, err) < 0)
        return -1;
    if (to_run)
        rerun_commands(host, request, to_run);
    return 0;
}

int start_sandbox(worker *host, const start_request *request, bool *pooled, pd_error *err)
{
    *pooled = false;
    return *request->snapshot_id ? start_from_snapshot(host, request, err)
                                 : start_from_template(host, request, pooled, err);
}
