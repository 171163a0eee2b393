#include "services/scheduler/sign_in/discovery.h"

#include "common/oidc/oidc.h"
#include "common/token/jwk.h"

static int read_set(pd_web *web, const Paddock__V1__Provider *provider, pd_buffer *set,
                    pd_error *err)
{
    if (*provider->jwks) {
        pd_buffer_append_text(set, provider->jwks);
        return 0;
    }
    pd_autooidc pd_oidc asked = {web, provider->issuer, DISCOVERY_TIMEOUT_MS};
    pd_auto(json_t) json_t *answer = pd_oidc_ask(&asked, "jwks_uri", NULL, err);
    if (answer)
        pd_json_print(answer, 0, set);
    return answer ? 0 : -1;
}

const char *discovery_read_keys(pd_web *web, const Paddock__V1__Provider *provider, pd_arena *arena,
                                pd_error *err)
{
    pd_autobuffer pd_buffer set = {0};
    if (read_set(web, provider, &set, err) < 0)
        return NULL;
    pd_auto(json_t) json_t *keys = pd_jwks_parse(set.data, set.length, err);
    if (!keys) {
        pd_error_prefix(err, "jwks");
        return NULL;
    }
    return pd_arena_strdup(arena, pd_buffer_text(&set));
}
