/* The bodies and queries of /secrets as native requests, and secrets as its JSON. */
#pragma once

#include "common/http/url.h"
#include "common/json/json.h"
#include "paddock/v1/secrets.pb-c.h"

/* With a name and "}" after it, it stands for a secret in a header's value. */
#define E2B_SECRET_OPEN "${e2b.secrets."

/* These fill `request`, which is initialised, from `arena`. They may change `body`. */
int e2b_read_new_secret(json_t *body, pd_arena *arena, Paddock__V1__CreateSecretRequest *request,
                        pd_error *err);
int e2b_read_secret_update(json_t *body, pd_arena *arena, Paddock__V1__UpdateSecretRequest *request,
                           pd_error *err);
int e2b_read_secret_list(const pd_url_query *query, Paddock__V1__ListSecretsRequest *request,
                         pd_error *err);

/* The query of a request for one secret. */
int e2b_read_secret_query(const pd_url_query *query, bool *with_placeholder, pd_error *err);

json_t *e2b_describe_secret(const Paddock__V1__Secret *secret, bool with_placeholder);
