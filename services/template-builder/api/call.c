#include "services/template-builder/api/call.h"

#include <stdlib.h>

#include "common/base/reason.h"
#include "services/template-builder/policy/digest.h"
#include "services/template-builder/tables/calls.h"

int call_begin(const pd_rpc_context *context, struct call *call, pd_error *err)
{
    call->builder = ((const struct api *)context->user)->builder;
    if (pd_caller_of(context, &call->caller, err) < 0)
        return -1;
    call->scope = (struct scope){call->builder->db, call->caller.tenant_id, context->arena};
    return 0;
}

struct change {
    struct call_record record;
    ProtobufCMessage *response;
    scope_work *work;
    void *user;
    bool is_repeat;
};

static int change_once(const struct scope *scope, void *user, pd_error *err)
{
    struct change *change = user;
    int found = calls_find(scope, change->record, change->response, err);
    change->is_repeat = found > 0;
    if (found != 0)
        return found < 0 ? -1 : 0;
    if (change->work(scope, change->user, err) < 0)
        return -1;
    return calls_save(scope, change->record, change->response, err);
}

int call_change(const struct call *call, const void *request, void *response, scope_work *work,
                void *user, pd_error *err)
{
    struct change change = {{pd_idempotency_key(request, err)}, response, work, user};
    if (!change.record.key)
        return -1;
    pd_autofree char *text = pd_idempotency_text(&call->caller, request);
    change.record.request_digest = DIGEST_OF(call->scope.arena, text);
    return scope_change(&call->scope, change_once, &change, err) < 0 ? -1 : !change.is_repeat;
}

int streams_add(pd_map *counts, const char *tenant_id, size_t limit, const char *what,
                pd_error *err)
{
    size_t *count = pd_map_get(counts, tenant_id);
    if (!count) {
        count = pd_new(size_t);
        pd_map_put(counts, tenant_id, count);
    }
    if (*count == limit)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED,
                              "a tenant may have %zu %s at once; try again shortly", limit, what);
    ++*count;
    return 0;
}

void streams_remove(pd_map *counts, const char *tenant_id)
{
    size_t *count = pd_map_get(counts, tenant_id);
    if (--*count == 0)
        free(pd_map_remove(counts, tenant_id));
}
