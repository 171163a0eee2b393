#include "services/api-gateway/sign_in.h"

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "common/stream/unary.h"
#include "paddock/internal/v1/browser.methods.h"
#include "services/api-gateway/protocol/connect.h"

#define JSON_TYPE "application/json"
#define MAX_BODY (16 * PD_KIB)

/* It lives in its exchange's arena. */
struct newcomer {
    struct dispatcher *dispatcher;
    pd_http_exchange *exchange;
    const pd_method *method;
    pd_buffer body;
    bool has_asked;
};

/* Other failures may name internal addresses, and the caller may be anyone. */
static bool may_be_shown(const pd_error *err)
{
    return err->code == PD_INVALID_ARGUMENT || err->code == PD_NOT_FOUND ||
           err->code == PD_UNAUTHENTICATED || err->code == PD_FAILED_PRECONDITION ||
           pd_error_is(err, PD_REASON_RATE_LIMITED) ||
           pd_error_is(err, PD_REASON_PROVIDER_UNAVAILABLE);
}

static void answer(void *exchange, const void *response, const pd_error *err)
{
    static const pd_error away = {PD_UNAVAILABLE, .message = "nobody can sign in now; try again"};
    if (!response) {
        connect_refuse(exchange, may_be_shown(err) ? err : &away);
        return;
    }
    pd_auto(json_t) json_t *value = pd_json_from_message(response, 0);
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(value, 0, &text);
    pd_http_add_header(exchange, "cache-control", "no-store");
    pd_http_reply(exchange, 200, JSON_TYPE, text.data, text.length);
}

static int ask(struct newcomer *self, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_auto(json_t) json_t *value = NULL;
    ProtobufCMessage *request;
    if (pd_json_parse(pd_buffer_text(&self->body), self->body.length, &value, err) < 0 ||
        pd_json_to_message(self->method->request, value, PD_JSON_REFUSE_UNKNOWN, &arena, &request,
                           err) < 0)
        return -1;
    pd_unary_start(dispatcher_sign_in_browser(self->dispatcher, self->method, self->exchange->peer),
                   request, self->method->response, 0, answer, self->exchange);
    return 0;
}

static void read_request(void *user)
{
    struct newcomer *self = user;
    if (self->has_asked)
        return;
    pd_error err;
    int result = pd_http_collect(self->exchange, MAX_BODY, &self->body, &self->has_asked, &err);
    if (result == 0 && !self->has_asked)
        return;
    if (result == 0)
        result = ask(self, &err);
    pd_buffer_done(&self->body);
    if (result < 0)
        connect_refuse(self->exchange, &err);
}

static const pd_method *find_method(const char *path)
{
    if (pd_text_equal(path, "/sign-in/providers"))
        return &pd_method_list_browser_providers;
    return pd_text_equal(path, "/sign-in/token") ? &pd_method_redeem_code : NULL;
}

bool sign_in_handle(struct dispatcher *dispatcher, pd_http_exchange *exchange)
{
    static const pd_error not_json = {PD_INVALID_ARGUMENT, .message = "POST it as " JSON_TYPE};
    const pd_method *method = find_method(exchange->path);
    if (!method)
        return false;
    if (!pd_text_equal(exchange->method, "POST") || !pd_http_has_type(exchange, JSON_TYPE)) {
        connect_refuse(exchange, &not_json);
        return true;
    }
    struct newcomer *self = pd_arena_new(&exchange->arena, struct newcomer);
    *self = (struct newcomer){dispatcher, exchange, method};
    pd_stream_watch(exchange->body, read_request, self);
    return true;
}
