#include "services/guest-agent/call/call.h"

#include <stdlib.h>

#include "common/base/text.h"

static void begin(void *user);

static void finish_if_abandoned(void *user)
{
    struct call *call = user;
    if (pd_stream_status(call->stream))
        call_finish(call, pd_stream_status(call->stream));
}

void call_park(struct call *call, pd_list *list)
{
    pd_list_append(list, &call->link);
    pd_stream_watch(call->stream, finish_if_abandoned, call);
}

struct call *call_unpark(pd_list *list)
{
    pd_list *node = pd_list_shift(list);
    return node ? PD_CONTAINER(node, struct call, link) : NULL;
}

static void retry_repeats(struct agent *agent)
{
    for (struct call *call; (call = call_unpark(&agent->repeats));)
        pd_stream_watch(call->stream, begin, call);
}

void call_settle(struct call *call, const void *result, size_t length)
{
    if (!call->receipt)
        return;
    receipts_settle(&call->agent->receipts, pd_take(call->receipt), result, length);
    retry_repeats(call->agent);
}

void call_finish(struct call *call, const pd_error *status)
{
    pd_list_remove(&call->link);
    if (call->receipt) {
        receipts_drop(&call->agent->receipts, call->receipt);
        retry_repeats(call->agent);
    }
    pd_stream_close(call->stream, status);
    defaults_unref(call->defaults);
    pd_arena_done(&call->arena);
    free(call);
}

void call_reply_bytes(struct call *call, pd_buffer *response)
{
    call_settle(call, response->data, response->length);
    pd_stream_send_bytes(call->stream, response);
    call_finish(call, NULL);
}

void call_reply(struct call *call, const ProtobufCMessage *response)
{
    pd_buffer bytes = {0};
    if (response)
        pd_message_encode(response, &bytes);
    call_reply_bytes(call, &bytes);
}

static void repeat(struct call *call, const pd_buffer *result)
{
    if (call->route->repeat) {
        call->route->repeat(call, result);
        return;
    }
    pd_buffer copy = {0};
    pd_buffer_append(&copy, result->data, result->length);
    call_reply_bytes(call, &copy);
}

static void serve_once(struct call *call, const char *key)
{
    pd_error err;
    bool fresh;
    struct receipt *receipt = receipts_claim(&call->agent->receipts, key,
                                             request_fingerprint(call->request), &fresh, &err);
    if (!receipt) {
        call_finish(call, &err);
    } else if (fresh) {
        call->receipt = receipt;
        call->route->serve(call);
    } else if (receipt->settled) {
        repeat(call, &receipt->result);
    } else {
        call_park(call, &call->agent->repeats);
    }
}

/* Whether the first message is there. If it never will be, the call is finished. */
static bool receive_request(struct call *call)
{
    static const pd_error empty = {PD_INVALID_ARGUMENT, "", "the call ended without a request"};
    switch (pd_stream_receive(call->stream, call->route->method->request, &call->arena,
                              &call->request)) {
    case PD_STREAM_MESSAGE:
        call->defaults = defaults_ref(call->agent->defaults);
        return true;
    case PD_STREAM_END:
        call_finish(call, &empty);
        break;
    case PD_STREAM_CLOSED:
        call_finish(call, pd_stream_status(call->stream));
        break;
    case PD_STREAM_WAIT:
        break;
    }
    return false;
}

static void ignore(void *user)
{
    (void)user;
}

static void begin(void *user)
{
    struct call *call = user;
    if (!call->request && !receive_request(call))
        return;
    pd_stream_watch(call->stream, ignore, NULL);
    const char *key = call->route->key ? call->route->key(call->request)
                                       : pd_message_string(call->request, "idempotency_key");
    if (pd_text_empty(key))
        call->route->serve(call);
    else
        serve_once(call, key);
}

void call_accept(struct agent *agent, const struct route *route, pd_stream *stream, bool internal)
{
    struct call *call = pd_new(struct call);
    *call = (struct call){.agent = agent, .route = route, .stream = stream, .internal = internal};
    pd_list_init(&call->link);
    pd_stream_watch(stream, begin, call);
}
