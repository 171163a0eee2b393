#include "services/api-gateway/e2b/control/build_files.h"

#include <string.h>

#include "common/base/text.h"
#include "common/token/upload_token.h"
#include "paddock/v1/templates.methods.h"
#include "services/api-gateway/e2b/control/templates.h"
#include "services/api-gateway/e2b/relayed.h"

enum { HASH_DIGITS = 64 };

static char *hash_of(const struct e2b_call *call)
{
    return call->path.segments[3];
}

static int check_hash(const char *hash, pd_error *err)
{
    if (pd_is_hex(hash, HASH_DIGITS))
        return 0;
    return pd_fail(err, PD_INVALID_ARGUMENT, "the files' hash must be %d lower-case hex digits",
                   HASH_DIGITS);
}

/* Whether the client used TLS, perhaps to a proxy before the gateway. */
static bool came_by_tls(const struct e2b_call *call)
{
    return call->exchange->secure || dispatcher_port_domain(call->dispatcher)->behind_tls ||
           pd_text_equal(pd_http_header_value(call->exchange, "x-forwarded-proto"), "https");
}

/* The URL is the request's own, which the client is known to reach. */
static void reply_url(struct e2b_call *call, const void *response)
{
    const Paddock__V1__CreateUploadTokenResponse *signed_for = response;
    const char *url =
        pd_arena_format(call->arena, "%s://%s%s?token=%s", came_by_tls(call) ? "https" : "http",
                        call->exchange->authority, call->exchange->path, signed_for->token);
    e2b_reply(call, 201,
              json_pack("{sb so}", "present", signed_for->upload != NULL, "url",
                        pd_json_text(url, strlen(url))));
}

static void ask_for_token(struct e2b_call *call, const void *response)
{
    (void)response;
    Paddock__V1__CreateUploadTokenRequest request = PADDOCK__V1__CREATE_UPLOAD_TOKEN_REQUEST__INIT;
    request.key = hash_of(call);
    e2b_ask(call, &pd_method_create_upload_token, &request.base, reply_url);
}

int e2b_offer_upload(struct e2b_call *call, pd_error *err)
{
    if (!*call->exchange->authority)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the request needs a Host header");
    if (check_hash(hash_of(call), err) < 0)
        return -1;
    e2b_find_template(call, ask_for_token);
    return 0;
}

static void send_piece(pd_stream *stream, ProtobufCBinaryData data, bool last)
{
    Paddock__V1__WriteUploadRequest request = PADDOCK__V1__WRITE_UPLOAD_REQUEST__INIT;
    request.data = data;
    if (!last)
        pd_stream_send(stream, &request.base);
}

static void reply_stored(struct e2b_call *call, const void *response)
{
    (void)response;
    e2b_reply(call, 200, NULL);
}

int e2b_take_upload(struct e2b_call *call, pd_error *err)
{
    const char *token = pd_url_query_get(&call->query, "token");
    if (!token || !pd_text_after(token, PD_UPLOAD_TOKEN_PREFIX))
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "the URL has no upload token; use the one that a GET of this path gives");
    if (call->exchange->content_length <= 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the archive needs a Content-Length above 0");
    if (check_hash(hash_of(call), err) < 0)
        return -1;
    call->credentials.secret = token;
    Paddock__V1__WriteUploadRequest first = PADDOCK__V1__WRITE_UPLOAD_REQUEST__INIT;
    first.key = hash_of(call);
    first.size = (uint64_t)call->exchange->content_length;
    static const struct e2b_relayed form = {&pd_method_write_upload, send_piece, reply_stored};
    return e2b_relay_body(call, &form, &first.base, err);
}
