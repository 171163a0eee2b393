#include "services/api-gateway/ports/replies.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/http/url.h"
#include "common/json/json.h"

struct refusal {
    const char *reason;
    int status;
    const char *headline;
};

/* E2B's SDKs look for these statuses, and for the words of the first three. */
static const struct refusal refusals[] = {
    {PD_REASON_PORT_NOT_OPEN, 502, "The sandbox is running but port is not open"},
    {PD_REASON_SANDBOX_NOT_FOUND, 502, "The sandbox was not found"},
    {PD_REASON_SANDBOX_NOT_RUNNING, 502, "The sandbox was not found"},
    {PD_REASON_PORT_TOKEN_INVALID, 403, "The port needs a valid token"},
    {PD_REASON_RATE_LIMITED, 429, "There are too many requests"},
    {PD_REASON_SERVER_FAILED, 502, "The server in the sandbox gave no usable answer"},
};

/* The visitor may be anyone, and the other errors may tell of the fleet. */
static struct refusal classify(const pd_error *err, const char **detail)
{
    *detail = pd_error_is(err, PD_REASON_SANDBOX_NOT_RUNNING) ? "it is paused, or has failed"
                                                              : err->message;
    for (size_t i = 0; i < PD_COUNT(refusals); i++)
        if (pd_error_is(err, refusals[i].reason))
            return refusals[i];
    if (err->code == PD_INVALID_ARGUMENT)
        return (struct refusal){"", 400, "The request is not valid"};
    if (err->code == PD_DEADLINE_EXCEEDED) {
        *detail = "its server took no connection in time";
        return (struct refusal){"", 504, "The sandbox did not answer"};
    }
    *detail = "it may be moving, or its host may be down or full; try again";
    return (struct refusal){"", 503, "The sandbox cannot be reached"};
}

static json_t *text_of(const char *text)
{
    return pd_json_text(text, strlen(text));
}

void reply_refusal(pd_http_exchange *exchange, const struct visitor *visitor, const pd_error *err)
{
    const char *detail;
    struct refusal refusal = classify(err, &detail);
    bool as_text = pd_http_lists(exchange->headers, "accept", "text/html");
    pd_autobuffer pd_buffer body = {0};
    if (as_text) {
        /* A person is not told that a paused sandbox was not found. */
        bool stopped = pd_error_is(err, PD_REASON_SANDBOX_NOT_RUNNING);
        pd_buffer_printf(&body, "Paddock: %s.\n\n%s\n",
                         stopped ? "The sandbox is not running" : refusal.headline, detail);
    } else {
        pd_auto(json_t) json_t *object = json_pack(
            "{si ss so ss so sI}", "code", refusal.status, "message", refusal.headline, "detail",
            text_of(detail), "reason", refusal.reason, "sandboxId",
            text_of(visitor->address.sandbox_id), "port", (json_int_t)visitor->address.port);
        pd_json_print(object, 0, &body);
    }
    pd_http_add_header(exchange, "paddock-reason", *refusal.reason ? refusal.reason : "OTHER");
    pd_http_add_header(exchange, "cache-control", "no-store");
    pd_http_add_header(exchange, "x-content-type-options", "nosniff");
    if (refusal.status == 429 || refusal.status == 503)
        pd_http_add_header(exchange, "retry-after", "1");
    pd_http_reply(exchange, refusal.status,
                  as_text ? "text/plain; charset=utf-8" : "application/json", body.data,
                  body.length);
}

void reply_with_cookie(pd_http_exchange *exchange, const struct visitor *visitor)
{
    /* On a public port nothing has checked the token. */
    pd_autobuffer pd_buffer cookie = {0};
    pd_buffer_append_text(&cookie, visitor->secure ? SECURE_PORT_COOKIE "=" : PORT_COOKIE "=");
    pd_url_encode(&cookie, visitor->token, "_");
    /* A partitioned cookie also works in a frame of another site's page. */
    pd_buffer_printf(&cookie, "; Path=/; HttpOnly; %s",
                     visitor->secure ? "Secure; SameSite=None; Partitioned" : "SameSite=Lax");
    pd_http_add_header(exchange, "set-cookie", pd_buffer_text(&cookie));
    /* Whole, since a path such as //example.com would lead elsewhere. */
    pd_http_add_header(exchange, "location",
                       pd_arena_format(&exchange->arena, "%s://%s%s",
                                       visitor->secure ? "https" : "http", exchange->authority,
                                       visitor->target));
    pd_http_add_header(exchange, "cache-control", "no-store");
    pd_http_reply(exchange, 303, NULL, "", 0);
}
