#include "services/host-worker/worker/relay.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/stream/pump.h"
#include "paddock/internal/v1/trees.methods.h"
#include "paddock/v1/options.pb-c.h"
#include "paddock/v1/processes.methods.h"

/* A gateway shows one grant many times, and checking its signature costs more than the call. */
#define MAX_VERIFIED_GRANTS 4096

struct relay {
    sandboxes *table;
    const pd_token_key *grant_key;
    const char *host_id;
    pd_map verified; /* pd_grant, by its text */
    pd_arena verified_arena;
};

struct relayed_call {
    relay *relay;
    const pd_method *method;
    pd_grant grant;
    bool secured;
    pd_arena arena;
};

static void forget_grants(relay *self)
{
    pd_map_done(&self->verified, NULL);
    pd_arena_done(&self->verified_arena);
}

static pd_grant copy_grant(const pd_grant *grant, pd_arena *arena)
{
    pd_grant copy = *grant;
    copy.tenant_id = pd_arena_strdup(arena, grant->tenant_id);
    copy.sandbox_id = pd_arena_strdup(arena, grant->sandbox_id);
    copy.host_id = pd_arena_strdup(arena, grant->host_id);
    return copy;
}

/* The result lasts until the next call. */
static const pd_grant *verify(relay *self, const char *text, pd_error *err)
{
    int64_t now_ms = pd_wall_ms();
    pd_grant *known = text ? pd_map_get(&self->verified, text) : NULL;
    if (known && now_ms < known->expire_ms)
        return known;

    pd_autoarena pd_arena arena = {0};
    pd_grant grant;
    if (pd_grant_verify(self->grant_key, text, now_ms, &grant, &arena, err) < 0)
        return NULL;
    if (!pd_text_equal(grant.host_id, self->host_id)) {
        pd_error_set(err, PD_PERMISSION_DENIED, "", "the grant is for another host");
        return NULL;
    }
    if (self->verified.count >= MAX_VERIFIED_GRANTS)
        forget_grants(self);
    known = pd_arena_new(&self->verified_arena, pd_grant);
    *known = copy_grant(&grant, &self->verified_arena);
    pd_map_put(&self->verified, text, known);
    return known;
}

static void secure(struct relayed_call *call)
{
    if (!call->secured)
        sandboxes_secure_call(call->relay->table, &call->grant);
    call->secured = true;
}

/* No malformed message leaves the host. */
static int check_response(void *user, pd_buffer *message, pd_error *err)
{
    struct relayed_call *call = user;
    /* Once a gateway knows the pid, it can attach again on any host. */
    if (call->method == &pd_method_start_process || call->method == &pd_method_attach_process)
        secure(call);
    pd_error cause;
    if (pd_message_check(call->method->response, message->data, message->length, &cause) < 0)
        return pd_fail(err, PD_INTERNAL, "the sandbox sent a malformed response: %s",
                       cause.message);
    return 0;
}

/* What gateways and clients take as the host's word on a sandbox or on their credentials. */
static bool speaks_for_host(const pd_error *status)
{
    return status->code == PD_UNAUTHENTICATED || pd_error_is(status, PD_REASON_SANDBOX_NOT_FOUND) ||
           pd_error_is(status, PD_REASON_SANDBOX_NOT_RUNNING) ||
           pd_error_is(status, PD_REASON_STALE_GENERATION) ||
           pd_error_is(status, PD_REASON_STALE_ROUTE) ||
           pd_error_is(status, PD_REASON_SANDBOX_MOVED);
}

/* A call that fails with its sandbox says so, and a guest cannot pretend that it has. */
static void finish_call(void *user, pd_error *status)
{
    struct relayed_call *call = user;
    pd_error cause;
    secure(call);
    bool runs = sandboxes_leave(call->relay->table, &call->grant, &cause) == 0;
    if (status->code != PD_OK && !runs)
        *status = pd_error_is(status, PD_REASON_SANDBOX_MOVED) ? guest_moved : cause;
    else if (speaks_for_host(status))
        pd_error_set(status, PD_INTERNAL, "", "the sandbox says: %s", status->message);
    pd_arena_done(&call->arena);
    free(call);
}

static void relay_call(pd_rpc_context *context, pd_stream *stream)
{
    relay *self = context->user;
    pd_error err;
    const pd_grant *grant = verify(self, pd_rpc_header(context, PD_HEADER_GRANT), &err);
    guest *target = grant ? sandboxes_enter(self->table, grant, &err) : NULL;
    if (!target) {
        pd_stream_close(stream, &err);
        return;
    }
    struct relayed_call *call = pd_new(struct relayed_call);
    call->relay = self;
    call->method = context->method;
    call->grant = copy_grant(grant, &call->arena);
    pd_pump(stream, guest_stream(target, context->method),
            &(pd_pump_hooks){.response = check_response, .finished = finish_call, .user = call});
}

relay *relay_new(sandboxes *table, const pd_token_key *grant_key, const char *host_id)
{
    relay *self = pd_new(relay);
    *self = (relay){table, grant_key, host_id};
    return self;
}

void relay_free(relay *self)
{
    forget_grants(self);
    free(self);
}

void relay_serve(relay *self, pd_rpc_server *server)
{
    for (const pd_service_table *const *service = pd_public_services; *service; service++)
        for (size_t i = 0; i < (*service)->count; i++)
            if ((*service)->methods[i]->backend == PADDOCK__V1__BACKEND__BACKEND_SANDBOX)
                pd_rpc_server_add_stream(server, (*service)->methods[i], relay_call, self);
    pd_rpc_server_add_stream(server, &pd_method_read_tree, relay_call, self);
    pd_rpc_server_add_stream(server, &pd_method_write_tree, relay_call, self);
}
