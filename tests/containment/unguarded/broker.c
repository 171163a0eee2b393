/* A grant serves any host, and a binding widens without its value. */
#include "common/policy/binding.h"
#include "services/credential-broker/grants.h"
#include "tests/containment/unguarded/unguarded.h"

REPLACES(grants_check)
int UNGUARDED(grants_check)(pd_grant_cache *grants, const char *text, const char *host,
                            int64_t now_ms, pd_egress_grant *grant, pd_arena *arena, pd_error *err)
{
    return pd_egress_grant_verify(NULL, text, now_ms, 0, grant, arena, err);
}

REPLACES(pd_binding_widening)
const char *UNGUARDED(pd_binding_widening)(const Paddock__V1__SecretBinding *before,
                                           const Paddock__V1__SecretBinding *after)
{
    return NULL;
}
