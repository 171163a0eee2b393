#include "services/tool-gateway/gateway.h"

#include "common/base/log.h"

#define SHORT_CALL_MS 15000

bool gateway_goes_on(void *user)
{
    return !((struct gateway *)user)->stopping;
}

int gateway_ask(struct gateway *gateway, struct peer peer, const pd_method *method,
                int64_t timeout_ms, const void *request, pd_arena *arena, void *response,
                pd_error *err)
{
    const pd_rpc_options options = {timeout_ms ? timeout_ms : SHORT_CALL_MS,
                                    .still_wanted = timeout_ms ? gateway_goes_on : NULL,
                                    .user = gateway};
    if (pd_rpc_call(peer.channel, method, &options, request, arena, response, err) == 0)
        return 0;
    if (*err->reason || (err->code != PD_UNAVAILABLE && err->code != PD_DEADLINE_EXCEEDED))
        return -1;
    pd_log_warn("%s: %s", method->name, err->message);
    return pd_fail(err, PD_UNAVAILABLE, "the %s is not available", peer.name);
}
