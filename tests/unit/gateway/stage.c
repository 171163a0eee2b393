#include "tests/unit/gateway/stage.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/pki/pki.h"
#include "common/token/api_key.h"
#include "paddock/internal/v1/directory.methods.h"
#include "services/api-gateway/dispatch/policy.h"
#include "services/api-gateway/router.h"
#include "tests/unit/scratch.h"

struct question {
    struct stage *stage;
    const pd_method *method;
    pd_stream *stream;
};

static char *backend_address(struct stage *stage)
{
    return pd_arena_format(&stage->arena, "127.0.0.1:%d", pd_rpc_server_port(stage->backend));
}

static pd_code resolve_key(struct stage *stage,
                           const Paddock__Internal__V1__ResolveKeyRequest *request, key_record *key)
{
    uint8_t hash[PD_API_KEY_HASH_SIZE];
    pd_api_key_hash(KEY, hash);
    stage->key_lookups++;
    key->tenant_id = "ours";
    key->key_id = "k";
    key->role = PADDOCK__V1__ROLE__ROLE_MEMBER;
    return memcmp(request->key_hash.data, hash, sizeof hash) == 0 ? PD_OK : PD_UNAUTHENTICATED;
}

static pd_code resolve_sandbox(struct stage *stage, const char *id, sandbox_record *sandbox)
{
    bool mine = pd_text_equal(id, "mine");
    stage->sandbox_lookups++;
    sandbox->tenant_id = mine ? "ours" : "others";
    sandbox->access_token = mine ? TOKEN : OTHER_TOKEN;
    sandbox->state = mine ? stage->state : PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING;
    sandbox->wakes = mine && stage->wakes;
    sandbox->route = pd_message_new(&stage->arena, &paddock__internal__v1__route__descriptor);
    sandbox->route->host_id = "h";
    sandbox->route->host_address = backend_address(stage);
    sandbox->route->grant = pd_arena_format(&stage->arena, "grant-for-%s", id);
    sandbox->route->lifetime = pd_duration_new(&stage->arena, 3600000);
    return mine || (pd_text_equal(id, "theirs") && !stage->theirs_is_deleted) ? PD_OK
                                                                              : PD_NOT_FOUND;
}

static void answer_question(void *user)
{
    const struct question *question = user;
    struct stage *stage = question->stage;
    void *request;
    pd_stream_event event =
        pd_stream_receive(question->stream, question->method->request, &stage->arena, &request);
    if (event == PD_STREAM_WAIT)
        return;
    void *response = pd_message_new(&stage->arena, question->method->response);
    pd_error status = {PD_CANCELLED};
    if (event == PD_STREAM_MESSAGE && question->method == &pd_method_resolve_key)
        status.code = resolve_key(stage, request, response);
    else if (event == PD_STREAM_MESSAGE)
        status.code = resolve_sandbox(stage, pd_message_string(request, "sandbox_id"), response);
    if (status.code == PD_OK)
        pd_stream_send(question->stream, response);
    pd_stream_close(question->stream, &status);
}

static void take_question(pd_rpc_context *context, pd_stream *stream)
{
    struct stage *stage = context->user;
    struct question *question = pd_arena_new(&stage->arena, struct question);
    *question = (struct question){stage, context->method, stream};
    pd_stream_watch(stream, answer_question, question);
}

static const char *keep_header(pd_rpc_context *context, const char *name)
{
    const char *value = pd_rpc_header(context, name);
    return pd_arena_strdup(&((struct stage *)context->user)->arena, value ? value : "");
}

static void take_call(pd_rpc_context *context, pd_stream *stream)
{
    struct stage *stage = context->user;
    assert_null(stage->relayed);
    stage->relayed = stream;
    stage->relayed_method = context->method;
    stage->relayed_tenant = keep_header(context, PD_HEADER_TENANT);
    stage->relayed_grant = keep_header(context, PD_HEADER_GRANT);
    stage->relayed_deadline_ms = context->deadline_ms;
}

/* One certificate plays every part: its first name is the caller's, and the others are dialled. */
static void make_certificate(struct stage *stage)
{
    static const char *const names[] = {
        "api-gateway." PD_IDENTITY_DOMAIN,       "scheduler." PD_IDENTITY_DOMAIN,
        "credential-broker." PD_IDENTITY_DOMAIN, "governor." PD_IDENTITY_DOMAIN,
        "template-builder." PD_IDENTITY_DOMAIN,  "snapshot-store." PD_IDENTITY_DOMAIN,
        "h.host-worker." PD_IDENTITY_DOMAIN,     NULL};
    pd_validity always = {0, INT32_MAX};
    pd_autocredential pd_credential authority = {0}, leaf = {0};
    pd_error err;
    assert_ok(pd_pki_new_authority("test", always, &authority, &err), &err);
    assert_ok(pd_pki_issue(&authority, names, always, &leaf, &err), &err);
    assert_int_equal(scratch_setup(&stage->directory), 0);
    stage->service.tls =
        (pd_tls_files){scratch_write(stage->directory, "ca", authority.certificate, &stage->arena),
                       scratch_write(stage->directory, "cert", leaf.certificate, &stage->arena),
                       scratch_write(stage->directory, "key", leaf.key, &stage->arena)};
}

static void start_backend(struct stage *stage)
{
    pd_error err;
    stage->backend = pd_rpc_server_new(stage->service.rpc, 1);
    pd_rpc_server_add_stream(stage->backend, &pd_method_resolve_key, take_question, stage);
    pd_rpc_server_add_stream(stage->backend, &pd_method_resolve_sandbox, take_question, stage);
    pd_rpc_server_add_stream(stage->backend, &pd_method_wake_sandbox, take_call, stage);
    for (const pd_service_table *const *table = pd_public_services; *table; table++)
        for (size_t i = 0; i < (*table)->count; i++)
            pd_rpc_server_add_stream(stage->backend, (*table)->methods[i], take_call, stage);
    assert_ok(pd_rpc_server_start(stage->backend, "127.0.0.1:0", &stage->service.tls, &err), &err);
}

static void start_gateway(struct stage *stage)
{
    enum { LONG_MS = 600000 };
    struct dispatcher_limits limits = {1000, STAGE_OPEN_CALLS, STAGE_FAILURES_PER_SECOND,
                                       STAGE_BUFFERED_MIB, .audit_backlog_mib = STAGE_BACKLOG_MIB};
    const char *address = backend_address(stage);
    stage->dispatcher = dispatcher_new(
        &stage->service, &(struct backend_addresses){address, address, address, address, address},
        &limits, NULL);
    pd_http_server_options options = {
        .address = "127.0.0.1:0",
        .max_connections = 8,
        .head_timeout_ms = LONG_MS,
        .idle_timeout_ms = LONG_MS,
        .send_timeout_ms = LONG_MS,
        .gather_timeout_ms = LONG_MS,
        .max_gathered = 16 * PD_MIB,
        .max_unsent = 16 * PD_MIB,
        .handler = router_handle,
        .user = stage->dispatcher,
    };
    stage->http = pd_http_server_new(stage->service.loop, &options, NULL);
    assert_true(stage->dispatcher && stage->http);
}

int stage_setup(void **state)
{
    struct stage *stage = *state = pd_new(struct stage);
    stage->state = PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING;
    stage->service.loop = pd_loop_new();
    stage->service.rpc = pd_rpc_new(stage->service.loop);
    stage->service.readiness = pd_readiness_new();
    pd_readiness_start(stage->service.readiness);
    make_certificate(stage);
    start_backend(stage);
    start_gateway(stage);
    const char *url =
        pd_arena_format(&stage->arena, "http://127.0.0.1:%d", pd_http_server_port(stage->http));
    stage->client = pd_rpc_connect_url(stage->service.rpc, url, NULL, NULL);
    return stage->client ? 0 : -1;
}

int stage_teardown(void **state)
{
    struct stage *stage = *state;
    pd_stream_cancel(pd_take(stage->relayed));
    dispatcher_stop(stage->dispatcher);
    pd_http_server_free(stage->http);
    dispatcher_free(stage->dispatcher);
    pd_rpc_channel_free(stage->client);
    pd_rpc_server_free(stage->backend);
    pd_rpc_free(stage->service.rpc);
    pd_readiness_free(stage->service.readiness);
    pd_loop_free(stage->service.loop);
    int result = scratch_teardown(&stage->directory);
    pd_arena_done(&stage->arena);
    free(stage);
    return result;
}

pd_stream *stage_call(struct stage *stage, const pd_method *method, const char *secret,
                      int64_t timeout_ms)
{
    const pd_header headers[] = {
        {"authorization", pd_arena_format(&stage->arena, "Bearer %s", secret)},
        {PD_HEADER_TENANT, "forged"},
        {PD_HEADER_GRANT, "forged"},
        {0},
    };
    return pd_rpc_open(stage->client, method,
                       &(pd_rpc_options){.timeout_ms = timeout_ms, .headers = headers});
}

void send_sandbox_id(pd_stream *stream, const pd_method *method, const char *sandbox_id)
{
    pd_autoarena pd_arena arena = {0};
    void *message = pd_message_new(&arena, method->request);
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(method->request, "sandbox_id");
    if (field)
        memcpy((char *)message + field->offset, &sandbox_id, sizeof sandbox_id);
    pd_stream_send(stream, message);
}

pd_stream *stage_ask(struct stage *stage, const pd_method *method, const char *secret,
                     const char *sandbox_id)
{
    pd_stream *call = stage_call(stage, method, secret, 0);
    send_sandbox_id(call, method, sandbox_id);
    if (!method->client_streams)
        pd_stream_end(call);
    return call;
}

int stage_dial(const pd_http_server *server)
{
    struct sockaddr_in address = {
        AF_INET, htons((uint16_t)pd_http_server_port(server)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

pd_stream *stage_accept(struct stage *stage)
{
    pd_autobuffer pd_buffer first = {0};
    stage_until(stage, stage->relayed);
    stage_until(stage, pd_stream_receive_bytes(stage->relayed, &first) != PD_STREAM_WAIT);
    return pd_take(stage->relayed);
}

pd_error stage_outcome(struct stage *stage, pd_stream *stream)
{
    stage_until(stage, pd_stream_status(stream));
    pd_error status = *pd_stream_status(stream);
    pd_stream_cancel(stream);
    return status;
}
