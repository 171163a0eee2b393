#include "services/api-gateway/e2b/call.h"

#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/api-gateway/protocol/connect.h"

#define MAX_BODY PD_MIB

struct e2b_call *e2b_call_new(struct dispatcher *dispatcher, pd_http_exchange *exchange)
{
    struct e2b_call *call = pd_arena_new(&exchange->arena, struct e2b_call);
    *call = (struct e2b_call){
        .dispatcher = dispatcher,
        .exchange = exchange,
        .arena = &exchange->arena,
        .credentials = {.peer = exchange->peer, .request_id = *pd_request_id_current()},
        .user = "",
    };
    return call;
}

void e2b_reply(struct e2b_call *call, int status, json_t *body)
{
    pd_autobuffer pd_buffer text = {0};
    if (body)
        pd_json_print(body, 0, &text);
    pd_http_reply(call->exchange, status, body ? "application/json" : NULL, text.data, text.length);
    json_decref(body);
}

/* The SDKs take a 404 to be about the sandbox or the path, so nothing else may get one. */
static void reword_absence(const struct e2b_call *call, pd_error *status)
{
    bool no_volume = pd_error_is(status, PD_REASON_VOLUME_NOT_FOUND);
    if (call->names_others && (no_volume || pd_error_is(status, PD_REASON_SECRET_NOT_FOUND)))
        status->code = PD_INVALID_ARGUMENT;
    else if (call->dialect == E2B_VOLUME_CONTENT && no_volume)
        pd_error_set(status, PD_UNAUTHENTICATED, "",
                     "the token is not this volume's, or the volume has been deleted");
}

void e2b_fail(struct e2b_call *call, const pd_error *err)
{
    pd_error status = *err;
    if (call->dialect == E2B_ENVD_RPC) {
        e2b_error_for_rpc(&status, call->user);
        connect_refuse(call->exchange, &status);
        return;
    }
    /* The SDKs repeat even a POST after these two, which leave its outcome unknown. */
    if (call->unsafe_to_repeat &&
        (err->code == PD_UNAVAILABLE || err->code == PD_DEADLINE_EXCEEDED))
        pd_http_add_header(call->exchange, "should-retry", "false");
    connect_hint_retry(call->exchange, err);
    reword_absence(call, &status);
    json_t *body = e2b_error_body(call->dialect, &status, call->id);
    int code = (int)json_integer_value(json_object_get(body, "code"));
    if (call->dialect == E2B_VOLUME_CONTENT)
        json_object_set_new(body, "code", json_sprintf("%d", code));
    e2b_reply(call, code, body);
}

char *e2b_idempotency_key(struct e2b_call *call)
{
    const char *key = pd_http_header_value(call->exchange, "idempotency-key");
    call->unsafe_to_repeat = pd_text_empty(key);
    return pd_arena_strdup(call->arena, key ? key : "");
}

void e2b_reply_page(struct e2b_call *call, json_t *items, const char *next_token)
{
    if (*next_token)
        pd_http_add_header(call->exchange, "x-next-token", next_token);
    e2b_reply(call, 200, items);
}

int e2b_no_route(const struct e2b_call *call, pd_error *err)
{
    return pd_fail(err, PD_NOT_FOUND, "there is no route %.20s %.200s", call->exchange->method,
                   call->exchange->path);
}

struct reading {
    struct e2b_call *call;
    e2b_body_step *next;
    pd_buffer text;
};

static int use_body(struct reading *reading, pd_error *err)
{
    pd_autobuffer pd_buffer text = pd_buffer_take(&reading->text);
    pd_auto(json_t) json_t *body = NULL;
    if (text.length == 0)
        body = json_object();
    else if (pd_json_parse(text.data, text.length, &body, err) < 0)
        return -1;
    return reading->next(reading->call, body, err);
}

static void read_more(void *user)
{
    struct reading *reading = user;
    bool complete = false;
    pd_error err;
    if (pd_http_collect(reading->call->exchange, MAX_BODY, &reading->text, &complete, &err) < 0) {
        pd_buffer_done(&reading->text);
        err.code = PD_INVALID_ARGUMENT; /* the SDKs would take its own code for a rate limit */
        e2b_fail(reading->call, &err);
    } else if (complete && use_body(reading, &err) < 0) {
        e2b_fail(reading->call, &err);
    }
}

void e2b_read_body(struct e2b_call *call, e2b_body_step *next)
{
    struct reading *reading = pd_arena_new(call->arena, struct reading);
    *reading = (struct reading){call, next};
    pd_stream_watch(call->exchange->body, read_more, reading);
}

struct asking {
    struct e2b_call *call;
    e2b_response_step *next;
    pd_unary *unary;
};

static void answered(void *user, const void *response, const pd_error *err)
{
    struct asking *asking = user;
    if (err && !(err->code == PD_NOT_FOUND && asking->call->may_find_nothing))
        e2b_fail(asking->call, err);
    else
        asking->next(asking->call, response);
}

static void notice_hangup(void *user)
{
    struct asking *asking = user;
    if (!pd_stream_status(asking->call->exchange->body))
        return;
    pd_unary_cancel(asking->unary);
    pd_http_abort(asking->call->exchange);
}

void e2b_ask_on(struct e2b_call *call, pd_stream *stream, const ProtobufCMessage *request,
                const ProtobufCMessageDescriptor *response, e2b_response_step *next)
{
    struct asking *asking = pd_arena_new(call->arena, struct asking);
    *asking = (struct asking){call, next};
    asking->unary = pd_unary_start(stream, request, response, 0, answered, asking);
    pd_stream_watch(call->exchange->body, notice_hangup, asking);
}

void e2b_ask(struct e2b_call *call, const pd_method *method, const ProtobufCMessage *request,
             e2b_response_step *next)
{
    e2b_ask_on(call, dispatcher_open(call->dispatcher, method, &call->credentials, 0), request,
               method->response, next);
}

void e2b_reply_done(struct e2b_call *call, const void *response)
{
    (void)response;
    e2b_reply(call, 204, NULL);
}
