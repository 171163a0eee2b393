/* Asking an OpenID Connect provider. Each call blocks. */
#pragma once

#include "common/json/json.h"
#include "common/web/web.h"

#define PD_OIDC_MAX_ANSWER (256 * PD_KIB)
#define PD_OIDC_USUAL_SCOPES "openid email profile"

typedef struct pd_oidc {
    pd_web *web;
    const char *issuer;
    int64_t timeout_ms; /* for each request */
    json_t *discovered; /* its configuration, once that has been read */
} pd_oidc;

void pd_oidc_done(pd_oidc *provider);
#define pd_autooidc pd_cleanup(pd_oidc_done)

/* Whether a provider may be asked there: under TLS, or on this machine. */
int pd_oidc_check_url(const char *url, pd_error *err);

/* The URL that its configuration has as `endpoint`. It lasts as long as `provider`. */
int pd_oidc_find_endpoint(pd_oidc *provider, const char *endpoint, const char **url, pd_error *err);

/* Gets the URL that its configuration has as `endpoint`, such as "jwks_uri". With a `form`, it
 * posts that, and then an answer with a status of 4xx but 404 is no failure: OAuth's errors come
 * so. The result is a new reference to an object. */
json_t *pd_oidc_ask(pd_oidc *provider, const char *endpoint, const char *form, pd_error *err);

/* Appends a field to a form, unless its value is NULL or empty. */
void pd_oidc_add_field(pd_buffer *form, const char *name, const char *value);

/* Fails for an answer that lacks the member `missing`: with PD_UNAUTHENTICATED and the provider's
 * own words, if it has any. */
int pd_oidc_fail_as_told(const json_t *answer, const char *missing, pd_error *err);
