#include "services/snapshot-store/catalog/index.h"

#include <endian.h>
#include <string.h>

#define SELECT_LOCATIONS "SELECT number::bigint, key, place, reusable FROM "

struct place {
    uint32_t offset;
    uint32_t length;
};

/* A cell of another size reads as zeros, and so as damage. */
static void next_fixed(pd_db_rows *rows, void *out, size_t size)
{
    size_t length;
    const void *bytes = pd_db_next_bytes(rows, &length);
    memset(out, 0, size);
    if (length == size)
        memcpy(out, bytes, size);
}

static struct location *locate(pd_db *db, const char *sql, const struct name *names, size_t count,
                               pd_arena *arena, pd_error *err)
{
    pd_db_rows rows = {0};
    if (count > 0 && pd_db_run(db, PD_SQL(sql, pd_db_bytes(names, count * sizeof *names)), arena,
                               &rows, err) < 0)
        return NULL;
    struct location *locations = pd_arena_array(arena, count, sizeof *locations);
    for (size_t i = 0; i < rows.count; i++) {
        struct location *location = &locations[pd_db_next_int(&rows)];
        struct place place;
        location->pack = pd_db_next_text(&rows);
        next_fixed(&rows, &place, sizeof place);
        location->offset = be32toh(place.offset);
        location->length = be32toh(place.length);
        location->reusable = pd_db_next_bool(&rows);
    }
    return locations;
}

struct location *index_locate(pd_db *db, const struct name *names, size_t count, pd_arena *arena,
                              pd_error *err)
{
    return locate(db, SELECT_LOCATIONS "locate_chunks($1)", names, count, arena, err);
}

struct location *index_locate_charged(pd_db *db, const struct name *names, size_t count,
                                      pd_arena *arena, pd_error *err)
{
    return locate(db, SELECT_LOCATIONS "locate_charged_chunks($1)", names, count, arena, err);
}

void index_list_chunk(pd_buffer *list, const struct name *name, uint32_t offset, uint32_t length)
{
    const struct place place = {htobe32(offset), htobe32(length)};
    pd_buffer_append(list, name, sizeof *name);
    pd_buffer_append(list, &place, sizeof place);
}

int index_add_pack(const struct lease *lease, const char *tenant, const char *key, size_t size,
                   const pd_buffer *list, enum charge charge, pd_error *err)
{
    /* In the order of their names, so that two uploads of the same pages do not deadlock. The
     * charge comes last, since all of the tenant's uploads wait for its row. */
    return lease_run(
        lease,
        PD_SQL("WITH pack AS (INSERT INTO packs (key, tenant, size, chunk_count, charged)"
               "  VALUES ($1, $2, $3, length($4) / 24, $5) RETURNING id),"
               " added AS (INSERT INTO chunks (pack, name, place)"
               " SELECT id, substr(record, 1, 16), substr(record, 17)"
               " FROM pack, records($4, 24) ORDER BY record"
               " ON CONFLICT (name) DO UPDATE"
               " SET pack = excluded.pack, place = excluded.place, condemned = false"
               " RETURNING true)"
               " SELECT FROM (SELECT count(*) AS done FROM added) first,"
               " charge_snapshot_bytes($2, CASE WHEN $5 AND done >= 0 THEN $3 END,"
               " $6)",
               pd_db_text(key), pd_db_text(tenant), pd_db_int((int64_t)size),
               pd_db_bytes(list->data, list->length), pd_db_bool(charge != CHARGE_NONE),
               pd_db_bool(charge == CHARGE_WITHIN_QUOTA)),
        NULL, NULL, err);
}

int index_suspect_pack(pd_db *db, const char *key, pd_error *err)
{
    return pd_db_run(
        db,
        PD_SQL("UPDATE packs SET damaged = true WHERE key = $1 AND NOT damaged", pd_db_text(key)),
        NULL, NULL, err);
}

struct pack_row *index_list_packs(pd_db *db, const char *tenant, pd_arena *arena, size_t *count,
                                  pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(
            db,
            PD_SQL("SELECT id, key, size, chunk_count FROM packs WHERE tenant = $1 ORDER BY id",
                   pd_db_text(tenant)),
            arena, &rows, err) < 0)
        return NULL;
    *count = rows.count;
    struct pack_row *packs = pd_arena_array(arena, *count, sizeof *packs);
    for (size_t i = 0; i < *count; i++) {
        packs[i].id = pd_db_next_int(&rows);
        packs[i].key = pd_db_next_text(&rows);
        packs[i].size = (uint64_t)pd_db_next_int(&rows);
        packs[i].chunk_count = (size_t)pd_db_next_int(&rows);
    }
    return packs;
}

int index_total_size(pd_db *db, const char *tenant, uint64_t *bytes, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT sum(size)::bigint FROM packs WHERE $1 IS NULL OR tenant = $1",
                         pd_db_text(tenant)),
                  &arena, &rows, err) < 0)
        return -1;
    *bytes = (uint64_t)pd_db_next_int(&rows);
    return 0;
}

static char **list_texts(pd_db *db, pd_db_statement statement, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db, statement, arena, &rows, err) < 0)
        return NULL;
    char **texts = pd_arena_array(arena, rows.count + 1, sizeof *texts);
    for (size_t i = 0; i < rows.count; i++)
        texts[i] = pd_db_next_text(&rows);
    return texts;
}

char **index_list_tenants(pd_db *db, pd_arena *arena, pd_error *err)
{
    return list_texts(db, PD_SQL_PLAIN("SELECT tenant FROM packs UNION SELECT '' ORDER BY 1 DESC"),
                      arena, err);
}

struct chunk_row *index_list_chunks(pd_db *db, const struct pack_row *pack, pd_arena *arena,
                                    size_t *count, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(
            db,
            PD_SQL("SELECT name, condemned FROM chunks_of($1) ORDER BY place", pd_db_int(pack->id)),
            arena, &rows, err) < 0)
        return NULL;
    *count = rows.count;
    struct chunk_row *chunks = pd_arena_array(arena, *count, sizeof *chunks);
    for (size_t i = 0; i < *count; i++) {
        next_fixed(&rows, &chunks[i].name, sizeof chunks[i].name);
        chunks[i].condemned = pd_db_next_bool(&rows);
    }
    return chunks;
}

int index_condemn(const struct lease *lease, const pd_buffer *names, bool condemned, pd_error *err)
{
    if (names->length == 0)
        return 0;
    return lease_run(lease,
                     PD_SQL("SELECT FROM condemn_chunks($1, $2)",
                            pd_db_bytes(names->data, names->length), pd_db_bool(condemned)),
                     NULL, NULL, err);
}

int index_remove_condemned(const struct lease *lease, const pd_buffer *names, pd_error *err)
{
    if (names->length == 0)
        return 0;
    return lease_run(
        lease,
        PD_SQL("SELECT FROM remove_condemned_chunks($1)", pd_db_bytes(names->data, names->length)),
        NULL, NULL, err);
}

int index_remove_pack(const struct lease *lease, const struct pack_row *pack, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (lease_run(
            lease,
            PD_SQL("DELETE FROM packs WHERE id = $1 AND NOT EXISTS (SELECT FROM chunks_of($1))"
                   " RETURNING id",
                   pd_db_int(pack->id)),
            &arena, &rows, err) < 0)
        return -1;
    return rows.count > 0;
}

char **index_find_orphans(pd_db *db, const char *joined, pd_arena *arena, pd_error *err)
{
    return list_texts(
        db,
        PD_SQL("SELECT blob FROM unnest(string_to_array($1, ' ')) blob"
               " WHERE NOT EXISTS (SELECT FROM packs WHERE key = blob)"
               " AND NOT EXISTS (SELECT FROM leases WHERE id = split_part(blob, '-', 2))",
               pd_db_text(joined)),
        arena, err);
}
