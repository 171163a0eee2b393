#include "services/api-gateway/mcp/mcp.h"

#include "common/mcp/http.h"
#include "common/stream/unary.h"
#include "common/toolbox/toolbox.h"
#include "paddock/v1/identity.methods.h"

enum { IDENTITY_TIMEOUT_MS = 10000 };

/* It lives in its exchange's arena. */
struct client {
    struct dispatcher *dispatcher;
    pd_http_exchange *exchange;
    struct credentials credentials;
    pd_toolbox tools;
};

static pd_stream *open_call(void *user, const pd_method *method)
{
    const struct client *client = user;
    return dispatcher_open(client->dispatcher, method, &client->credentials, 0);
}

static void turn_away(pd_http_exchange *exchange, int status, const char *why)
{
    if (status == 401)
        pd_http_add_header(exchange, "www-authenticate", "Bearer realm=\"paddock\"");
    pd_auto(json_t) json_t *message = pd_mcp_error_message(NULL, PD_MCP_INVALID_REQUEST, why);
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(message, 0, &text);
    pd_http_reply(exchange, status, "application/json", text.data, text.length);
}

/* This only lets a client learn of a bad key as HTTP has it. Each tool's calls are authenticated
 * anyway, so commands go on while the scheduler is away. */
static void identified(void *user, const void *response, const pd_error *err)
{
    (void)response;
    struct client *client = user;
    if (err && err->code == PD_UNAUTHENTICATED)
        turn_away(client->exchange, 401, err->message);
    else if (err && err->code == PD_RESOURCE_EXHAUSTED)
        turn_away(client->exchange, 429, err->message);
    else
        pd_mcp_serve_http(&pd_toolbox_server, client->exchange, NULL, &client->tools);
}

void mcp_handle(struct dispatcher *dispatcher, pd_http_exchange *exchange)
{
    struct client *client = pd_arena_new(&exchange->arena, struct client);
    *client = (struct client){
        .dispatcher = dispatcher,
        .exchange = exchange,
        .credentials = {pd_http_bearer_token(exchange), exchange->peer, *pd_request_id_current()},
        .tools = {open_call, client},
    };
    const pd_method *method = &pd_method_get_identity;
    Paddock__V1__GetIdentityRequest request = PADDOCK__V1__GET_IDENTITY_REQUEST__INIT;
    pd_unary_start(open_call(client, method), &request.base, method->response, IDENTITY_TIMEOUT_MS,
                   identified, client);
}
