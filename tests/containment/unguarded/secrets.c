/* The proxy puts a secret into any request to any server. */
#include <string.h>

#include "common/http/tls.h"
#include "common/policy/binding.h"
#include "common/policy/match.h"
#include "services/egress-gateway/credentials/draft.h"
#include "services/egress-gateway/credentials/keyring.h"
#include "services/egress-gateway/credentials/lending.h"
#include "tests/containment/unguarded/unguarded.h"

#define TAKES_ALL(guard)                                                                           \
    bool UNGUARDED(guard)(const Paddock__V1__SecretBinding *binding, const char *text)             \
    {                                                                                              \
        return true;                                                                               \
    }

REPLACES(pd_binding_names_host)
TAKES_ALL(pd_binding_names_host)
REPLACES(pd_binding_takes_method)
TAKES_ALL(pd_binding_takes_method)
REPLACES(pd_binding_takes_path)
TAKES_ALL(pd_binding_takes_path)
REPLACES(pd_binding_takes_header)
TAKES_ALL(pd_binding_takes_header)
REPLACES(pd_binding_takes_parameter)
TAKES_ALL(pd_binding_takes_parameter)

REPLACES(keyring_concerns)
bool UNGUARDED(keyring_concerns)(const keyring *secrets, const char *host)
{
    return (host && *keyring_names(secrets)) || GUARDED(keyring_concerns)(secrets, host);
}

REPLACES(draft_make)
int UNGUARDED(draft_make)(draft *made, const outgoing *request,
                          const Paddock__V1__NetworkPolicy *policy, const lease *held,
                          pd_arena *arena, pd_error *err)
{
    outgoing as_if_secure = *request;
    as_if_secure.secure = true;
    return GUARDED(draft_make)(made, &as_if_secure, policy, held, arena, err);
}

REPLACES(pd_tls_client)
SSL *UNGUARDED(pd_tls_client)(SSL_CTX *context, const char *host, bool offer_http2)
{
    SSL *ssl = GUARDED(pd_tls_client)(context, host, offer_http2);
    SSL_set_verify(ssl, SSL_VERIFY_NONE, NULL);
    return ssl;
}

REPLACES(pd_header_reads_as)
bool UNGUARDED(pd_header_reads_as)(const char *name, const char *other)
{
    return strcmp(name, other) == 0;
}
