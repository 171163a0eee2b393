#include <pthread.h>

#include "common/base/clock.h"
#include "common/base/request_id.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "grpc/health/v1/health.methods.h"
#include "paddock/internal/v1/worker.methods.h"
#include "tests/unit/rpc/peers.h"
#include "tests/unit/scratch.h"

typedef Paddock__Internal__V1__StopSandboxRequest stop_request;

/* Fails with all that it was told, unless the sandbox is "fine" or "slow". */
static int stop(const void *handlers, pd_rpc_context *context, const ProtobufCMessage *request,
                ProtobufCMessage *response, pd_error *err)
{
    (void)handlers;
    (void)response;
    const char *id = ((const stop_request *)request)->sandbox_id;
    while (pd_text_equal(id, "slow") && pd_monotonic_ms() < context->deadline_ms + 200)
        pd_sleep_ms(10);
    if (pd_text_equal(id, "fine") || pd_text_equal(id, "slow"))
        return 0;
    return pd_fail_reason(err, PD_NOT_FOUND, "GONE", "%s|%s|%s", id, context->peer.service,
                          pd_rpc_header(context, PD_HEADER_TENANT));
}

static peers *serve(void **state)
{
    peers *self = *state;
    pd_rpc_server_add_unary(self->server, &pd_method_stop_sandbox, stop, NULL, NULL);
    peers_listen(self);
    return self;
}

struct call {
    peers *peers;
    pd_rpc_channel *channel;
    const pd_method *method;
    const ProtobufCMessage *request;
    pd_rpc_options options;
    void *response;
    pd_error status;
    pd_request_id request_id;
};

static void *block(void *user)
{
    struct call *call = user;
    PD_REQUEST_SCOPE(&call->request_id);
    pd_rpc_call(call->channel, call->method, &call->options, call->request, &call->peers->arena,
                &call->response, &call->status);
    pd_loop_stop(call->peers->loop);
    return NULL;
}

static pd_error perform(struct call *call)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, block, call), 0);
    pd_loop_run(call->peers->loop);
    pthread_join(thread, NULL);
    return call->status;
}

static pd_error call_stop(peers *self, pd_rpc_channel *channel, char *id, int64_t timeout_ms)
{
    stop_request request = PADDOCK__INTERNAL__V1__STOP_SANDBOX_REQUEST__INIT;
    request.sandbox_id = id;
    const pd_header headers[] = {{PD_HEADER_TENANT, "a\r\nb"}, {0}};
    return perform(&(struct call){self,
                                  channel,
                                  &pd_method_stop_sandbox,
                                  &request.base,
                                  {.timeout_ms = timeout_ms, .headers = headers}});
}

static void a_call_carries_its_caller_headers_and_error(void **state)
{
    peers *self = serve(state);
    pd_auto(pd_rpc_channel) pd_rpc_channel *channel = peers_connect(self, "scheduler");
    assert_int_equal(call_stop(self, channel, "fine", 0).code, PD_OK);
    pd_error status = call_stop(self, channel, "é 100%\n", 0);
    assert_int_equal(status.code, PD_NOT_FOUND);
    assert_string_equal(status.reason, "GONE");
    assert_string_equal(status.message, "é 100%\n|scheduler|a??b");
}

static int tell_request_id(const void *handlers, pd_rpc_context *context,
                           const ProtobufCMessage *request, ProtobufCMessage *response,
                           pd_error *err)
{
    (void)handlers;
    (void)context;
    (void)request;
    (void)response;
    return pd_fail(err, PD_NOT_FOUND, "<%s>", pd_request_id_current()->text);
}

static void a_request_id_reaches_the_handler_and_does_not_stay(void **state)
{
    peers *self = *state;
    const pd_method *method = &pd_method_get_inventory;
    pd_rpc_server_add_unary(self->server, method, tell_request_id, NULL, NULL);
    peers_listen(self);
    pd_auto(pd_rpc_channel) pd_rpc_channel *channel = peers_connect(self, "scheduler");
    struct call call = {self, channel, method, pd_message_new(&self->arena, method->request)};
    call.request_id = pd_request_id_parse("a-1");
    assert_string_equal(perform(&call).message, "<a-1>");
    call.request_id = (pd_request_id){""};
    assert_string_equal(perform(&call).message, "<>");
    call.request_id = (pd_request_id){"not one"};
    assert_string_equal(perform(&call).message, "<>");
}

static void bad_requests_do_not_reach_the_handler(void **state)
{
    peers *self = serve(state);
    pd_auto(pd_rpc_channel) pd_rpc_channel *channel = peers_connect(self, "scheduler");
    assert_int_equal(call_stop(self, channel, "\xff", 0).code, PD_INVALID_ARGUMENT);
    char *huge = memset(pd_arena_alloc(&self->arena, PD_MAX_MESSAGE + 1), 'a', PD_MAX_MESSAGE);
    assert_int_equal(call_stop(self, channel, huge, 0).code, PD_RESOURCE_EXHAUSTED);

    const pd_method *missing = &pd_method_get_inventory;
    struct call call = {self, channel, missing, pd_message_new(&self->arena, missing->request)};
    assert_int_equal(perform(&call).code, PD_UNIMPLEMENTED);
}

static void a_deadline_ends_the_call(void **state)
{
    peers *self = serve(state);
    pd_auto(pd_rpc_channel) pd_rpc_channel *channel = peers_connect(self, "scheduler");
    assert_int_equal(call_stop(self, channel, "slow", 100).code, PD_DEADLINE_EXCEEDED);
}

static void only_the_named_callers_get_in(void **state)
{
    peers *self = serve(state);
    pd_auto(pd_rpc_channel) pd_rpc_channel *gateway = peers_connect(self, "api-gateway");
    pd_error status = call_stop(self, gateway, "fine", 0);
    assert_int_equal(status.code, PD_PERMISSION_DENIED);
    assert_string_equal(status.message, "the api-gateway may not call StopSandbox");

    pd_autocredential pd_credential stranger = {0};
    assert_int_equal(pd_pki_new_authority("test", (pd_validity){0, INT32_MAX}, &stranger, NULL), 0);
    const char *name = "scheduler." PD_IDENTITY_DOMAIN;
    pd_tls_files genuine = peers_certify(self, &self->authority, name);
    const struct {
        pd_tls_files tls;
        const char *server_name;
        pd_code code;
    } cases[] = {
        {genuine, SERVER_NAME, PD_OK},
        {genuine, "two.host-worker." PD_IDENTITY_DOMAIN, PD_UNAVAILABLE},
        {{.ca_file = genuine.ca_file}, SERVER_NAME, PD_UNAVAILABLE},
        {peers_certify(self, &stranger, name), SERVER_NAME, PD_UNAVAILABLE},
        {peers_certify(self, &self->authority, "scheduler.test"), SERVER_NAME, PD_UNAUTHENTICATED},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_auto(pd_rpc_channel) pd_rpc_channel *channel =
            pd_rpc_connect(self->rpc, self->address, &cases[i].tls, cases[i].server_name, NULL);
        assert_int_equal(call_stop(self, channel, "fine", 0).code, cases[i].code);
    }
}

/* The serving status, or the negated error code. */
static int health_of(peers *self, char *service)
{
    pd_auto(pd_rpc_channel) pd_rpc_channel *channel = peers_connect(self, "anything");
    Grpc__Health__V1__HealthCheckRequest request = GRPC__HEALTH__V1__HEALTH_CHECK_REQUEST__INIT;
    request.service = service;
    struct call call = {self, channel, &pd_method_check, &request.base};
    if (perform(&call).code != PD_OK)
        return -(int)call.status.code;
    return (int)((Grpc__Health__V1__HealthCheckResponse *)call.response)->status;
}

static bool never(void *unused)
{
    (void)unused;
    return false;
}

static void health_is_served_to_any_service(void **state)
{
    peers *self = serve(state);
    assert_int_equal(health_of(self, ""), 1);
    assert_int_equal(health_of(self, "paddock.internal.v1.WorkerService"), 1);
    assert_int_equal(health_of(self, "paddock.internal"), -PD_NOT_FOUND);
    pd_rpc_set_health(self->rpc, never, NULL);
    assert_int_equal(health_of(self, ""), 2);
}

static void failures_to_listen_and_to_connect_name_their_cause(void **state)
{
    peers *self = serve(state);
    pd_tls_files tls = peers_certify(self, &self->authority, SERVER_NAME);
    pd_auto(pd_rpc_server) pd_rpc_server *second = pd_rpc_server_new(self->rpc, 1);
    pd_error err;
    assert_int_equal(pd_rpc_server_start(second, self->address, &tls, &err), -1);
    assert_contains(err.message, "Address already in use");
    tls.key_file = tls.cert_file;
    assert_int_equal(pd_rpc_server_start(second, "127.0.0.1:0", &tls, &err), -1);
    assert_contains(err.message, "holds no PRIVATE KEY");
    pd_autoarena pd_arena arena = {0};
    tls.ca_file = scratch_write(self->folder, "wide", "\xff\xfe", &arena);
    assert_int_equal(pd_rpc_server_start(second, "127.0.0.1:0", &tls, &err), -1);
    assert_contains(err.message, "wide is UTF-16");

    pd_rpc_server_free(pd_take(self->server));
    pd_auto(pd_rpc_channel) pd_rpc_channel *channel = peers_connect(self, "scheduler");
    err = call_stop(self, channel, "fine", 0);
    assert_contains(err.message, "cannot reach " SERVER_NAME " at 127.0.0.1:");
    assert_contains(err.message, "Connection refused");
    assert_null(pd_rpc_connect_url(self->rpc, "localhost:80", NULL, &err));
    assert_contains(err.message, "http://HOST:PORT");
}

static void a_list_of_replicas_serves_while_one_is_up(void **state)
{
    peers *self = serve(state);
    self->address = pd_arena_format(&self->arena, "127.0.0.1:1, %s", self->address);
    pd_auto(pd_rpc_channel) pd_rpc_channel *channel = peers_connect(self, "scheduler");
    for (int i = 0; i < 4; i++)
        assert_int_equal(call_stop(self, channel, "fine", 0).code, PD_OK);

    self->address = "127.0.0.1:1,127.0.0.1:2";
    pd_auto(pd_rpc_channel) pd_rpc_channel *dead = peers_connect(self, "scheduler");
    assert_contains(call_stop(self, dead, "fine", 0).message, "cannot reach");
}

static void a_list_of_replicas_takes_only_ip_addresses_of_one_kind(void **state)
{
    peers *self = *state;
    static const char *const lists[] = {"a.test:1,127.0.0.1:1", "127.0.0.1:1,[::1]:1",
                                        "127.0.0.1,127.0.0.2", "[:1,[]:1", ","};
    pd_tls_files tls = peers_certify(self, &self->authority, SERVER_NAME);
    for (size_t i = 0; i < PD_COUNT(lists); i++) {
        pd_error err;
        assert_null(pd_rpc_connect(self->rpc, lists[i], &tls, SERVER_NAME, &err));
        assert_contains(err.message, "no list of replicas");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_with_peers(a_call_carries_its_caller_headers_and_error),
        cmocka_unit_test_with_peers(a_request_id_reaches_the_handler_and_does_not_stay),
        cmocka_unit_test_with_peers(bad_requests_do_not_reach_the_handler),
        cmocka_unit_test_with_peers(a_deadline_ends_the_call),
        cmocka_unit_test_with_peers(only_the_named_callers_get_in),
        cmocka_unit_test_with_peers(health_is_served_to_any_service),
        cmocka_unit_test_with_peers(failures_to_listen_and_to_connect_name_their_cause),
        cmocka_unit_test_with_peers(a_list_of_replicas_serves_while_one_is_up),
        cmocka_unit_test_with_peers(a_list_of_replicas_takes_only_ip_addresses_of_one_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
