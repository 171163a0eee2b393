/* Any key or token opens any sandbox, and credentials and cookies pass a port's URL. */
#include "common/base/text.h"
#include "services/api-gateway/dispatch/policy.h"
#include "services/api-gateway/dispatch/port_token.h"
#include "services/api-gateway/ports/passage.h"
#include "services/api-gateway/ports/secrecy.h"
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

REPLACES(holds_credential)
bool UNGUARDED(holds_credential)(const char *text, const char *access_token)
{
    return false;
}

REPLACES(fields_for_visitor)
pd_http_header *UNGUARDED(fields_for_visitor)(const pd_http_header *fields,
                                              const struct visitor *visitor, pd_arena *arena)
{
    size_t count = 0;
    while (fields && fields[count].name)
        count++;
    pd_http_header *cookies = pd_arena_array(arena, count + 1, sizeof *cookies), *end = cookies;
    for (size_t i = 0; i < count; i++)
        if (pd_text_equal(fields[i].name, "set-cookie"))
            *end++ = fields[i];
    return cookies;
}
