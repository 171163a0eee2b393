#include "services/scheduler/store/enrolments.h"

#include "common/message/message.h"
#include "common/message/time.h"

void join_tokens_add(pd_db_transaction *transaction, const Paddock__V1__JoinToken *token)
{
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO join_tokens (id, uses_left, create_time, expire_time) "
                       "VALUES ($1, $2, $3, $4)",
                       pd_db_text(token->id), pd_db_int(token->uses_left),
                       pd_db_time(pd_timestamp_us(token->create_time)),
                       pd_db_time(pd_timestamp_us(token->expire_time))));
}

int join_tokens_list(pd_db *db, const pd_page *page, int64_t now, Paddock__V1__JoinToken ***tokens,
                     size_t *count, pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        "SELECT id, uses_left, create_time, expire_time FROM join_tokens "
        "WHERE id > coalesce($1, '') AND uses_left > 0 AND expire_time > $2 ORDER BY id LIMIT $3";
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL(sql, pd_db_text(page->after_name), pd_db_time(now),
                         pd_db_int((int64_t)page->size + 1)),
                  arena, &rows, err) < 0)
        return -1;
    *count = rows.count;
    *tokens = pd_arena_array(arena, rows.count, sizeof **tokens);
    for (size_t i = 0; i < rows.count; i++) {
        Paddock__V1__JoinToken *token = pd_message_new(arena, &paddock__v1__join_token__descriptor);
        token->id = pd_db_next_text(&rows);
        token->uses_left = (uint32_t)pd_db_next_int(&rows);
        token->create_time = pd_timestamp_new(arena, pd_db_next_time(&rows));
        token->expire_time = pd_timestamp_new(arena, pd_db_next_time(&rows));
        (*tokens)[i] = token;
    }
    return 0;
}

static int gives_row(pd_db_transaction *transaction, pd_db_statement statement, bool *found,
                     pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction, statement, &arena, &rows, err) < 0)
        return -1;
    *found = rows.count > 0;
    return 0;
}

int join_tokens_revoke(pd_db_transaction *transaction, const char *id, pd_error *err)
{
    bool found;
    if (gives_row(transaction,
                  PD_SQL("DELETE FROM join_tokens WHERE id = $1 RETURNING id", pd_db_text(id)),
                  &found, err) < 0)
        return -1;
    return found ? 0
                 : pd_fail(err, PD_NOT_FOUND,
                           "join token '%.20s' was not found; give its id, not its secret", id);
}

static int use_token(pd_db_transaction *transaction, const struct enrolment *enrolment,
                     pd_error *err)
{
    static const char sql[] = "UPDATE join_tokens SET uses_left = uses_left - 1 "
                              "WHERE id = $1 AND uses_left > 0 AND expire_time > $2 RETURNING id";
    bool usable;
    if (gives_row(transaction,
                  PD_SQL(sql, pd_db_text(enrolment->token_id), pd_db_time(enrolment->time)),
                  &usable, err) < 0)
        return -1;
    return usable
               ? 0
               : pd_fail(
                     err, PD_UNAUTHENTICATED,
                     "the join token is used up, expired or revoked; 'paddock host create-token' "
                     "makes another");
}

static int claim_id(pd_db_transaction *transaction, const struct enrolment *enrolment,
                    pd_error *err)
{
    static const char sql[] =
        "INSERT INTO enrolments (host_id, request_digest, join_time, worker_expire_time, "
        "  egress_expire_time) SELECT $1, $2, $3, $4, $4 "
        "WHERE NOT EXISTS (SELECT FROM hosts WHERE id = $1) "
        "ON CONFLICT DO NOTHING RETURNING host_id";
    bool claimed;
    if (gives_row(transaction,
                  PD_SQL(sql, pd_db_text(enrolment->host_id),
                         pd_db_bytes(enrolment->request.bytes, sizeof enrolment->request.bytes),
                         pd_db_time(enrolment->time), pd_db_time(enrolment->expire_time)),
                  &claimed, err) < 0)
        return -1;
    return claimed ? 0
                   : pd_fail(err, PD_ALREADY_EXISTS,
                             "the fleet has or has had a host %s; choose another name",
                             enrolment->host_id);
}

int enrolments_add(pd_db_transaction *transaction, const struct enrolment *enrolment, pd_error *err)
{
    static const char sql[] =
        "UPDATE enrolments SET worker_expire_time = $3, egress_expire_time = $3 "
        "WHERE host_id = $1 AND request_digest = $2 AND remove_time IS NULL RETURNING host_id";
    /* A repeat waits here for a first try that is still under way. */
    pd_db_queue(transaction, PD_SQL("SELECT FROM join_tokens WHERE id = $1 FOR UPDATE",
                                    pd_db_text(enrolment->token_id)));
    bool repeated;
    if (gives_row(transaction,
                  PD_SQL(sql, pd_db_text(enrolment->host_id),
                         pd_db_bytes(enrolment->request.bytes, sizeof enrolment->request.bytes),
                         pd_db_time(enrolment->expire_time)),
                  &repeated, err) < 0)
        return -1;
    if (repeated)
        return 0;
    return use_token(transaction, enrolment, err) < 0 ? -1 : claim_id(transaction, enrolment, err);
}

int enrolments_renew(pd_db *db, const char *host_id, bool for_worker, int64_t expire_time,
                     pd_error *err)
{
    static const char sql[] =
        "UPDATE enrolments SET "
        "  worker_expire_time = CASE WHEN $2 THEN $3 ELSE worker_expire_time END, "
        "  egress_expire_time = CASE WHEN $2 THEN egress_expire_time ELSE $3 END "
        "WHERE host_id = $1 AND remove_time IS NULL RETURNING host_id";
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL(sql, pd_db_text(host_id), pd_db_bool(for_worker), pd_db_time(expire_time)),
                  &arena, &rows, err) < 0)
        return -1;
    return rows.count
               ? 0
               : pd_fail(err, PD_PERMISSION_DENIED,
                         "host %s has been removed from the fleet, or never joined it", host_id);
}

int enrolments_expiry(pd_db *db, const char *host_id, int64_t *time, pd_error *err)
{
    static const char sql[] = "SELECT least(worker_expire_time, egress_expire_time) "
                              "FROM enrolments WHERE host_id = $1 AND remove_time IS NULL";
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL(sql, pd_db_text(host_id)), &arena, &rows, err) < 0)
        return -1;
    *time = rows.count ? pd_db_next_time(&rows) : 0;
    return 0;
}

int enrolments_end(pd_db_transaction *transaction, const char *host_id, int64_t now, bool *ended,
                   pd_error *err)
{
    static const char sql[] = "UPDATE enrolments SET remove_time = $2 "
                              "WHERE host_id = $1 AND remove_time IS NULL RETURNING host_id";
    return gives_row(transaction, PD_SQL(sql, pd_db_text(host_id), pd_db_time(now)), ended, err);
}
