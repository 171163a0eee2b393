/* Providers: their normal form, and whom their rules admit as what. */
#pragma once

#include "common/json/json.h"
#include "paddock/v1/identity.pb-c.h"
#include "services/scheduler/policy/access.h"

#define MAX_PROVIDERS 32
#define MAX_PROVIDER_BYTES (96 * PD_KIB)
#define USUAL_SIGN_IN_HOURS 8
#define MAX_SIGN_IN_DAYS 7

/* Checks what an operator wrote, and fills in the defaults. It leaves tenants to the caller. */
int provider_normalize(Paddock__V1__Provider *provider, pd_arena *arena, pd_error *err);

/* Its text is in the arena, or the provider's. */
struct admission {
    const char *tenant_id; /* or "", and then `tenant_name` counts */
    const char *tenant_name;
    Paddock__V1__Role role;
    const pd_chain *chain; /* with the owner */
    int64_t max_lifetime_ms;
};

/* For the claims of a token that has been verified. `tenant` is the name of the one that its holder
 * asks for, or NULL. Fails with PD_UNAUTHENTICATED. */
int provider_admit(const Paddock__V1__Provider *provider, const json_t *claims, const char *tenant,
                   struct admission *admission, pd_arena *arena, pd_error *err);
