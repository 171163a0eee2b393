#include "services/egress-gateway/inspect/refusal.h"

#include <string.h>

#include "common/base/text.h"
#include "common/http/url.h"

/* What gRPC's messages may hold without an escape: all that is printable but '%'. */
#define GRPC_MESSAGE_CHARACTERS " !\"#$&'()*+,-./:;<=>?@[\\]^_`{|}~"

enum { GIT_LENGTH_SIZE = 4, GIT_PROBE_SIZE = 4 };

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

/* With any status but 200, some gRPC clients show that and not the message. */
static void refuse_grpc(pd_http_exchange *exchange, pd_code code, const char *text)
{
    pd_autobuffer pd_buffer message = {0};
    pd_url_encode(&message, text, GRPC_MESSAGE_CHARACTERS);
    pd_http_add_header(exchange, "content-type", "application/grpc");
    pd_http_add_header(exchange, "grpc-status", pd_arena_format(&exchange->arena, "%d", code));
    pd_http_add_header(exchange, "grpc-message", pd_buffer_text(&message));
    pd_http_respond(exchange, 200, -1);
    pd_http_finish(exchange);
}

static const struct git_service {
    const char *request_type, *result_type;
    const char *marker; /* of a packet that is a fatal error */
} git_services[] = {
    {"application/x-git-upload-pack-request", "application/x-git-upload-pack-result", "ERR "},
    {"application/x-git-receive-pack-request", "application/x-git-receive-pack-result", "\3"},
};

/* Of the probe before a long request, git reads only the status. */
static const struct git_service *git_service_of(const pd_http_exchange *exchange)
{
    const char *type = pd_http_header_value(exchange, "content-type");
    for (size_t i = 0; exchange->content_length != GIT_PROBE_SIZE && i < PD_COUNT(git_services);
         i++)
        if (pd_text_equal(type, git_services[i].request_type))
            return &git_services[i];
    return NULL;
}

/* git shows the body of no failed POST, but it shows an error in its own protocol. */
static void refuse_git(pd_http_exchange *exchange, const struct git_service *service,
                       const char *text)
{
    const char *line = pd_arena_format(&exchange->arena, "%s%s\n", service->marker, text);
    const char *packet =
        pd_arena_format(&exchange->arena, "%04zx%s", GIT_LENGTH_SIZE + strlen(line), line);
    pd_http_reply(exchange, 200, service->result_type, packet, strlen(packet));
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
    const char *text = pd_arena_format(arena, "%s: %s", kind->opening, why);
    const struct git_service *git = git_service_of(exchange);
    if (git)
        refuse_git(exchange, git, text);
    else if (is_grpc(exchange))
        refuse_grpc(exchange, kind->code, text);
    else
        pd_http_reply(exchange, status, "text/plain; charset=utf-8",
                      pd_arena_format(arena, "%s\n", text), strlen(text) + 1);
}
