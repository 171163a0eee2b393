#include "services/api-gateway/protocol/grpc.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/http/url.h"
#include "common/rpc/runtime.h"
#include "services/api-gateway/protocol/bridge.h"

#define CONTENT_TYPE "application/grpc"

enum { MAX_TIMEOUT_DIGITS = 8 };

typedef void field_adder(pd_http_exchange *exchange, const char *name, const char *value);

bool grpc_wire_matches(const pd_http_exchange *exchange)
{
    return pd_http_has_type(exchange, CONTENT_TYPE) ||
           pd_http_has_type(exchange, CONTENT_TYPE "+proto");
}

int grpc_wire_parse_timeout(const char *text, int64_t *timeout_ms, pd_error *err)
{
    static const struct {
        const char *name;
        int64_t multiplier, divisor;
    } units[] = {{"H", 3600000, 1}, {"M", 60000, 1}, {"S", 1000, 1},
                 {"m", 1, 1},       {"u", 1, 1000},  {"n", 1, 1000000}};
    size_t digits = strspn(text, "0123456789");
    for (size_t i = 0; digits > 0 && digits <= MAX_TIMEOUT_DIGITS && i < PD_COUNT(units); i++) {
        if (!pd_text_equal(text + digits, units[i].name))
            continue;
        int64_t scaled = strtoll(text, NULL, 10) * units[i].multiplier;
        *timeout_ms = PD_MAX((scaled + units[i].divisor - 1) / units[i].divisor, 1);
        return 0;
    }
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "grpc-timeout must be up to 8 digits and one of the units H, M, S, m, u, n");
}

static void add_status(pd_http_exchange *exchange, field_adder *add, const pd_error *status)
{
    add(exchange, "grpc-status", pd_arena_format(&exchange->arena, "%d", status->code));
    if (status->code == PD_OK)
        return;
    pd_autobuffer pd_buffer message = {0};
    pd_url_encode(&message, status->message, " !\"#$&'()*+,-./:;<=>?@[\\]^_`{|}~");
    add(exchange, "grpc-message", pd_buffer_text(&message));
    if (*status->reason)
        add(exchange, PD_TRAILER_REASON, status->reason);
}

void grpc_wire_refuse(pd_http_exchange *exchange, const pd_error *err)
{
    pd_http_add_header(exchange, "content-type", CONTENT_TYPE);
    pd_http_add_header(exchange, "grpc-accept-encoding", "gzip,identity");
    add_status(exchange, pd_http_add_header, err);
    pd_http_respond(exchange, 200, -1);
    pd_http_finish(exchange);
}

static void finish(struct bridge *bridge, const pd_error *status)
{
    if (!bridge->responded) {
        grpc_wire_refuse(bridge->exchange, status);
        return;
    }
    add_status(bridge->exchange, pd_http_add_trailer, status);
    pd_http_finish(bridge->exchange);
}

static int check_head(const pd_http_exchange *exchange, int64_t *timeout_ms, pd_error *err)
{
    if (!exchange->http2 || !pd_text_equal(exchange->method, "POST"))
        return pd_fail(err, PD_UNIMPLEMENTED,
                       "gRPC needs POST over HTTP/2; over HTTP/1.1, use the Connect protocol");
    const char *timeout = pd_http_header_value(exchange, "grpc-timeout");
    *timeout_ms = 0;
    return timeout ? grpc_wire_parse_timeout(timeout, timeout_ms, err) : 0;
}

pd_stream *grpc_wire_accept(pd_http_exchange *exchange, const pd_method *method,
                            int64_t *timeout_ms)
{
    struct dialect dialect = {
        .content_type = CONTENT_TYPE,
        .enveloped = true,
        .finish = finish,
    };
    pd_error err;
    if (check_head(exchange, timeout_ms, &err) < 0 ||
        bridge_read_encoding(exchange, "grpc-encoding", &dialect.gzip, &err) < 0) {
        grpc_wire_refuse(exchange, &err);
        return NULL;
    }
    return bridge_start(exchange, method, &dialect);
}
