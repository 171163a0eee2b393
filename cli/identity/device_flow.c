#include "cli/identity/device_flow.h"

#include <stdlib.h>

#include "cli/frame/input.h"
#include "cli/frame/output.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/oidc/oidc.h"
#include "common/token/jwk.h"

#define SYSTEM_CAS "/etc/ssl/certs/ca-certificates.crt"

enum { TIMEOUT_MS = 30000, USUAL_INTERVAL = 5, MAX_INTERVAL = 60, MAX_WAIT = 1800 };

/* Some providers give even a public client a secret, and ask for it. */
static void add_client(pd_buffer *form, const device_flow *flow)
{
    pd_oidc_add_field(form, "client_id", flow->client_id);
    pd_oidc_add_field(form, "client_secret", getenv("PADDOCK_CLIENT_SECRET"));
}

static int64_t seconds_in(const json_t *answer, const char *name, int64_t usual, int64_t most)
{
    int64_t seconds = json_integer_value(json_object_get(answer, name));
    return seconds > 0 ? PD_MIN(seconds, most) : usual;
}

static int invite(const json_t *offer, pd_error *err)
{
    const char *code = pd_json_member_text(offer, "user_code"), *url = NULL;
    /* The last is Google's spelling. */
    const char *names[] = {"verification_uri_complete", "verification_uri", "verification_url"};
    for (size_t i = 0; !url && i < PD_COUNT(names); i++)
        url = pd_json_member_text(offer, names[i]);
    if (!code || !url || !pd_json_member_text(offer, "device_code"))
        return pd_oidc_fail_as_told(offer, "device_code, user_code or verification_uri", err);
    cli_line(stderr, "Open %s and confirm the code %s", url, code);
    return 0;
}

static int await_token(pd_oidc *provider, const device_flow *flow, const json_t *offer,
                       const char **token, pd_arena *arena, pd_error *err)
{
    pd_autobuffer pd_buffer form = {0};
    add_client(&form, flow);
    pd_oidc_add_field(&form, "grant_type", "urn:ietf:params:oauth:grant-type:device_code");
    pd_oidc_add_field(&form, "device_code", pd_json_member_text(offer, "device_code"));
    int64_t interval = seconds_in(offer, "interval", USUAL_INTERVAL, MAX_INTERVAL);
    int64_t end_ms = pd_monotonic_ms() + 1000 * seconds_in(offer, "expires_in", MAX_WAIT, MAX_WAIT);
    while (pd_monotonic_ms() < end_ms) {
        pd_sleep_ms(1000 * interval);
        pd_auto(json_t) json_t *answer =
            pd_oidc_ask(provider, "token_endpoint", pd_buffer_text(&form), err);
        if (!answer && err->code != PD_UNAVAILABLE)
            return -1;
        if ((*token = pd_json_member_text(answer, "id_token"))) {
            *token = pd_arena_strdup(arena, *token);
            return 0;
        }
        const char *error = pd_json_member_text(answer, "error");
        if (!answer || pd_text_equal(error, "slow_down"))
            interval = PD_MIN(interval + USUAL_INTERVAL, MAX_INTERVAL);
        else if (!pd_text_equal(error, "authorization_pending"))
            return pd_oidc_fail_as_told(answer, "id_token; the scopes must include openid", err);
    }
    return pd_fail(err, PD_DEADLINE_EXCEEDED, "the code was not confirmed in time; log in again");
}

const char *device_flow_run(const device_flow *flow, pd_arena *arena, pd_error *err)
{
    const char *cas = read_variable("SSL_CERT_FILE");
    pd_web_settings settings = {.proxy = read_variable("https_proxy"),
                                .proxy_exceptions = read_variable("no_proxy"),
                                .system_cas = cas ? cas : SYSTEM_CAS};
    pd_auto(pd_web) pd_web *web = pd_web_new(&settings, err);
    if (!web)
        return NULL;
    pd_autooidc pd_oidc provider = {web, flow->issuer, TIMEOUT_MS};
    pd_autobuffer pd_buffer form = {0};
    add_client(&form, flow);
    pd_oidc_add_field(&form, "scope", flow->scopes ? flow->scopes : PD_OIDC_USUAL_SCOPES);
    pd_auto(json_t) json_t *offer =
        pd_oidc_ask(&provider, "device_authorization_endpoint", pd_buffer_text(&form), err);
    const char *token;
    if (!offer || invite(offer, err) < 0 ||
        await_token(&provider, flow, offer, &token, arena, err) < 0)
        return NULL;
    return token;
}
