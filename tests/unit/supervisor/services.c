/* The scheduler, the broker and the governor. */
#include "common/base/text.h"
#include "common/message/message.h"
#include "paddock/internal/v1/broker.methods.h"
#include "paddock/internal/v1/egress.methods.h"
#include "paddock/internal/v1/holding.methods.h"
#include "tests/unit/supervisor/stage.h"

struct call {
    pd_list node;
    stage *stage;
    const pd_method *method;
    pd_stream *stream;
    ProtobufCMessage *response;
};

static Paddock__V1__EffectivePolicy *policy_of(const record *known, pd_arena *arena)
{
    Paddock__V1__EffectivePolicy *effective =
        pd_message_new(arena, &paddock__v1__effective_policy__descriptor);
    effective->policy = pd_message_new(arena, &paddock__v1__network_policy__descriptor);
    effective->policy->secrets = pd_arena_array(arena, 2, sizeof(char *));
    effective->policy->secrets[0] = pd_arena_format(arena, "v%d", known->version);
    effective->policy->secrets[1] =
        memset(pd_arena_alloc(arena, known->padding + 1), 'x', known->padding);
    effective->policy->n_secrets = 2;
    return effective;
}

static void *answer_about(stage *self, const Paddock__Internal__V1__SyncEgressRequest__Sandbox *ask)
{
    Paddock__Internal__V1__SyncEgressResponse__Sandbox *answer = pd_message_new(
        self->arena, &paddock__internal__v1__sync_egress_response__sandbox__descriptor);
    const record *known = pd_map_get(&self->records, ask->sandbox_id);
    answer->sandbox_id = ask->sandbox_id;
    answer->superseded = !known || known->generation != ask->generation;
    if (!known || answer->superseded)
        return answer;
    answer->tenant_id = (char *)known->tenant_id;
    answer->digest = pd_bytes_of(pd_arena_format(self->arena, "%d", known->version));
    if (ask->digest.len != answer->digest.len ||
        memcmp(ask->digest.data, answer->digest.data, ask->digest.len) != 0)
        answer->policy = policy_of(known, self->arena);
    if (answer->policy || ask->renew_grant) {
        answer->grant = pd_arena_format(self->arena, "%s-v%d", ask->sandbox_id, known->version);
        answer->grant_expire_unix_ms = pd_wall_ms() + 3600000;
    }
    return answer;
}

static void sync_egress(stage *self, const Paddock__Internal__V1__SyncEgressRequest *request,
                        Paddock__Internal__V1__SyncEgressResponse *response)
{
    static char *fleet[] = {"203.0.113.9", "no address"};
    size_t count = self->answers_per_sync ? self->answers_per_sync : SIZE_MAX;
    response->n_sandboxes = PD_MIN(request->n_sandboxes, count);
    response->sandboxes = pd_arena_array(self->arena, response->n_sandboxes, sizeof(void *));
    for (size_t i = 0; i < response->n_sandboxes; i++)
        response->sandboxes[i] = answer_about(self, request->sandboxes[i]);
    response->lease_milliseconds = self->lease_ms;
    response->fleet_addresses = fleet;
    response->n_fleet_addresses = PD_COUNT(fleet);
    self->sync_count++;
}

static void report_egress(stage *self, const Paddock__Internal__V1__ReportEgressRequest *request)
{
    self->report_count++;
    pd_map_put(&self->batch_ids, request->batch_id, self);
    for (size_t i = 0; !self->governor_fails && i < request->n_sandboxes; i++) {
        const Paddock__Internal__V1__ReportEgressRequest__Sandbox *report = request->sandboxes[i];
        self->entries =
            pd_resize(self->entries, self->entry_count + report->n_entries, sizeof(void *));
        for (size_t j = 0; j < report->n_entries; j++) {
            report->entries[j]->sandbox_id = report->grant;
            self->entries[self->entry_count++] = report->entries[j];
        }
    }
}

/* Each answer shows the grant that was used, in one of its fields. */
static void lend(stage *self, const ProtobufCMessage *request, ProtobufCMessage *response)
{
    char *grant = (char *)pd_message_string(request, "grant");
    self->broker_count++;
    if (response->descriptor == pd_method_issue_interception_certificate.response) {
        ((Paddock__Internal__V1__IssueInterceptionCertificateResponse *)response)->certificate =
            grant;
    } else if (response->descriptor == pd_method_lease_secrets.response) {
        Paddock__Internal__V1__LeaseSecretsResponse *leased = (void *)response;
        leased->secrets = pd_arena_array(self->arena, leased->n_secrets = 1, sizeof(void *));
        *leased->secrets =
            pd_message_new(self->arena, &paddock__internal__v1__leased_secret__descriptor);
        leased->secrets[0]->secret = pd_message_new(self->arena, &paddock__v1__secret__descriptor);
        leased->secrets[0]->secret->name = grant;
    }
}

static void respond(struct call *call)
{
    pd_list_remove(&call->node);
    pd_stream_send(call->stream, call->response);
    bool fails = call->method == &pd_method_report_egress && call->stage->governor_fails;
    pd_stream_close(call->stream, fails ? &(pd_error){PD_UNAVAILABLE, .message = "down"} : NULL);
}

void stage_release(stage *self)
{
    self->scheduler_holds = self->broker_holds = false;
    PD_LIST_EACH (node, &self->held)
        respond(PD_CONTAINER(node, struct call, node));
}

static void wake(void *user)
{
    struct call *call = user;
    stage *self = call->stage;
    void *request;
    if (call->response)
        return;
    if (pd_stream_receive(call->stream, call->method->request, self->arena, &request) !=
        PD_STREAM_MESSAGE) {
        if (pd_stream_status(call->stream))
            pd_stream_cancel(call->stream);
        return;
    }
    call->response = pd_message_new(self->arena, call->method->response);
    bool holds = false;
    if (call->method == &pd_method_sync_egress) {
        sync_egress(self, request, (void *)call->response);
        holds = self->scheduler_holds;
    } else if (call->method == &pd_method_report_egress) {
        report_egress(self, request);
    } else if (call->method == &pd_method_open_hold) {
        self->hold_grant = pd_message_string(request, "grant");
    } else {
        lend(self, request, call->response);
        holds = self->broker_holds;
    }
    pd_list_append(&self->held, &call->node);
    if (!holds)
        respond(call);
}

static void serve(pd_rpc_context *context, pd_stream *stream)
{
    stage *self = context->user;
    struct call *call = pd_arena_new(self->arena, struct call);
    *call = (struct call){.stage = self, .method = context->method, .stream = stream};
    pd_stream_watch(stream, wake, call);
}

void services_start(stage *self)
{
    const struct {
        const char *name;
        const char **address;
        const pd_method *methods[4];
    } services[] = {
        {"scheduler", &self->settings.scheduler_address, {&pd_method_sync_egress}},
        {"governor",
         &self->settings.governor_address,
         {&pd_method_report_egress, &pd_method_open_hold}},
        {"credential-broker",
         &self->settings.broker_address,
         {&pd_method_lease_secrets, &pd_method_take_secret_permit,
          &pd_method_issue_interception_certificate}},
    };
    pd_list_init(&self->held);
    for (size_t i = 0; i < PD_COUNT(services); i++) {
        pd_rpc_server *server = self->services[i] = pd_rpc_server_new(self->peers->rpc, 1);
        for (const pd_method *const *method = services[i].methods; *method; method++)
            pd_rpc_server_add_stream(server, *method, serve, self);
        pd_autofree char *name = pd_identity_name(services[i].name, NULL);
        pd_tls_files tls = peers_certify(self->peers, &self->peers->authority, name);
        pd_error err;
        assert_ok(pd_rpc_server_start(server, "127.0.0.1:0", &tls, &err), &err);
        *services[i].address =
            pd_arena_format(self->arena, "127.0.0.1:%d", pd_rpc_server_port(server));
    }
}

record *stage_record(stage *self, const char *sandbox_id, const char *tenant_id)
{
    record *known = pd_map_get(&self->records, sandbox_id);
    if (!known) {
        known = pd_arena_new(self->arena, record);
        *known = (record){tenant_id, .generation = 1, .version = 1};
        pd_map_put(&self->records, sandbox_id, known);
    }
    return known;
}
