#include "common/call/caller.h"

#include <string.h>

#include "common/base/random.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "common/message/message.h"

int pd_caller_of(const pd_rpc_context *context, pd_caller *caller, pd_error *err)
{
    const char *tenant_id = pd_rpc_header(context, PD_HEADER_TENANT);
    const char *key_id = pd_rpc_header(context, PD_HEADER_KEY_ID);
    const char *role_number = pd_rpc_header(context, PD_HEADER_ROLE);
    const char *owner = pd_rpc_header(context, PD_HEADER_OWNER);
    uint64_t role;
    if (!tenant_id || !pd_text_is_name(tenant_id, PD_ID_SIZE) || !key_id || !role_number ||
        pd_parse_unsigned(role_number, INT32_MAX, &role, NULL) < 0)
        return pd_fail(err, PD_UNAUTHENTICATED, "the gateway did not say who calls");
    if (!pd_role_includes((int)role, context->method->role))
        return pd_fail(err, PD_PERMISSION_DENIED, "this API key's role does not allow %s",
                       context->method->name);
    const pd_chain *chain =
        pd_chain_unpack(pd_rpc_header(context, PD_HEADER_CHAIN), context->arena, err);
    if (!chain || pd_agent_check_method(chain, context->method, err) < 0)
        return -1;
    *caller = (pd_caller){tenant_id, key_id, (Paddock__V1__Role)role, owner ? owner : "", chain};
    return 0;
}

const char *pd_idempotency_key(const ProtobufCMessage *request, pd_error *err)
{
    const char *key = pd_message_string(request, "idempotency_key");
    if (key && strlen(key) > PD_MAX_IDEMPOTENCY_KEY_BYTES) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "idempotency_key may have at most %d bytes",
                     PD_MAX_IDEMPOTENCY_KEY_BYTES);
        return NULL;
    }
    return key ? key : "";
}

char *pd_idempotency_text(const pd_caller *caller, const ProtobufCMessage *request)
{
    /* Not the request's bytes, because a retry may put a map's entries in another order. */
    pd_auto(json_t) json_t *value = pd_json_from_message(request, 0);
    pd_autofree char *json = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);
    pd_assert(json);
    /* With these three in it, no key can fetch a result that it could not have had. */
    const char *agent = pd_chain_agent(caller->chain);
    return pd_format("%s %d %s%s%s%s", request->descriptor->name, caller->role, json,
                     caller->owner ? caller->owner : "", agent ? " " : "", agent ? agent : "");
}

int pd_idempotency_fail_reused(pd_error *err)
{
    return pd_fail_reason(err, PD_INVALID_ARGUMENT, PD_REASON_IDEMPOTENCY_KEY_REUSED,
                          "this idempotency key was used for another request; use a new key for "
                          "each request, and the same one only for its retries");
}
