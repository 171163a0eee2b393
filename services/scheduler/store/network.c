#include "services/scheduler/store/network.h"

#include "common/base/reason.h"
#include "common/message/message.h"
#include "services/scheduler/store/cells.h"

#define SELECT_NAMED "SELECT rule_set FROM rule_sets WHERE name = ANY (string_to_array($1, ','))"

void network_begin_reading(pd_db_transaction *transaction)
{
    pd_db_queue(transaction,
                PD_SQL_PLAIN("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"));
}

/* It also makes changes to the same things take turns. */
static void revise(pd_db_transaction *transaction, const char *tenant_id)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_value revision = pd_db_text(new_id(&arena));
    if (tenant_id)
        pd_db_queue(transaction, PD_SQL("UPDATE tenants SET network_revision = $1 WHERE id = $2",
                                        revision, pd_db_text(tenant_id)));
    else
        pd_db_queue(transaction, PD_SQL("UPDATE installation SET network_revision = $1", revision));
}

static int read_sets(pd_db_rows *rows, struct rule_set_list *list, pd_arena *arena, pd_error *err)
{
    *list = (struct rule_set_list){pd_arena_array(arena, rows->count, sizeof *list->items)};
    while (list->count < rows->count)
        if (next_message(rows, &paddock__v1__rule_set__descriptor, &list->items[list->count++],
                         arena, err) < 0)
            return -1;
    return 0;
}

static int query_named(pd_db_transaction *transaction, const char *sql, const char *names,
                       struct rule_set_list *list, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows = {0};
    if (*names && pd_db_query(transaction, PD_SQL(sql, pd_db_text(names)), arena, &rows, err) < 0)
        return -1;
    return read_sets(&rows, list, arena, err);
}

int rule_sets_peek(pd_db_transaction *transaction, const char *names, struct rule_set_list *list,
                   pd_arena *arena, pd_error *err)
{
    return query_named(transaction, SELECT_NAMED, names, list, arena, err);
}

int rule_sets_lock(pd_db_transaction *transaction, const char *names, struct rule_set_list *list,
                   pd_arena *arena, pd_error *err)
{
    return query_named(transaction, SELECT_NAMED " FOR KEY SHARE", names, list, arena, err);
}

int rule_sets_list(pd_db *db, const pd_page *page, struct rule_set_list *list, bool *more,
                   pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        "SELECT rule_set, position < total FROM ("
        "  SELECT rule_set, row_number() OVER so_far AS position, count(*) OVER () AS total,"
        "    sum(length(rule_set)) OVER so_far AS bytes"
        "  FROM rule_sets WHERE name > coalesce($1, '') WINDOW so_far AS (ORDER BY name)) later "
        "WHERE position = 1 OR (position <= $2 AND bytes <= $3) ORDER BY position";
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL(sql, pd_db_text(page->after_name), pd_db_int((int64_t)page->size),
                         pd_db_int(MAX_BATCH_BYTES)),
                  arena, &rows, err) < 0)
        return -1;
    *list = (struct rule_set_list){pd_arena_array(arena, rows.count, sizeof *list->items)};
    for (*more = false; list->count < rows.count; *more = pd_db_next_bool(&rows))
        if (next_message(&rows, &paddock__v1__rule_set__descriptor, &list->items[list->count++],
                         arena, err) < 0)
            return -1;
    return 0;
}

int rule_sets_save(pd_db_transaction *transaction, const Paddock__V1__RuleSet *set, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    revise(transaction, NULL);
    pd_db_queue(transaction, PD_SQL("INSERT INTO rule_sets VALUES ($1, $2) "
                                    "ON CONFLICT (name) DO UPDATE SET rule_set = $2",
                                    pd_db_text(set->name), message_value(set, &arena)));
    pd_db_rows rows;
    if (pd_db_query(transaction, PD_SQL_PLAIN("SELECT count(*) FROM rule_sets"), &arena, &rows,
                    err) < 0)
        return -1;
    if (pd_db_next_int(&rows) > MAX_RULE_SETS)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "there are %d rule sets already; delete some",
                       MAX_RULE_SETS);
    return 0;
}

/* The deletion waits for those who have locked the set, so the search that follows finds them. */
int rule_sets_remove(pd_db_transaction *transaction, const char *name, pd_error *err)
{
    static const char find_user[] =
        "SELECT coalesce('a ceiling of tenant ' || (SELECT name FROM tenants WHERE id = tenant_id),"
        "  'the installation''s ceiling') FROM ceilings WHERE $1 = ANY (rule_sets) UNION ALL "
        "SELECT 'sandbox ' || id FROM sandboxes WHERE state <> 'deleted' AND $1 = ANY (rule_sets) "
        "LIMIT 1";
    pd_autoarena pd_arena arena = {0};
    pd_db_rows removed, users;
    if (pd_db_query(
            transaction,
            PD_SQL("DELETE FROM rule_sets WHERE name = $1 RETURNING name", pd_db_text(name)),
            &arena, &removed, err) < 0 ||
        pd_db_query(transaction, PD_SQL(find_user, pd_db_text(name)), &arena, &users, err) < 0)
        return -1;
    if (removed.count == 0)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_RULE_SET_NOT_FOUND,
                              "rule set '%.80s' was not found", name);
    if (users.count > 0)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_RULE_SET_IN_USE,
                              "%s includes the rule set %s; change or delete that first",
                              pd_db_next_text(&users), name);
    return 0;
}

void ceilings_save(pd_db_transaction *transaction, const char *tenant_id,
                   const Paddock__V1__Ceiling *ceiling)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_value tenant = pd_db_text(tenant_id), kind = pd_db_int(ceiling->kind);
    revise(transaction, tenant_id);
    pd_db_queue(transaction,
                PD_SQL("DELETE FROM ceilings WHERE tenant_id IS NOT DISTINCT FROM $1 AND kind = $2",
                       tenant, kind));
    if (ceiling->policy)
        pd_db_queue(transaction,
                    PD_SQL("INSERT INTO ceilings VALUES ($1, $2, $3, string_to_array($4, ','))",
                           tenant, kind, message_value(ceiling->policy, &arena),
                           pd_db_text(network_includes(ceiling->policy, &arena))));
}

void network_save_grant(pd_db_transaction *transaction, const char *tenant_id,
                        const Paddock__V1__NetworkGrant *grant)
{
    pd_autoarena pd_arena arena = {0};
    revise(transaction, tenant_id);
    pd_db_queue(transaction, PD_SQL("UPDATE tenants SET network_grant = $2 WHERE id = $1",
                                    pd_db_text(tenant_id), message_value(grant, &arena)));
}

/* Adds the rule sets that they include to `names`. */
static int read_ceilings(pd_db_rows *rows, struct bounds *bounds, pd_buffer *names, pd_arena *arena,
                         pd_error *err)
{
    bounds->ceilings = pd_arena_array(arena, rows->count, sizeof *bounds->ceilings);
    while (bounds->ceiling_count < rows->count) {
        Paddock__V1__Ceiling *ceiling = bounds->ceilings[bounds->ceiling_count++] =
            pd_message_new(arena, &paddock__v1__ceiling__descriptor);
        ceiling->kind = (Paddock__V1__CeilingKind)pd_db_next_int(rows);
        if (next_message(rows, &paddock__v1__network_policy__descriptor, &ceiling->policy, arena,
                         err) < 0)
            return -1;
        if (ceiling->policy->n_include > 0)
            pd_buffer_printf(names, "%s,", network_includes(ceiling->policy, arena));
    }
    return 0;
}

int network_find_bounds(pd_db_transaction *transaction, const char *tenant_id,
                        struct bounds *bounds, pd_arena *arena, pd_error *err)
{
    *bounds = (struct bounds){0};
    pd_db_value tenant = pd_db_text(tenant_id);
    pd_db_rows grants, ceilings;
    pd_autobuffer pd_buffer names = {0};
    if (pd_db_query(transaction,
                    PD_SQL("SELECT coalesce((SELECT network_grant FROM tenants WHERE id = $1), '')",
                           tenant),
                    arena, &grants, err) < 0 ||
        next_message(&grants, &paddock__v1__network_grant__descriptor, &bounds->grant, arena, err) <
            0 ||
        pd_db_query(transaction,
                    PD_SQL("SELECT kind, policy FROM ceilings "
                           "WHERE tenant_id = $1 OR tenant_id IS NULL ORDER BY kind",
                           tenant),
                    arena, &ceilings, err) < 0 ||
        read_ceilings(&ceilings, bounds, &names, arena, err) < 0)
        return -1;
    return rule_sets_peek(transaction, pd_buffer_text(&names), &bounds->rule_sets, arena, err);
}

effective_policy *network_resolve(pd_db_transaction *transaction, const network_policy *policy,
                                  const struct bounds *bounds, pd_arena *arena, pd_error *err)
{
    struct rule_set_list included;
    if (rule_sets_peek(transaction, network_includes(policy, arena), &included, arena, err) < 0)
        return NULL;
    return network_effective(policy, included, bounds, arena, err);
}

int network_find_carried(pd_db_transaction *transaction, const char *host_id, const char *ids,
                         struct carried_list *list, pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        "SELECT sandboxes.id, sandboxes.tenant_id, owner, tree_id, budget IS NOT NULL, "
        "  generation, state = 'running', "
        "  concat_ws(' ', policy_revision, budgets.revision,"
        "  tenants.network_revision, (SELECT network_revision FROM installation)) "
        "FROM sandboxes JOIN tenants ON tenants.id = tenant_id "
        "LEFT JOIN budgets USING (tree_id) "
        "WHERE has_vm AND host_id = $1 AND sandboxes.id IN (SELECT unnest(string_to_array($2, "
        "',')))";
    pd_db_rows rows;
    if (pd_db_query(transaction, PD_SQL(sql, pd_db_text(host_id), pd_db_text(ids)), arena, &rows,
                    err) < 0)
        return -1;
    *list =
        (struct carried_list){pd_arena_array(arena, rows.count, sizeof *list->items), rows.count};
    for (struct carried *each = list->items; each < list->items + list->count; each++) {
        each->id = pd_db_next_text(&rows);
        each->tenant_id = pd_db_next_text(&rows);
        each->owner = pd_db_next_text(&rows);
        each->tree_id = pd_db_next_text(&rows);
        each->has_budget = pd_db_next_bool(&rows);
        each->generation = (uint32_t)pd_db_next_int(&rows);
        each->runs = pd_db_next_bool(&rows);
        each->revisions = pd_db_next_text(&rows);
    }
    return 0;
}
