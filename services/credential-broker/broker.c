#include "services/credential-broker/broker.h"

#include "common/base/text.h"
#include "services/credential-broker/keys/vault.h"

enum { MAX_TENANT_ID = 63 };

int broker_tenant_key(const struct broker *broker, const char *tenant_id, bool create,
                      struct tenant_key *key, pd_error *err)
{
    auto_keyring struct keyring keyring;
    if (keyring_load(broker->master_key_file, &keyring, err) < 0)
        return -1;
    return vault_get(broker->db, &keyring, tenant_id, create, key, err);
}

int broker_check_tenant_id(const char *tenant_id, pd_error *err)
{
    if (!pd_text_is_name(tenant_id, MAX_TENANT_ID))
        return pd_fail(err, PD_INVALID_ARGUMENT, "tenant_id must be a tenant's id");
    return 0;
}
