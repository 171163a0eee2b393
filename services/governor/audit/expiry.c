#include "services/governor/audit/expiry.h"

#include "common/audit/walk.h"
#include "common/base/log.h"
#include "common/base/metrics.h"
#include "common/base/text.h"
#include "services/governor/audit/append.h"
#include "services/governor/audit/rows.h"

enum { STEP = 2000 };

static pd_metric damage_found = {"paddock_audit_damage_total", PD_COUNTER,
                                 "Times that records did not verify when they were to expire."};

/* One tenant's log under one limit: either all its records from the start, or its egress alone. */
struct sweep {
    const pd_audit_keys *keys;
    const char *tenant_id;
    bool egress_only;
    struct audit_limit limit;
    int64_t now_us;
    bool has_more;
};

/* One transaction of a sweep. */
struct step {
    const struct sweep *sweep;
    pd_db_transaction *transaction;
    pd_arena *arena;
    pd_audit_walk walk;
    int64_t excess;
    int64_t egress_count, other_count; /* that have expired */
    pd_error damage;

    pd_audit_mark run_start;
    int64_t run_arrive_us;
    bool run_has_records;
};

static int begin(struct step *step, pd_error *err)
{
    const struct sweep *sweep = step->sweep;
    pd_db_rows rows;
    /* The log's own lock would keep writers waiting. */
    pd_db_queue(step->transaction, PD_SQL("SELECT pg_advisory_xact_lock(1, hashtext($1))",
                                          pd_db_text(sweep->tenant_id)));
    if (pd_db_query(step->transaction,
                    PD_SQL("SELECT CASE WHEN $2 THEN egress_count ELSE other_count END, position,"
                           " hash FROM audit_tenants t LEFT JOIN LATERAL (SELECT position, hash"
                           " FROM audit_records WHERE tenant_id = $1 AND $2"
                           " AND position <= t.egress_expired_position"
                           " ORDER BY position DESC LIMIT 1) last ON true WHERE tenant_id = $1",
                           pd_db_text(sweep->tenant_id), pd_db_bool(sweep->egress_only)),
                    step->arena, &rows, err) < 0)
        return -1;
    step->excess = pd_db_next_int(&rows) - (int64_t)sweep->limit.max_count;
    pd_audit_mark at = {.position = pd_db_next_int(&rows)};
    at.hash = pd_audit_hash_of_text(pd_db_next_text(&rows));
    step->run_start = at.position ? at : pd_audit_origin(sweep->tenant_id);
    step->walk = (pd_audit_walk){sweep->keys, sweep->tenant_id, step->run_start};
    return 0;
}

/* A statement would vouch for whatever is in its run, so that is checked first. Damage does not
 * stop retention, but it is recorded. */
static void pass(struct step *step, const struct audit_row *row)
{
    pd_error *first = step->damage.code ? NULL : &step->damage;
    pd_audit_statement statement;
    if (!row->first_position)
        pd_audit_walk_link(&step->walk, &row->link, row->hash, first);
    if (row->statement)
        pd_audit_walk_statement(
            &step->walk, row->first_position ? PD_AUDIT_EXPIRED : PD_AUDIT_CHECKPOINT,
            row->statement, &statement, step->arena, step->damage.code ? NULL : first);
    step->walk.at = (pd_audit_mark){row->link.position, pd_audit_hash_of_text(row->hash)};
}

static int end_run(struct step *step, pd_error *err)
{
    const struct sweep *sweep = step->sweep;
    if (!step->run_has_records)
        return 0;
    step->run_has_records = false;
    const pd_audit_statement statement = {PD_AUDIT_EXPIRED, sweep->tenant_id,
                                          pd_audit_time(sweep->now_us, step->arena),
                                          step->run_start, step->walk.at};
    const char *token = pd_audit_sign(sweep->keys, &statement, step->arena, err);
    if (!token)
        return -1;
    pd_db_value tenant = pd_db_text(sweep->tenant_id), last = pd_db_int(statement.end.position);
    pd_db_value first = pd_db_int(statement.start.position + 1);
    pd_db_queue(step->transaction, PD_SQL("DELETE FROM audit_records WHERE tenant_id = $1"
                                          " AND position BETWEEN $2 AND $3",
                                          tenant, first, last));
    return pd_db_query(step->transaction,
                       PD_SQL("INSERT INTO audit_records (tenant_id, " AUDIT_ROW_COLUMNS ")"
                              " VALUES ($1, $2, $3, $4, 'expired', '', '', $5, $6)",
                              tenant, last, first, pd_db_time(step->run_arrive_us),
                              pd_db_text(statement.end.hash.text), pd_db_text(token)),
                       NULL, NULL, err);
}

static int take_row(struct step *step, const struct audit_row *row, pd_error *err)
{
    bool is_egress = pd_text_equal(row->link.kind, "egress");
    bool stays = step->sweep->egress_only && !is_egress;
    if (stays && end_run(step, err) < 0)
        return -1;
    pass(step, row);
    if (stays) {
        step->run_start = step->walk.at;
        return 0;
    }
    step->run_has_records |= row->first_position != 1;
    step->run_arrive_us = row->arrive_us;
    if (row->first_position)
        return 0;
    ++*(is_egress ? &step->egress_count : &step->other_count);
    step->excess -= is_egress == step->sweep->egress_only;
    return 0;
}

static int record_damage(struct step *step, pd_error *err)
{
    const struct sweep *sweep = step->sweep;
    pd_metric_add(&damage_found, NULL, 1);
    pd_log_error("the audit log of tenant %s is damaged: %s", sweep->tenant_id,
                 step->damage.message);
    pd_audit_event *event =
        pd_audit_event_new(PD_AUDIT_KIND(LOG), "damage_found", sweep->now_us, step->arena);
    event->outcome = "data_loss";
    pd_audit_detail(event, "problem", step->damage.message, step->arena);
    return audit_append(step->transaction, sweep->tenant_id, &event, 1, sweep->now_us, err);
}

static int finish(struct step *step, pd_error *err)
{
    if (end_run(step, err) < 0)
        return -1;
    pd_db_queue(step->transaction,
                PD_SQL("UPDATE audit_tenants SET egress_count = egress_count - $2,"
                       " other_count = other_count - $3, egress_expired_position ="
                       " greatest(egress_expired_position, $4) WHERE tenant_id = $1",
                       pd_db_text(step->sweep->tenant_id), pd_db_int(step->egress_count),
                       pd_db_int(step->other_count), pd_db_int(step->walk.at.position)));
    return step->damage.code ? record_damage(step, err) : 0;
}

static int take_step(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct sweep *sweep = user;
    pd_autoarena pd_arena arena = {0};
    struct step step = {sweep, transaction, &arena};
    pd_db_rows rows;
    if (begin(&step, err) < 0 ||
        pd_db_query(transaction,
                    PD_SQL("SELECT " AUDIT_ROW_COLUMNS " FROM audit_records WHERE tenant_id = $1"
                           " AND position > $2 ORDER BY position LIMIT $3",
                           pd_db_text(sweep->tenant_id), pd_db_int(step.walk.at.position),
                           pd_db_int(STEP)),
                    &arena, &rows, err) < 0)
        return -1;
    size_t taken = 0;
    for (; taken < rows.count; taken++) {
        struct audit_row row = audit_next_row(&rows, &arena);
        if (step.excess <= 0 && row.arrive_us >= sweep->now_us - sweep->limit.max_age_ms * 1000 &&
            row.first_position != 1)
            break;
        if (take_row(&step, &row, err) < 0)
            return -1;
    }
    sweep->has_more = taken == STEP;
    return finish(&step, err);
}

static int sweep_tenants(pd_db *db, struct sweep sweep, const atomic_bool *stop, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows due;
    if (pd_db_run(db,
                  PD_SQL("SELECT tenant_id FROM audit_tenants t WHERE NOT erased"
                         " AND (CASE WHEN $1 THEN egress_count ELSE other_count END > $2"
                         " OR (SELECT arrive_time FROM audit_records WHERE tenant_id = t.tenant_id"
                         " AND position > CASE WHEN $1 THEN t.egress_expired_position ELSE 0 END"
                         " AND first_position IS DISTINCT FROM 1 ORDER BY position LIMIT 1) < $3)",
                         pd_db_bool(sweep.egress_only), pd_db_int((int64_t)sweep.limit.max_count),
                         pd_db_time(sweep.now_us - sweep.limit.max_age_ms * 1000)),
                  &arena, &due, err) < 0)
        return -1;
    for (size_t i = 0; i < due.count; i++) {
        sweep.tenant_id = pd_db_next_text(&due);
        for (sweep.has_more = true; sweep.has_more && !*stop;)
            if (pd_db_transact(db, take_step, &sweep, err) < 0)
                return -1;
    }
    return 0;
}

int audit_expire(pd_db *db, const pd_audit_keys *keys, struct audit_retention keep, int64_t now_us,
                 const atomic_bool *stop, pd_error *err)
{
    pd_metric_add(&damage_found, NULL, 0);
    if (sweep_tenants(db, (struct sweep){keys, NULL, false, keep.all, now_us}, stop, err) < 0)
        return -1;
    return sweep_tenants(db, (struct sweep){keys, NULL, true, keep.egress, now_us}, stop, err);
}
