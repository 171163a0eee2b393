#include "common/oidc/oidc.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/base/text.h"
#include "common/http/url.h"
#include "common/token/jwk.h"
#include "common/web/fetch.h"

struct answer {
    bool may_refuse;
    pd_buffer body;
};

void pd_oidc_done(pd_oidc *provider)
{
    json_decref(pd_take(provider->discovered));
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return pd_text_equal(host, "localhost") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static int parse_url(const char *url, pd_arena *arena, pd_web_url *parsed, pd_error *err)
{
    if (!pd_web_url_parse(url, NULL, arena, parsed) || parsed->username ||
        !(parsed->secure || is_loopback(parsed->host)))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "it must be an https URL without a login, as in https://login.example.com");
    return 0;
}

int pd_oidc_check_url(const char *url, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    return parse_url(url, &arena, &(pd_web_url){0}, err);
}

static int check_status(void *user, const pd_fetch_reply *reply, pd_error *err)
{
    const struct answer *answer = user;
    long status = reply->status;
    if (status == 200 || (answer->may_refuse && status / 100 == 4 && status != 404))
        return 0;
    return pd_fail(err, status >= 500 ? PD_UNAVAILABLE : PD_FAILED_PRECONDITION,
                   "the answer has the status %ld%s", status,
                   status / 100 == 3 ? ", and redirects are not followed" : "");
}

static int gather(void *user, const void *data, size_t size, pd_error *err)
{
    struct answer *answer = user;
    if (size > PD_OIDC_MAX_ANSWER - answer->body.length)
        return pd_fail(err, PD_FAILED_PRECONDITION, "the answer has more than %zu KiB",
                       PD_OIDC_MAX_ANSWER / PD_KIB);
    pd_buffer_append(&answer->body, data, size);
    return 0;
}

static int fetch(const pd_oidc *provider, const char *url, const char *form, json_t **object,
                 pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct answer answer = {form != NULL};
    const char *headers[] = {"Accept: application/json",
                             form ? "Content-Type: application/x-www-form-urlencoded" : NULL, NULL};
    pd_fetch_request request = {.headers = headers,
                                .body = form,
                                .body_size = form ? strlen(form) : 0,
                                .timeout_ms = provider->timeout_ms,
                                .head = check_status,
                                .sink = gather,
                                .user = &answer};
    bool failed = parse_url(url, &arena, &request.url, err) < 0 ||
                  pd_fetch(provider->web, &request, &(pd_fetch_reply){0}, err) < 0;
    pd_autobuffer pd_buffer body = answer.body;
    if (failed || pd_json_parse(pd_buffer_text(&body), body.length, object, err) < 0)
        return pd_wrap(err, "%.200s", url);
    if (!json_is_object(*object))
        return pd_fail(err, PD_FAILED_PRECONDITION, "%.200s: the answer is no JSON object", url);
    return 0;
}

static int discover(pd_oidc *provider, pd_error *err)
{
    const char *issuer = provider->issuer;
    int length = (int)strlen(issuer);
    pd_autofree char *url = pd_format("%.*s/.well-known/openid-configuration",
                                      length - (length && issuer[length - 1] == '/'), issuer);
    pd_auto(json_t) json_t *document = NULL;
    if (fetch(provider, url, NULL, &document, err) < 0)
        return -1;
    const char *named = pd_json_member_text(document, "issuer");
    if (!pd_text_equal(named, issuer))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the provider calls itself '%.200s'; give the issuer exactly so",
                       named ? named : "");
    provider->discovered = pd_take(document);
    return 0;
}

int pd_oidc_find_endpoint(pd_oidc *provider, const char *endpoint, const char **url, pd_error *err)
{
    if (!provider->discovered && discover(provider, err) < 0)
        return -1;
    if (!(*url = pd_json_member_text(provider->discovered, endpoint)))
        return pd_fail(err, PD_FAILED_PRECONDITION, "the provider has no %s", endpoint);
    /* A provider that is elsewhere has no say over this machine's plain ports. */
    if (!pd_text_after(provider->issuer, "http:") && !pd_text_after(*url, "https:"))
        return pd_fail(err, PD_FAILED_PRECONDITION, "the provider's %s is not under TLS", endpoint);
    return 0;
}

json_t *pd_oidc_ask(pd_oidc *provider, const char *endpoint, const char *form, pd_error *err)
{
    const char *url;
    pd_auto(json_t) json_t *object = NULL;
    if (pd_oidc_find_endpoint(provider, endpoint, &url, err) < 0 ||
        fetch(provider, url, form, &object, err) < 0)
        return NULL;
    return pd_take(object);
}

void pd_oidc_add_field(pd_buffer *form, const char *name, const char *value)
{
    if (pd_text_empty(value))
        return;
    pd_buffer_printf(form, "%s%s=", form->length ? "&" : "", name);
    pd_url_encode(form, value, "-._~");
}

int pd_oidc_fail_as_told(const json_t *answer, const char *missing, pd_error *err)
{
    const char *error = pd_json_member_text(answer, "error");
    const char *description = pd_json_member_text(answer, "error_description");
    if (!error)
        return pd_fail(err, PD_FAILED_PRECONDITION, "the provider's answer has no %s", missing);
    return pd_fail(err, PD_UNAUTHENTICATED, "the provider says %.80s%s%.300s", error,
                   description ? ": " : "", description ? description : "");
}
