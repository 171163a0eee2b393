#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/call/rights.h"
#include "common/message/message.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/v1/processes.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "services/api-gateway/dispatch/call.h"

static bool goes_to_host(const struct call *call)
{
    return call->method->backend == PADDOCK__V1__BACKEND__BACKEND_SANDBOX;
}

static int check_request(struct call *call, const pd_buffer *message, pd_error *err)
{
    if (message->length > PD_MAX_MESSAGE)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "the request is larger than the limit of %zu MiB", PD_MAX_MESSAGE / PD_MIB);
    /* Admission has checked the first. */
    if (++call->request_count == 1)
        return 0;
    if (!call->method->client_streams)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s takes one request message, and got more",
                       call->method->name);

    pd_autoarena pd_arena arena = {0};
    ProtobufCMessage *request;
    if (pd_message_decode(call->method->request, message->data, message->length, &arena, &request,
                          err) < 0)
        return -1;
    const char *sandbox_id = pd_message_string(request, "sandbox_id");
    if (!pd_text_empty(sandbox_id) && !pd_text_equal(sandbox_id, call->sandbox_id))
        return pd_fail(
            err, PD_INVALID_ARGUMENT,
            "a call cannot change its sandbox; set sandbox_id in the first message only");
    return 0;
}

static int pass_request(void *user, pd_buffer *message, pd_error *err)
{
    struct call *call = user;
    if (check_request(call, message, err) < 0 ||
        auditing_tally(call, call->method->request, message, err) < 0)
        return -1;
    if (goes_to_host(call))
        replay_keep(&call->replay, message);
    return 0;
}

static int note_created(struct call *call, const pd_buffer *message, pd_error *err)
{
    Paddock__V1__CreateSandboxResponse *response;
    if (pd_message_decode(call->method->response, message->data, message->length, &call->arena,
                          &response, err) < 0)
        return -1;
    if (response->sandbox)
        call->sandbox_id = response->sandbox->id;
    return 0;
}

static int keep_only_state(struct call *call, pd_buffer *message, pd_error *err)
{
    sandbox_record *whole;
    if (pd_message_decode(call->method->response, message->data, message->length, &call->arena,
                          &whole, err) < 0)
        return -1;
    sandbox_record stripped = PADDOCK__INTERNAL__V1__RESOLVE_SANDBOX_RESPONSE__INIT;
    stripped.state = whole->state;
    pd_buffer_truncate(message, 0);
    pd_message_encode(&stripped.base, message);
    return 0;
}

static int pass_process_event(struct call *call, pd_buffer *message, pd_error *err)
{
    bool is_news, had_exited = call->reattachment.exited;
    if (reattach_note(&call->reattachment, message, &is_news, err) < 0)
        return -1;
    if (call->reattachment.exited && !had_exited)
        auditing_note_exit(call, &call->reattachment.exit);
    if (is_news)
        pd_stream_send_bytes(call->incoming, message);
    return 0;
}

static int check_response(void *user, pd_buffer *message, pd_error *err)
{
    struct call *call = user;
    const pd_method *method = call->method;
    replay_forget(&call->replay);
    call->largest_response = PD_MAX(call->largest_response, message->length);
    if (++call->response_count > 1 && !method->server_streams)
        return pd_fail(err, PD_INTERNAL, "%s was answered more than once", method->name);
    if (pd_message_check(method->response, message->data, message->length, err) < 0)
        return pd_fail(err, PD_INTERNAL, "the answer is malformed: %s", err->message);
    if (auditing_tally(call, method->response, message, err) < 0)
        return -1;
    auditing_read_response(call, message);
    /* A stream may last for days, so its record does not wait for its end. */
    if (method->server_streams)
        auditing_end(call, &(pd_error){.code = PD_OK});
    if (reattach_applies(method))
        return pass_process_event(call, message, err);
    if (method == &pd_method_create_sandbox)
        return note_created(call, message, err);
    if (method == &pd_method_resolve_sandbox)
        return keep_only_state(call, message, err);
    return 0;
}

/* Only to save time: a route that is out of date is also found out by its host. */
static void update_route(const struct call *call)
{
    const pd_method *method = call->method;
    bool starts = method == &pd_method_create_sandbox || method == &pd_method_resume_sandbox ||
                  method == &pd_method_rollback_sandbox;
    if (starts || method == &pd_method_pause_sandbox || method == &pd_method_set_port_settings ||
        method == &pd_method_delete_sandbox)
        cache_drop(call->dispatcher->sandboxes, call->sandbox_id);
    /* The first command follows at once, so the route is fetched while the answer travels. */
    if (starts)
        routing_prepare(call->dispatcher, call->sandbox_id);
}

/* The call starts over, as if its client had asked to attach. */
static void prepare_to_reattach(struct call *call)
{
    pd_autobuffer pd_buffer request = {0};
    reattach_begin(&call->reattachment, call->sandbox_id, &request);
    replay_forget(&call->replay);
    call->replay = (struct replay){0};
    replay_keep(&call->replay, &request);
    call->detours = 0;
}

static bool take_back(void *user, const pd_error *status)
{
    struct call *call = user;
    bool reattaches = reattach_is_possible(&call->reattachment, status);
    if (reattaches)
        prepare_to_reattach(call);
    if (call->replay.forgotten || !goes_to_host(call) ||
        !(reattaches || policy_may_retry(status)) || !routing_retry(call))
        return false;
    call->outgoing = NULL;
    call->pump = NULL;
    admit_watch(call);
    return true;
}

/* A host that is only out of reach may be back before the scheduler is. */
static void doubt_route(const struct call *call, const pd_error *status)
{
    if (status->code == PD_UNAVAILABLE)
        cache_doubt(call->dispatcher->sandboxes, call->sandbox_id, pd_monotonic_ms());
    else
        cache_drop(call->dispatcher->sandboxes, call->sandbox_id);
}

static void finished(void *user, pd_error *status)
{
    struct call *call = user;
    if (status->code == PD_OK && !call->method->server_streams && call->response_count == 0)
        pd_error_set(status, PD_INTERNAL, "", "%s ended without an answer", call->method->name);
    if (call->reattachment.exited && pd_error_is(status, PD_REASON_SANDBOX_MOVED))
        *status = (pd_error){PD_OK};
    if (goes_to_host(call) && policy_review_host_status(status))
        doubt_route(call, status);
    else if (status->code == PD_OK && call->sandbox_id)
        update_route(call);
    bool anonymous = !call->key && !call->token;
    if (anonymous && (status->code == PD_NOT_FOUND || status->code == PD_UNAUTHENTICATED))
        call_count_failure(call, status);
    call_free(call, status);
}

static int64_t time_left_ms(const struct call *call)
{
    return call->deadline_ms ? PD_MAX(call->deadline_ms - pd_monotonic_ms(), 1) : 0;
}

static void relay(struct call *call, pd_stream *outgoing)
{
    pd_pump_hooks hooks = {
        .request = pass_request,
        .response = check_response,
        .response_sends = reattach_applies(call->method),
        .take_back = take_back,
        .finished = finished,
        .user = call,
    };
    replay_send(&call->replay, outgoing);
    call->outgoing = outgoing;
    call->pump = pd_pump(call->incoming, outgoing, &hooks);
}

void relay_to_service(struct call *call)
{
    PD_REQUEST_SCOPE(&call->served.request_id);
    pd_header headers[6] = {0};
    if (call->key) {
        headers[0] = (pd_header){PD_HEADER_TENANT, call->key->tenant_id};
        headers[1] = (pd_header){PD_HEADER_KEY_ID, call->key->key_id};
        int role = pd_role_for_call(call->key->role, call->key->chain, call->method);
        headers[2] = (pd_header){PD_HEADER_ROLE, pd_arena_format(&call->arena, "%d", role)};
        headers[3] = (pd_header){PD_HEADER_CHAIN, pd_chain_pack(call->key->chain, &call->arena)};
        if (*call->key->owner)
            headers[4] = (pd_header){PD_HEADER_OWNER, call->key->owner};
    }
    pd_rpc_options options = {.timeout_ms = time_left_ms(call), .headers = headers};
    relay(call, backends_open_service(&call->dispatcher->backends, call->method, &options));
}

void relay_to_host(struct call *call, const Paddock__Internal__V1__Route *route)
{
    call->generation = route->generation;
    PD_REQUEST_SCOPE(&call->served.request_id);
    const pd_method *method = call->reattachment.begun ? &pd_method_attach_process : call->method;
    relay(call, backends_open_host(&call->dispatcher->backends, route, method, time_left_ms(call)));
}
