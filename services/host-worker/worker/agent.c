#include "services/host-worker/worker/agent.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/message/time.h"
#include "paddock/internal/v1/guest.methods.h"

/* Ample for an emulated guest on a busy host. */
#define BOOT_TIMEOUT_MS 300000
#define CALL_TIMEOUT_MS 120000

static int warm(guest *target, const disk_template *source, bool thorough, pd_error *err)
{
    Paddock__Internal__V1__WarmRequest request = PADDOCK__INTERNAL__V1__WARM_REQUEST__INIT;
    request.user = source->record->user;
    request.thorough = thorough;
    return guest_call(target, &pd_method_warm, &request.base, CALL_TIMEOUT_MS, err);
}

int agent_prepare(guest *booting, const disk_template *source, pd_error *err)
{
    Paddock__Internal__V1__PingRequest ping = PADDOCK__INTERNAL__V1__PING_REQUEST__INIT;
    if (guest_call(booting, &pd_method_ping, &ping.base, BOOT_TIMEOUT_MS, err) < 0)
        return -1;
    return warm(booting, source, true, err);
}

int agent_warm(guest *restored, const disk_template *source, pd_error *err)
{
    return warm(restored, source, false, err);
}

int agent_activate(guest *restored, const disk_template *source,
                   const Paddock__Internal__V1__StartSandboxRequest *request, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    uint8_t entropy[64];
    pd_random_bytes(entropy, sizeof entropy);
    Paddock__Internal__V1__ActivateRequest activate = PADDOCK__INTERNAL__V1__ACTIVATE_REQUEST__INIT;
    activate.entropy = (ProtobufCBinaryData){sizeof entropy, entropy};
    activate.hostname = request->sandbox_id;
    activate.user = source->record->user;
    activate.workdir = source->record->workdir;
    pd_message_put_all(&activate.base, "template_env", PD_STRING_MAP(source->record, env), &arena);
    pd_message_put_all(&activate.base, "env", PD_STRING_MAP(request, env), &arena);
    activate.time = pd_timestamp_new(&arena, pd_wall_us());
    int result = guest_call(restored, &pd_method_activate, &activate.base, CALL_TIMEOUT_MS, err);
    explicit_bzero(entropy, sizeof entropy);
    return result;
}
