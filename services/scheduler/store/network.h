/* The tables of rule sets and ceilings, and tenants' network grants. Records that are read live in
 * `arena`. Each change gives what it concerns a new revision. */
#pragma once

#include "common/call/page.h"
#include "common/db/db.h"
#include "services/scheduler/policy/network.h"

/* Queued first, it has all that a transaction reads come from one instant. */
void network_begin_reading(pd_db_transaction *transaction);

/* Those of `names`, which has commas between them, that exist. Once locked, they cannot be deleted
 * until the transaction ends. */
int rule_sets_peek(pd_db_transaction *transaction, const char *names, struct rule_set_list *list,
                   pd_arena *arena, pd_error *err);
int rule_sets_lock(pd_db_transaction *transaction, const char *names, struct rule_set_list *list,
                   pd_arena *arena, pd_error *err);

/* By name. `more` says whether any follow; large sets end a page early. */
int rule_sets_list(pd_db *db, const pd_page *page, struct rule_set_list *list, bool *more,
                   pd_arena *arena, pd_error *err);

int rule_sets_save(pd_db_transaction *transaction, const Paddock__V1__RuleSet *set, pd_error *err);

/* Fails if there is none, or while a ceiling or a sandbox that is not deleted includes it. */
int rule_sets_remove(pd_db_transaction *transaction, const char *name, pd_error *err);

/* Queued. `tenant_id` is NULL for the installation's. Without a policy, it is removed. */
void ceilings_save(pd_db_transaction *transaction, const char *tenant_id,
                   const Paddock__V1__Ceiling *ceiling);

/* Queued. */
void network_save_grant(pd_db_transaction *transaction, const char *tenant_id,
                        const Paddock__V1__NetworkGrant *grant);

int network_find_bounds(pd_db_transaction *transaction, const char *tenant_id,
                        struct bounds *bounds, pd_arena *arena, pd_error *err);

/* What a policy comes to within these bounds, with its rule sets as they are now. */
effective_policy *network_resolve(pd_db_transaction *transaction, const network_policy *policy,
                                  const struct bounds *bounds, pd_arena *arena, pd_error *err);

/* A sandbox for which a host should have a VM. */
struct carried {
    const char *id;
    const char *tenant_id;
    const char *owner;
    const char *tree_id;
    bool has_budget;
    uint32_t generation;
    bool runs;             /* and is not still starting */
    const char *revisions; /* changes whenever its effective policy may have */
};

struct carried_list {
    struct carried *items;
    size_t count;
};

/* Those of `ids`, which has commas between them, that are on this host. */
int network_find_carried(pd_db_transaction *transaction, const char *host_id, const char *ids,
                         struct carried_list *list, pd_arena *arena, pd_error *err);
