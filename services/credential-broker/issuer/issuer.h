/* Signs sandboxes' identity tokens, for any number of threads. A gateway asks for the same ones
 * twice a second, so their signatures are remembered. */
#pragma once

#include "common/token/egress_grant.h"
#include "paddock/internal/v1/broker.pb-c.h"
#include "services/credential-broker/issuer/keys.h"

typedef struct issuer issuer;

/* `url` is the setting, which may be NULL, and must outlast the result. */
issuer *issuer_new(const char *url, pd_error *err);
void issuer_free(issuer *self);
PD_DEFINE_CLEANUP(issuer, issuer_free)

/* The setting. Without it this fails, and says what to set. `self` may be NULL. */
const char *issuer_base_url(const issuer *self, pd_error *err);

/* Gives the tenant's signing key, which it makes if there is none yet. */
int issuer_prepare(const struct broker *broker, const char *tenant_id, struct issuer_key *key,
                   pd_arena *arena, pd_error *err);

/* Adds each token that the grant names to a response that has room for a policy's most, in the form
 * of a secret that a header rule may send to any host. `now` is in seconds since the Unix epoch. */
int issuer_lease(const struct broker *broker, const pd_egress_grant *grant, int64_t now,
                 Paddock__Internal__V1__LeaseSecretsResponse *response, pd_arena *arena,
                 pd_error *err);
