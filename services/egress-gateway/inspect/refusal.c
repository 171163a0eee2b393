#include "services/egress-gateway/inspect/refusal.h"

#include <string.h>

#include "common/base/text.h"
#include "common/http/url.h"

/* What gRPC's messages may hold without an escape: all that is printable but '%'. */
#define GRPC_MESSAGE_CHARACTERS " !\"#$&'()*+,-./:;<=>?@[\\]^_`{|}~"

/* The last row is for any other status. */
static const struct kind {
    int status;
    pd_code code;
    const char *error; /* in the terms of Proxy-Status */
    const char *opening;
} kinds[] = {
    {400, PD_INVALID_ARGUMENT, "http_request_error", "Paddock refused this request"},
    {403, PD_PERMISSION_DENIED, "http_request_denied", "Paddock denied this request"},
    {429, PD_RESOURCE_EXHAUSTED, "http_request_error", "Paddock refused this request"},
    {0, PD_UNAVAILABLE, "proxy_internal_response", "Paddock could not complete this request"},
};

int refusal_status(pd_code code, int otherwise)
{
    const struct kind *kind = kinds;
    while (kind->status && kind->code != code)
        kind++;
    return kind->status ? kind->status : otherwise;
}

static bool is_grpc(const pd_http_exchange *exchange)
{
    const char *type = pd_http_header_value(exchange, "content-type");
    const char *rest = type ? pd_text_after(type, "application/grpc") : NULL;
    return exchange->http2 && rest && *rest != '-';
}

void refusal_send(pd_http_exchange *exchange, int status, const char *why)
{
    const struct kind *kind = kinds;
    while (kind->status && kind->status != status)
        kind++;
    pd_arena *arena = &exchange->arena;
    pd_http_add_header(exchange, "proxy-status",
                       pd_arena_format(arena, "paddock; error=%s", kind->error));
    pd_http_add_header(exchange, "cache-control", "no-store");
    if (!is_grpc(exchange)) {
        const char *text = pd_arena_format(arena, "%s: %s\n", kind->opening, why);
        pd_http_reply(exchange, status, "text/plain; charset=utf-8", text, strlen(text));
        return;
    }
    /* With any status but 200, some gRPC clients show that and not the message. */
    pd_autobuffer pd_buffer message = {0};
    pd_url_encode(&message, pd_arena_format(arena, "%s: %s", kind->opening, why),
                  GRPC_MESSAGE_CHARACTERS);
    pd_http_add_header(exchange, "content-type", "application/grpc");
    pd_http_add_header(exchange, "grpc-status", pd_arena_format(arena, "%d", kind->code));
    pd_http_add_header(exchange, "grpc-message", pd_buffer_text(&message));
    pd_http_respond(exchange, 200, -1);
    pd_http_finish(exchange);
}
