#include "services/host-worker/worker/guest/agent.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/internal/v1/guest.methods.h"
#include "services/host-worker/worker/guest/volumes.h"

/* Ample for an emulated guest on a busy host. */
#define BOOT_TIMEOUT_MS 300000
#define CALL_TIMEOUT_MS 120000
#define CLOCK_TIMEOUT_MS 5000

int agent_await_boot(guest *booting, pd_error *err)
{
    return agent_await_boot_for(booting, BOOT_TIMEOUT_MS, err);
}

int agent_await_boot_for(guest *booting, int64_t timeout_ms, pd_error *err)
{
    Paddock__Internal__V1__PingRequest request = PADDOCK__INTERNAL__V1__PING_REQUEST__INIT;
    return guest_call(booting, &pd_method_ping, &request.base, timeout_ms, err);
}

int agent_warm(guest *target, const template_record *source, bool thorough, pd_error *err)
{
    Paddock__Internal__V1__WarmRequest request = PADDOCK__INTERNAL__V1__WARM_REQUEST__INIT;
    request.user = source->user;
    request.thorough = thorough;
    return guest_call(target, &pd_method_warm, &request.base, CALL_TIMEOUT_MS, err);
}

void agent_install_trust(guest *target, const trust_kit *kit)
{
    pd_error err;
    if (kit && guest_call(target, &pd_method_install_trust, &kit->base, CALL_TIMEOUT_MS, &err) < 0)
        pd_log_warn("VM %s may not trust the interception CA: %s", vm_id(guest_vm(target)),
                    err.message);
}

int agent_activate(guest *target, const template_record *source, const trust_kit *kit,
                   const Paddock__Internal__V1__StartSandboxRequest *request, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    uint8_t entropy[64];
    pd_random_bytes(entropy, sizeof entropy);
    Paddock__Internal__V1__ActivateRequest activate = PADDOCK__INTERNAL__V1__ACTIVATE_REQUEST__INIT;
    activate.entropy = (ProtobufCBinaryData){sizeof entropy, entropy};
    activate.hostname = request->sandbox_id;
    activate.user = source->user;
    activate.workdir = source->workdir;
    pd_message_put_all(&activate.base, "template_env", PD_STRING_MAP(source, env), &arena);
    pd_message_put_all(&activate.base, "env", PD_STRING_MAP(request, env), &arena);
    activate.time = pd_timestamp_new(&arena, pd_wall_us());
    activate.reset_connections = *request->snapshot_id != '\0';
    Paddock__Internal__V1__ActivateResponse *response;
    int result = guest_ask(target, &pd_method_activate, &activate.base, CALL_TIMEOUT_MS, &arena,
                           &response, err);
    explicit_bzero(entropy, sizeof entropy);
    /* Before anything else, which might wait for a mount of the snapshot's. */
    const volume_plan plan = volumes_of_request(request);
    if (result < 0 ||
        ((plan.mount_count > 0 || response->has_volumes) && volumes_mount(target, &plan, err) < 0))
        return -1;
    if (kit && strcmp(response->authority_id, kit->authority_id) != 0)
        agent_install_trust(target, kit);
    return 0;
}

void agent_set_clock(guest *target)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__SetClockRequest request = PADDOCK__INTERNAL__V1__SET_CLOCK_REQUEST__INIT;
    request.time = pd_timestamp_new(&arena, pd_wall_us());
    guest_call(target, &pd_method_set_clock, &request.base, CLOCK_TIMEOUT_MS, NULL);
}

int agent_flush(guest *target, int64_t timeout_ms, pd_error *err)
{
    Paddock__Internal__V1__FlushRequest request = PADDOCK__INTERNAL__V1__FLUSH_REQUEST__INIT;
    return guest_call(target, &pd_method_flush, &request.base, timeout_ms, err);
}
