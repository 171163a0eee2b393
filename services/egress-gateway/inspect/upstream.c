#include "services/egress-gateway/inspect/upstream.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/policy/tools.h"
#include "services/egress-gateway/inspect/tool_line.h"

enum { IDLE_TIMEOUT_MS = 60000 };

typedef struct connecting {
    upstream *server;
    pd_http_attempt *attempt;
    dial *dial;
    bool http2;
} connecting;

static void on_dialed(void *user, dial_result *result)
{
    pd_autofree connecting *pending = user;
    upstream *server = pending->server;
    if (result->socket) {
        pd_http_connected(pending->attempt, result->socket,
                          server->target.tls ? result->http2 : pending->http2, result->address);
        return;
    }
    free(server->refusing_rule);
    server->refusing_rule = result->rule ? pd_strdup(result->rule) : NULL;
    server->failed_address = result->address;
    pd_http_not_connected(pending->attempt, &result->failure);
}

static void *start_dial(void *user, pd_http_attempt *attempt, bool http2)
{
    upstream *server = user;
    connecting *pending = pd_new(connecting);
    dial_target target = server->target;
    target.offer_http2 = http2 && target.tls;
    *pending = (connecting){.server = server, .attempt = attempt, .http2 = http2};
    pending->dial = dial_start(server->owner, &target, on_dialed, pending);
    return pending;
}

static void cancel_dial(void *user)
{
    pd_autofree connecting *pending = user;
    dial_cancel(pending->dial);
}

upstream *upstream_new(sandbox *owner, const dial_target *target, size_t *spare_window)
{
    upstream *server = pd_new(upstream);
    *server = (upstream){.owner = owner, .target = *target};
    server->target.host = target->host ? pd_strdup(target->host) : NULL;
    pd_http_client_options options = {
        .secure = target->tls,
        .http2 = target->offer_http2,
        .max_connections = UPSTREAM_MAX_CONNECTIONS,
        .idle_timeout_ms = IDLE_TIMEOUT_MS,
        .spare_window = spare_window,
        .connect = start_dial,
        .cancel = cancel_dial,
        .user = server,
    };
    if (pd_text_equal(target->host, PD_TOOLS_HOST))
        tool_line_use(&options, owner);
    server->client = pd_http_client_new(owner->loop, &options);
    return server;
}

void upstream_free(upstream *server)
{
    if (!server)
        return;
    pd_http_client_free(server->client);
    free((char *)server->target.host);
    free(server->refusing_rule);
    free(server);
}
