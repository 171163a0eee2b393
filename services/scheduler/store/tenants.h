/* The table of tenants. Records that are read live in `arena`. */
#pragma once

#include "common/call/page.h"
#include "common/db/db.h"
#include "paddock/v1/tenants.pb-c.h"

/* Sets `tenant` to NULL if the name is taken. */
int tenants_add(pd_db_transaction *transaction, const char *name, Paddock__V1__Tenant **tenant,
                pd_arena *arena, pd_error *err);

/* By id, or else by name. Sets `tenant` to NULL if there is none. */
int tenants_find(pd_db_transaction *transaction, const char *id_or_name,
                 Paddock__V1__Tenant **tenant, pd_arena *arena, pd_error *err);

/* Fails with PD_NOT_FOUND, or keeps the tenant from being deleted until the transaction ends. */
int tenants_hold(pd_db_transaction *transaction, const char *id, pd_error *err);

/* Queues its settings. */
void tenants_save(pd_db_transaction *transaction, const Paddock__V1__Tenant *tenant);

/* Queues the removal of the tenant, its keys and its sandboxes' records. */
void tenants_remove(pd_db_transaction *transaction, const char *id);

/* By name. Gives up to one more than the page's size. */
int tenants_list(pd_db_transaction *transaction, const pd_page *page,
                 Paddock__V1__Tenant ***tenants, size_t *count, pd_arena *arena, pd_error *err);

int tenants_purges_on_delete(pd_db *db, const char *id, bool *purges, pd_error *err);
