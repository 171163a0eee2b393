/* Any key or token opens any sandbox. */
#include "services/api-gateway/dispatch/policy.h"
#include "services/api-gateway/dispatch/port_token.h"
#include "tests/containment/unguarded/unguarded.h"

REPLACES(policy_check_key)
int UNGUARDED(policy_check_key)(const sandbox_record *sandbox, const char *sandbox_id,
                                const key_record *key, pd_error *err)
{
    return 0;
}

REPLACES(policy_check_token)
int UNGUARDED(policy_check_token)(const sandbox_record *sandbox, const char *token, pd_error *err)
{
    return 0;
}

REPLACES(port_token_check)
int UNGUARDED(port_token_check)(const sandbox_record *sandbox, uint32_t port, const char *token,
                                int64_t wall_ms, pd_error *err)
{
    return 0;
}
