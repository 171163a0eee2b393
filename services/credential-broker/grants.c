#include "services/credential-broker/grants.h"

#include <stdlib.h>

#include "common/base/lock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/message/message.h"

enum { MAX_REMEMBERED = 8192 };

struct grants {
    const pd_token_key *key;
    pd_monitor monitor;
    pd_map verified; /* by their text */
    pd_arena arena;
};

grants *grants_new(const pd_token_key *key)
{
    grants *verifier = pd_new(grants);
    verifier->key = key;
    pd_monitor_init(&verifier->monitor);
    return verifier;
}

static void forget(grants *verifier)
{
    pd_map_done(&verifier->verified, NULL);
    pd_arena_done(&verifier->arena);
}

void grants_free(grants *verifier)
{
    if (!verifier)
        return;
    forget(verifier);
    pd_monitor_done(&verifier->monitor);
    free(verifier);
}

static pd_egress_grant copy_of(const pd_egress_grant *grant, pd_arena *arena)
{
    size_t count = 0;
    while (grant->secret_names[count])
        count++;
    const char **names = pd_arena_array(arena, count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = pd_arena_strdup(arena, grant->secret_names[i]);
    pd_egress_grant copy = {grant->sandbox, names, pd_arena_strdup(arena, grant->owner)};
    copy.chain = pd_message_copy(arena, &grant->chain->base);
    copy.tokens = pd_arena_strdup(arena, grant->tokens);
    copy.sandbox.tenant_id = pd_arena_strdup(arena, grant->sandbox.tenant_id);
    copy.sandbox.sandbox_id = pd_arena_strdup(arena, grant->sandbox.sandbox_id);
    copy.sandbox.host_id = pd_arena_strdup(arena, grant->sandbox.host_id);
    return copy;
}

static bool recall(grants *verifier, const char *text, int64_t now_ms, pd_egress_grant *grant,
                   pd_arena *arena)
{
    PD_LOCK(&verifier->monitor);
    const pd_egress_grant *kept = pd_map_get(&verifier->verified, text);
    if (!kept || now_ms >= kept->sandbox.expire_ms)
        return false;
    *grant = copy_of(kept, arena);
    return true;
}

static void remember(grants *verifier, const char *text, const pd_egress_grant *grant)
{
    PD_LOCK(&verifier->monitor);
    if (verifier->verified.count == MAX_REMEMBERED)
        forget(verifier);
    pd_egress_grant *kept = pd_arena_new(&verifier->arena, pd_egress_grant);
    *kept = copy_of(grant, &verifier->arena);
    pd_map_put(&verifier->verified, text, kept);
}

int grants_check(grants *verifier, const char *text, const char *host, int64_t now_ms,
                 pd_egress_grant *grant, pd_arena *arena, pd_error *err)
{
    if (!recall(verifier, text, now_ms, grant, arena)) {
        if (pd_egress_grant_verify(verifier->key, text, now_ms, 0, grant, arena, err) < 0)
            return -1;
        remember(verifier, text, grant);
    }
    if (pd_text_empty(host) || !pd_text_equal(grant->sandbox.host_id, host))
        return pd_fail(err, PD_PERMISSION_DENIED, "the grant is for another host than '%s'", host);
    return 0;
}
