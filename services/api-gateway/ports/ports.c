/* A visit is admitted, then connected, and then relayed. Only connecting wakes a sandbox. */
#include "services/api-gateway/ports/ports.h"

#include "common/base/reason.h"
#include "common/message/message.h"
#include "common/port/settings.h"
#include "common/port/tunnel.h"
#include "common/stream/unary.h"
#include "services/api-gateway/ports/relay.h"
#include "services/api-gateway/ports/replies.h"
#include "services/api-gateway/ports/secrecy.h"

/* A server that was just started is given time to listen: each wait is a step longer than the last,
 * and together they take 1.8 s. */
enum { MAX_RETRIES = 8, RETRY_STEP_MS = 50 };

/* It lives in its exchange's arena. */
struct arrival {
    struct dispatcher *dispatcher;
    pd_http_exchange *exchange;
    struct visitor visitor;
    pd_unary *admission;
    const sandbox_record *sandbox;
    pd_stream *tunnel;
    pd_timer *retry; /* only between two tries */
    int retries;
};

static void stop_if_gone(void *user)
{
    struct arrival *arrival = user;
    if (!pd_stream_status(arrival->exchange->body))
        return;
    pd_unary_cancel(arrival->admission);
    pd_stream_cancel(arrival->tunnel);
    pd_timer_free(arrival->retry);
    pd_http_abort(arrival->exchange);
}

static void connect_to_port(void *user);

static void retry_or_refuse(struct arrival *arrival)
{
    pd_error err = *pd_stream_status(arrival->tunnel);
    pd_stream_close(pd_take(arrival->tunnel), NULL);
    if (!pd_error_is(&err, PD_REASON_PORT_NOT_OPEN) || arrival->retries == MAX_RETRIES) {
        reply_refusal(arrival->exchange, &arrival->visitor, &err);
        return;
    }
    arrival->retries++;
    arrival->retry =
        pd_timer_new(pd_stream_loop(arrival->exchange->body), connect_to_port, arrival);
    pd_timer_start(arrival->retry, (int64_t)arrival->retries * RETRY_STEP_MS);
}

static void await_connection(void *user)
{
    struct arrival *arrival = user;
    pd_autobuffer pd_buffer nothing = {0};
    pd_stream_event event = pd_stream_receive_bytes(arrival->tunnel, &nothing);
    if (event == PD_STREAM_MESSAGE)
        relay_visit(arrival->exchange, &arrival->visitor, arrival->sandbox, arrival->tunnel);
    else if (event == PD_STREAM_CLOSED)
        retry_or_refuse(arrival);
}

static struct admitted describe(const struct arrival *arrival)
{
    const struct visitor *visitor = &arrival->visitor;
    pd_http_exchange *exchange = arrival->exchange;
    struct admitted admitted = {
        HOLDER_OF_PORT_TOKEN,
        pd_arena_format(&exchange->arena, "%s %s", exchange->method, exchange->path)};
    if (visitor->access_token &&
        policy_check_token(arrival->sandbox, visitor->access_token, NULL) == 0)
        admitted.name = HOLDER_OF_ACCESS_TOKEN;
    else if (pd_port_is_public(arrival->sandbox->ports, visitor->address.port))
        admitted.name = VISITOR_STRANGER;
    return admitted;
}

static void connect_to_port(void *user)
{
    struct arrival *arrival = user;
    pd_timer_free(pd_take(arrival->retry));
    Paddock__V1__ConnectPortRequest request = PADDOCK__V1__CONNECT_PORT_REQUEST__INIT;
    request.sandbox_id = arrival->visitor.address.sandbox_id;
    request.server_case = PADDOCK__V1__CONNECT_PORT_REQUEST__SERVER_PORT;
    request.port = arrival->visitor.address.port;
    struct credentials credentials = {arrival->sandbox->access_token, arrival->exchange->peer};
    arrival->tunnel = pd_tunnel_open(
        dispatcher_connect_visitor(arrival->dispatcher, &credentials, describe(arrival)), &request);
    pd_stream_watch(arrival->tunnel, await_connection, arrival);
}

/* A header that holds one is left out, but a URL would then mean something else. */
static const pd_error credential_in_url = {
    .code = PD_INVALID_ARGUMENT,
    .message = "its URL holds an API key or a token of Paddock's, which no sandbox may see; a port "
               "token goes in the parameter " PORT_TOKEN_PARAMETER,
};

static void on_admission(void *user, const void *response, const pd_error *err)
{
    struct arrival *arrival = user;
    const sandbox_record *sandbox = response;
    arrival->admission = NULL;
    if (!sandbox) {
        reply_refusal(arrival->exchange, &arrival->visitor, err);
    } else if (holds_credential(arrival->visitor.target, sandbox->access_token)) {
        reply_refusal(arrival->exchange, &arrival->visitor, &credential_in_url);
    } else if (arrival->visitor.wants_cookie) {
        reply_with_cookie(arrival->exchange, &arrival->visitor);
    } else {
        arrival->sandbox = pd_message_copy(&arrival->exchange->arena, &sandbox->base);
        connect_to_port(arrival);
    }
}

static void admit(struct arrival *arrival)
{
    struct visit visit = {arrival->visitor.address, arrival->visitor.token,
                          arrival->visitor.access_token};
    Paddock__Internal__V1__ResolveSandboxRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_SANDBOX_REQUEST__INIT;
    arrival->admission = pd_unary_start(
        dispatcher_admit_visitor(arrival->dispatcher, &visit, arrival->exchange->peer),
        &request.base, &paddock__internal__v1__resolve_sandbox_response__descriptor, 0,
        on_admission, arrival);
    pd_stream_watch(arrival->exchange->body, stop_if_gone, arrival);
}

bool ports_handle(struct dispatcher *dispatcher, pd_http_exchange *exchange)
{
    struct visitor visitor;
    if (!visitor_read(exchange, dispatcher_port_domain(dispatcher), &visitor))
        return false;
    pd_error err;
    if (pd_port_check(visitor.address.port, &err) < 0) {
        reply_refusal(exchange, &visitor, &err);
        return true;
    }
    struct arrival *arrival = pd_arena_new(&exchange->arena, struct arrival);
    *arrival = (struct arrival){dispatcher, exchange, visitor};
    admit(arrival);
    return true;
}
