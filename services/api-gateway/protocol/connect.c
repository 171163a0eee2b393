#include "services/api-gateway/protocol/connect.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/rpc/runtime.h"
#include "services/api-gateway/protocol/bridge.h"
#include "services/api-gateway/protocol/envelope.h"

#define MAX_TIMEOUT_MS UINT64_C(9999999999)

int connect_http_status(pd_code code)
{
    static const int statuses[] = {
        [PD_OK] = 200,
        [PD_CANCELLED] = 499,
        [PD_UNKNOWN] = 500,
        [PD_INVALID_ARGUMENT] = 400,
        [PD_DEADLINE_EXCEEDED] = 504,
        [PD_NOT_FOUND] = 404,
        [PD_ALREADY_EXISTS] = 409,
        [PD_PERMISSION_DENIED] = 403,
        [PD_RESOURCE_EXHAUSTED] = 429,
        [PD_FAILED_PRECONDITION] = 400,
        [PD_ABORTED] = 409,
        [PD_OUT_OF_RANGE] = 400,
        [PD_UNIMPLEMENTED] = 501,
        [PD_INTERNAL] = 500,
        [PD_UNAVAILABLE] = 503,
        [PD_DATA_LOSS] = 500,
        [PD_UNAUTHENTICATED] = 401,
    };
    return statuses[pd_code_from_number(code)];
}

static json_t *error_json(const pd_error *err)
{
    return json_pack("{ssso}", "code", pd_code_name(err->code), "message",
                     pd_json_text(err->message, strlen(err->message)));
}

void connect_hint_retry(pd_http_exchange *exchange, const pd_error *err)
{
    if (pd_error_is(err, PD_REASON_NO_CAPACITY))
        pd_http_add_header(exchange, "retry-after", "1");
}

static void reply_error(pd_http_exchange *exchange, int http_status, const pd_error *err)
{
    pd_auto(json_t) json_t *error = error_json(err);
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(error, 0, &text);
    if (*err->reason)
        pd_http_add_header(exchange, PD_TRAILER_REASON, err->reason);
    connect_hint_retry(exchange, err);
    if (err->code == PD_UNAUTHENTICATED)
        pd_http_add_header(exchange, "www-authenticate", "Bearer");
    pd_http_reply(exchange, http_status, "application/json", text.data, text.length);
}

static void finish_unary(struct bridge *bridge, const pd_error *status)
{
    if (status->code != PD_OK)
        reply_error(bridge->exchange, connect_http_status(status->code), status);
    else
        pd_http_reply(bridge->exchange, 200, bridge->dialect.content_type, bridge->answer.data,
                      bridge->answer.length);
}

/* The closing frame is JSON, whatever the messages are. */
static void send_closing_frame(pd_http_exchange *exchange, const pd_error *status)
{
    pd_auto(json_t) json_t *end = json_object();
    if (status->code != PD_OK)
        json_object_set_new(end, "error", error_json(status));
    if (status->code != PD_OK && *status->reason)
        json_object_set_new(end, "metadata",
                            json_pack("{s[s]}", PD_TRAILER_REASON, status->reason));
    pd_autobuffer pd_buffer text = {0};
    pd_buffer frame = {0};
    pd_json_print(end, 0, &text);
    envelope_append(&frame, ENVELOPE_END_OF_STREAM, &text);
    pd_stream_send_bytes(exchange->body, &frame);
}

static void finish_stream(struct bridge *bridge, const pd_error *status)
{
    bridge_respond(bridge);
    send_closing_frame(bridge->exchange, status);
    pd_http_finish(bridge->exchange);
}

static const struct dialect *find_dialect(const pd_http_exchange *exchange)
{
    static const struct dialect dialects[] = {
        {"application/json", .json = true, .finish = finish_unary},
        {"application/proto", .finish = finish_unary},
        {"application/connect+json", .enveloped = true, .json = true, .finish = finish_stream},
        {"application/connect+proto", .enveloped = true, .finish = finish_stream},
    };
    for (size_t i = 0; i < PD_COUNT(dialects); i++)
        if (pd_http_has_type(exchange, dialects[i].content_type))
            return &dialects[i];
    return NULL;
}

void connect_refuse(pd_http_exchange *exchange, const pd_error *err)
{
    const struct dialect *dialect = find_dialect(exchange);
    if (dialect && dialect->enveloped)
        finish_stream(&(struct bridge){.exchange = exchange, .dialect = *dialect}, err);
    else
        reply_error(exchange, connect_http_status(err->code), err);
}

/* Returns the request's dialect, or answers with plain HTTP that it has none that suits. */
static const struct dialect *negotiate(pd_http_exchange *exchange, const pd_method *method)
{
    const struct dialect *dialect = find_dialect(exchange);
    bool streams = method->client_streams || method->server_streams;
    pd_error err;
    if (!pd_text_equal(exchange->method, "POST")) {
        pd_error_set(&err, PD_UNIMPLEMENTED, "", "call %s with POST", method->name);
        pd_http_add_header(exchange, "allow", "POST");
        reply_error(exchange, 405, &err);
        return NULL;
    }
    if (!dialect || dialect->enveloped != streams) {
        const char *types = streams ? "application/connect+json, application/connect+proto"
                                    : "application/json, application/proto";
        pd_error_set(&err, PD_INVALID_ARGUMENT, "", "%s is %s, so Content-Type must be one of: %s",
                     method->name, streams ? "a stream" : "a unary call", types);
        pd_http_add_header(exchange, "accept-post", types);
        reply_error(exchange, 415, &err);
        return NULL;
    }
    return dialect;
}

static int check_head(const pd_http_exchange *exchange, int64_t *timeout_ms, pd_error *err)
{
    const char *version = pd_http_header_value(exchange, "connect-protocol-version");
    if (version && !pd_text_equal(version, "1"))
        return pd_fail(err, PD_INVALID_ARGUMENT, "Connect-Protocol-Version must be 1");
    const char *timeout = pd_http_header_value(exchange, "connect-timeout-ms");
    uint64_t value = 0;
    if (timeout && pd_parse_unsigned(timeout, MAX_TIMEOUT_MS, &value, NULL) < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "Connect-Timeout-Ms must be a number of up to 10 digits");
    *timeout_ms = timeout ? (int64_t)PD_MAX(value, 1) : 0;
    return 0;
}

pd_stream *connect_accept(pd_http_exchange *exchange, const pd_method *method,
                          const struct connect_options *options, int64_t *timeout_ms)
{
    const struct dialect *found = negotiate(exchange, method);
    pd_error err;
    if (!found)
        return NULL;
    struct dialect dialect = *found;
    const char *encoding = dialect.enveloped ? "connect-content-encoding" : "content-encoding";
    if (check_head(exchange, timeout_ms, &err) < 0 ||
        bridge_read_encoding(exchange, encoding, &dialect.gzip, &err) < 0) {
        connect_refuse(exchange, &err);
        return NULL;
    }
    dialect.unknown_fields =
        options->ignore_unknown_fields ? PD_JSON_IGNORE_UNKNOWN : PD_JSON_REFUSE_UNKNOWN;
    return bridge_start(exchange, method, &dialect);
}
