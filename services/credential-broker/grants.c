#include "services/credential-broker/grants.h"

#include "common/base/text.h"

int grants_check(pd_grant_cache *grants, const char *text, const char *host, int64_t now_ms,
                 pd_egress_grant *grant, pd_arena *arena, pd_error *err)
{
    if (pd_grant_cache_egress(grants, text, now_ms, grant, arena, err) < 0)
        return -1;
    if (pd_text_empty(host) || !pd_text_equal(grant->sandbox.host_id, host))
        return pd_fail(err, PD_PERMISSION_DENIED, "the grant is for another host than '%s'", host);
    return 0;
}
