#include "services/scheduler/store/providers.h"

#include "common/base/clock.h"
#include "services/scheduler/store/cells.h"

int providers_find(pd_db *db, const char *issuer, struct known_provider *known, pd_arena *arena,
                   pd_error *err)
{
    pd_db_rows rows;
    *known = (struct known_provider){0};
    if (pd_db_run(
            db,
            PD_SQL("SELECT revision, jwks, read_time, CASE WHEN reading THEN attempt_time END, "
                   "provider FROM providers WHERE issuer = $1",
                   pd_db_text(issuer)),
            arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    known->revision = pd_db_next_text(&rows);
    known->jwks = pd_db_next_text(&rows);
    known->read_time = pd_db_next_time(&rows);
    known->reading_since = pd_db_next_time(&rows);
    return next_message(&rows, &paddock__v1__provider__descriptor, &known->provider, arena, err);
}

int providers_list(pd_db *db, Paddock__V1__Provider ***providers, size_t *count, pd_arena *arena,
                   pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL_PLAIN("SELECT provider FROM providers ORDER BY name"), arena, &rows,
                  err) < 0)
        return -1;
    *count = rows.count;
    *providers = pd_arena_array(arena, rows.count, sizeof **providers);
    for (size_t i = 0; i < rows.count; i++)
        if (next_message(&rows, &paddock__v1__provider__descriptor, &(*providers)[i], arena, err) <
            0)
            return -1;
    return 0;
}

static int check_others(pd_db_transaction *transaction, const Paddock__V1__Provider *provider,
                        pd_arena *arena, pd_error *err)
{
    pd_db_queue(transaction,
                PD_SQL_PLAIN("SELECT pg_advisory_xact_lock(hashtext('paddock providers'))"));
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT count(*), min(name) FILTER (WHERE issuer = $2) FROM providers "
                           "WHERE name <> $1",
                           pd_db_text(provider->name), pd_db_text(provider->issuer)),
                    arena, &rows, err) < 0)
        return -1;
    if (pd_db_next_int(&rows) >= MAX_PROVIDERS)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "there are %d providers already; delete one",
                       MAX_PROVIDERS);
    const char *twin = pd_db_next_text(&rows);
    if (twin)
        return pd_fail(err, PD_ALREADY_EXISTS,
                       "the provider %s has that issuer; add the audiences and rules to it", twin);
    return 0;
}

int providers_save(pd_db_transaction *transaction, const Paddock__V1__Provider *provider,
                   const char *jwks, bool *changed, pd_error *err)
{
    static const char sql[] =
        "INSERT INTO providers AS kept VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (name) DO "
        "UPDATE "
        "SET issuer = $2, provider = $3, jwks = $5, read_time = $6, attempt_time = NULL, "
        "  reading = false, revision = CASE WHEN kept.provider = $3 THEN kept.revision ELSE $4 END "
        "RETURNING revision = $4";
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (check_others(transaction, provider, &arena, err) < 0 ||
        pd_db_query(transaction,
                    PD_SQL(sql, pd_db_text(provider->name), pd_db_text(provider->issuer),
                           message_value(provider, &arena), pd_db_text(new_id(&arena)),
                           pd_db_text(jwks), pd_db_time(pd_wall_us())),
                    &arena, &rows, err) < 0)
        return -1;
    *changed = pd_db_next_bool(&rows);
    return 0;
}

int providers_remove(pd_db_transaction *transaction, const char *name, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(
            transaction,
            PD_SQL("DELETE FROM providers WHERE name = $1 RETURNING name", pd_db_text(name)),
            &arena, &rows, err) < 0)
        return -1;
    return rows.count ? 0 : pd_fail(err, PD_NOT_FOUND, "provider '%.80s' was not found", name);
}

int providers_hold(pd_db_transaction *transaction, const struct known_provider *known, bool *held,
                   pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT FROM providers WHERE revision = $1 FOR SHARE",
                           pd_db_text(known->revision)),
                    &arena, &rows, err) < 0)
        return -1;
    *held = rows.count > 0;
    return 0;
}

int providers_begin_reading(pd_db *db, const struct known_provider *known, int64_t pause_ms,
                            int64_t patience_ms, bool *won, pd_error *err)
{
    static const char sql[] =
        "UPDATE providers SET attempt_time = $2, reading = true WHERE revision = $1 "
        "AND coalesce(attempt_time < CASE WHEN reading THEN $4 ELSE $3 END, true) RETURNING name";
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    int64_t now = pd_wall_us();
    if (pd_db_run(db,
                  PD_SQL(sql, pd_db_text(known->revision), pd_db_time(now),
                         pd_db_time(now - pause_ms * US_PER_MS),
                         pd_db_time(now - patience_ms * US_PER_MS)),
                  &arena, &rows, err) < 0)
        return -1;
    *won = rows.count > 0;
    return 0;
}

int providers_end_reading(pd_db *db, const struct known_provider *known, const char *jwks,
                          pd_error *err)
{
    return pd_db_run(db,
                     PD_SQL("UPDATE providers SET reading = false, attempt_time = $3, "
                            "jwks = coalesce($2, jwks), "
                            "read_time = CASE WHEN $2 IS NULL THEN read_time ELSE $3 END "
                            "WHERE revision = $1",
                            pd_db_text(known->revision), pd_db_text(jwks),
                            pd_db_time(pd_wall_us())),
                     NULL, NULL, err);
}
