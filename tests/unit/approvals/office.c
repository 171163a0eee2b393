#include "tests/unit/approvals/office.h"

#include "common/json/json.h"
#include "common/stream/unary.h"
#include "common/token/egress_grant.h"
#include "paddock/internal/v1/broker.methods.h"
#include "paddock/internal/v1/egress.methods.h"
#include "services/governor/approvals/upkeep.h"
#include "services/governor/schema.h"
#include "tests/unit/token_keys.h"

peers *around;
struct desk desk = {.holder_timeout_ms = 30000, .max_age_ms = DAY_US / 1000, .max_entries = 2};
pd_error status;
char tenant[PD_ID_SIZE];
pd_caller user;
atomic_bool broker_fails;
atomic_bool loopback_is_granted;

static token_keys keys;
static pd_rpc_channel *broker;

static void answered(void *result, const void *response, const pd_error *err)
{
    status = err ? *err : (pd_error){PD_OK, .message = "fine"};
    *(void **)result = response ? pd_message_copy(&around->arena, response) : NULL;
}

void *call(const char *peer, const pd_method *method, const void *request)
{
    const pd_header headers[] = {{PD_HEADER_TENANT, user.tenant_id},
                                 {PD_HEADER_KEY_ID, user.key_id},
                                 {PD_HEADER_ROLE, TEXT("%d", user.role)},
                                 {PD_HEADER_OWNER, user.owner},
                                 {PD_HEADER_CHAIN, pd_chain_pack(user.chain, &around->arena)},
                                 {0}};
    pd_auto(pd_rpc_channel) pd_rpc_channel *channel = peers_connect(around, peer);
    pd_stream *stream = pd_rpc_open(channel, method, &(pd_rpc_options){60000, .headers = headers});
    void *result;
    pd_unary_start(stream, request, method->response, 0, answered, &result);
    for (status = (pd_error){0}; !status.message[0];)
        peers_turn(around);
    return result;
}

held_piece *piece_of(uint32_t index, size_t size, bool last)
{
    held_piece *piece =
        pd_message_new(&around->arena, &paddock__internal__v1__held_piece__descriptor);
    uint8_t *data = memset(pd_arena_alloc(&around->arena, size + 32), 'a' + (int)index, size + 32);
    piece->index = index;
    piece->data = (ProtobufCBinaryData){size, data};
    piece->body_sha256 = (ProtobufCBinaryData){last ? 32 : 0, data};
    return piece;
}

open_request *opening(const char *sandbox_id)
{
    pd_arena *arena = &around->arena;
    const pd_egress_grant grant = {
        {tenant, sandbox_id, 1, "one", pd_wall_ms() + 3600000},
        (const char *[]){NULL},
        "ada",
        pd_chain_begin("ada", (pd_chain_link){PD_LINK_KIND(KEY), "maker"}, arena)};
    pd_autofree char *signed_grant = pd_egress_grant_sign(keys.signing, &grant, pd_wall_ms(), NULL);
    open_request *open = NEW(open_hold);
    open->grant = pd_arena_strdup(arena, signed_grant);
    open->hold = pd_message_new(arena, &paddock__internal__v1__hold__descriptor);
    pd_random_id(open->hold->approval_id = pd_arena_alloc(arena, PD_ID_SIZE));
    open->hold->token = pd_bytes_of(pd_arena_strdup(arena, "sixteen bytes ok"));
    open->subject_case = PADDOCK__INTERNAL__V1__OPEN_HOLD_REQUEST__SUBJECT_REQUEST;
    open->request = pd_message_new(arena, &paddock__v1__held_request__descriptor);
    open->request->url = "https://a.test/push?private";
    open->piece = piece_of(0, 3, true);
    return open;
}

open_request *opened(open_request *open)
{
    if (!call(HOST, &pd_method_open_hold, open))
        fail_msg("%s", status.message);
    return open;
}

const char *set_webhook(char *name, char *url, bool rotate, char *idempotency_key)
{
    Paddock__V1__SetApprovalWebhookRequest *request = NEW(set_approval_webhook);
    *request =
        (Paddock__V1__SetApprovalWebhookRequest){request->base, name, url, rotate, idempotency_key};
    const Paddock__V1__SetApprovalWebhookResponse *response =
        AS_USER(set_approval_webhook, request);
    return response ? response->signing_secret : NULL;
}

static int give_reach(const void *handlers, pd_rpc_context *context,
                      const ProtobufCMessage *request, ProtobufCMessage *answer, pd_error *err)
{
    (void)handlers, (void)request;
    Paddock__Internal__V1__GetTenantReachResponse *response = (void *)answer;
    const char *grant =
        loopback_is_granted ? "{\"openRanges\": [{\"cidr\": \"127.0.0.1\"}]}" : "{}";
    return pd_json_decode(&paddock__v1__network_grant__descriptor, grant, strlen(grant),
                          PD_JSON_REFUSE_UNKNOWN, context->arena, &response->grant, err);
}

static int give_key(const void *handlers, pd_rpc_context *context, const ProtobufCMessage *request,
                    ProtobufCMessage *answer, pd_error *err)
{
    (void)handlers;
    if (broker_fails)
        return pd_fail(err, PD_FAILED_PRECONDITION, "/etc/master.key is missing");
    ((Paddock__Internal__V1__GetApprovalKeyResponse *)answer)->key = pd_bytes_of(
        pd_arena_format(context->arena, "%32s", pd_message_string(request, "tenant_id")));
    return 0;
}

int new_tenant(void **state)
{
    (void)state;
    pd_random_id(tenant);
    user = (pd_caller){
        tenant, "key", PD_ROLE(ADMIN), "eve",
        pd_chain_begin("eve", (pd_chain_link){PD_LINK_KIND(KEY), "key"}, &around->arena)};
    return 0;
}

int erase_tenant(void **state)
{
    (void)state;
    return upkeep_erase_tenant(&desk, tenant, NULL);
}

int office_setup(void **state)
{
    if (postgres_setup(state) < 0 || peers_setup((void **)&around) < 0)
        return -1;
    keys = token_keys_make(around->folder);
    desk.grant_key = keys.verifying;
    desk.db = postgres_pool(2, 60000, 60000);
    pd_rpc_server_add_unary(around->server, &pd_method_get_tenant_reach, give_reach, NULL, NULL);
    pd_rpc_server_add_unary(around->server, &pd_method_get_approval_key, give_key, NULL, NULL);
    desk_serve_holders(&desk, around->server);
    desk_serve_approvers(&desk, around->server);
    peers_listen(around);
    desk.keys = tenant_keys_new(broker = peers_connect(around, "governor"));
    return pd_db_migrate(desk.db, &governor_schema, NULL);
}

int office_teardown(void **state)
{
    tenant_keys_free(desk.keys);
    pd_rpc_channel_free(broker);
    int result = peers_teardown((void **)&around);
    token_keys_done(&keys);
    pd_db_free(desk.db);
    return result + postgres_teardown(state);
}
