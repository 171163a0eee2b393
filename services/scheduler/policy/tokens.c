#include "services/scheduler/policy/tokens.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/policy/secret_name.h"

int tokens_check_audience(const char *audience, pd_error *err)
{
    size_t length = 0;
    while (isgraph((unsigned char)audience[length]))
        length++;
    if (length == 0 || audience[length] || length > MAX_AUDIENCE)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "an audience is 1 to %d ASCII characters without spaces, as in "
                       "sts.amazonaws.com",
                       MAX_AUDIENCE);
    return 0;
}

int tokens_adopt(pd_string_map given, sandbox_makeup *makeup, pd_arena *arena, pd_error *err)
{
    if (given.count > MAX_SANDBOX_TOKENS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "tokens: a sandbox may have %d",
                       MAX_SANDBOX_TOKENS);
    makeup->n_tokens = 0;
    makeup->tokens = NULL;
    for (size_t i = 0; i < given.count; i++) {
        const pd_string_pair *token = given.pairs[i];
        if (pd_token_name_check(token->key, err) < 0)
            return pd_wrap(err, "tokens");
        if (tokens_audience(makeup, token->key))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "tokens: '%s' is given twice; letter case does not count", token->key);
        if (tokens_check_audience(token->value, err) < 0)
            return pd_wrap(err, "tokens[%s]", token->key);
        pd_message_put(&makeup->base, "tokens", token->key, token->value, arena);
    }
    return 0;
}

const char *tokens_audience(const sandbox_makeup *makeup, const char *name)
{
    for (size_t i = 0; i < makeup->n_tokens; i++)
        if (strcasecmp(makeup->tokens[i]->key, name) == 0)
            return makeup->tokens[i]->value;
    return NULL;
}

const char *tokens_for_grant(const sandbox_makeup *makeup, const network_policy *policy,
                             pd_arena *arena)
{
    pd_autobuffer pd_buffer lines = {0};
    for (const char **each = pd_policy_lease_names(policy, arena); *each; each++) {
        const char *name = pd_text_after(*each, PD_TOKEN_LEASE_PREFIX);
        const char *audience = name ? tokens_audience(makeup, name) : NULL;
        if (audience)
            pd_buffer_printf(&lines, "%s %s\n", name, audience);
    }
    return pd_arena_strdup(arena, pd_buffer_text(&lines));
}
