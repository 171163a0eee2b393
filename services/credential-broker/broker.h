/* What the broker's services share. */
#pragma once

#include "common/db/db.h"
#include "common/rpc/server.h"
#include "services/credential-broker/grants.h"
#include "services/credential-broker/keys/wrap.h"

struct broker {
    pd_db *db;
    const char *master_key_file; /* read for each call, so a change to it needs no restart */
    pd_grant_cache *grants;
    struct issuer *issuer;
};

/* As vault_get, with the master keys that the file holds now. */
int broker_tenant_key(const struct broker *broker, const char *tenant_id, bool create,
                      struct tenant_key *key, pd_error *err);

int broker_check_tenant_id(const char *tenant_id, pd_error *err);

/* `broker` must outlast the server. */
void broker_serve_keys(struct broker *broker, pd_rpc_server *server);
void broker_serve_secrets(struct broker *broker, pd_rpc_server *server);
void broker_serve_credentials(struct broker *broker, pd_rpc_server *server);
void broker_serve_issuers(struct broker *broker, pd_rpc_server *server);
