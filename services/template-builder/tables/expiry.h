/* Removing what nobody uses, for all tenants. Any number of replicas may do it at once. */
#pragma once

#include "services/template-builder/settings.h"
#include "services/template-builder/tables/scope.h"

int expiry_remove_rows(pd_db *db, const struct lifetimes *keep, pd_error *err);

typedef int snapshots_release(void *user, const char *tenant_id, char **ids, size_t count,
                              pd_error *err);

/* Lets go of some held snapshots that no row refers to. They stay held if `release` fails.
 * 1, or 0 if there were none. */
int expiry_release_some(pd_db *db, snapshots_release *release, void *user, pd_error *err);

/* `strays` gets the indexes of those ids that are not held. */
int expiry_find_strays(const struct scope *scope, const pd_db_value *ids, size_t count,
                       pd_db_rows *strays, pd_error *err);
