#include "services/tool-gateway/tables/berths.h"

#include "common/base/random.h"

int berths_claim(const struct tables *tables, struct berth *berth, pd_error *err)
{
    char ticket[PD_ID_SIZE];
    pd_random_id(ticket);
    pd_db_rows rows;
    if (tables_ask(tables, &rows, err,
                   "INSERT INTO tool_sandboxes (tenant_id, version, sharer, ticket) "
                   "VALUES ($1, $2, $3, $4) ON CONFLICT (version, sharer) "
                   "DO UPDATE SET use_time = now() RETURNING ticket, sandbox_id",
                   pd_db_text(berth->version), pd_db_text(berth->sharer), pd_db_text(ticket)) < 0)
        return -1;
    berth->ticket = pd_db_next_text(&rows);
    berth->sandbox_id = pd_db_next_text(&rows);
    return 0;
}

#define OF_BERTH "WHERE tenant_id = $1 AND version = $2 AND sharer = $3 AND ticket = $4"
#define KEYS_OF(berth)                                                                             \
    pd_db_text((berth)->version), pd_db_text((berth)->sharer), pd_db_text((berth)->ticket)

int berths_save(const struct tables *tables, const struct berth *berth, pd_error *err)
{
    return tables_ask(tables, NULL, err,
                      "UPDATE tool_sandboxes SET sandbox_id = $5, use_time = now() " OF_BERTH,
                      KEYS_OF(berth), pd_db_text(berth->sandbox_id));
}

int berths_vacate(const struct tables *tables, const struct berth *berth, pd_error *err)
{
    return tables_ask(tables, NULL, err, "DELETE FROM tool_sandboxes " OF_BERTH, KEYS_OF(berth));
}

int berths_vacate_all(const struct tables *tables, const char *version, char ***sandbox_ids,
                      pd_error *err)
{
    pd_db_rows rows;
    if (tables_ask(
            tables, &rows, err,
            "WITH vacated AS (DELETE FROM tool_sandboxes WHERE tenant_id = $1 AND version = $2 "
            "  RETURNING sandbox_id) SELECT * FROM vacated WHERE sandbox_id <> ''",
            pd_db_text(version)) < 0)
        return -1;
    *sandbox_ids = pd_arena_array(tables->arena, rows.count + 1, sizeof(char *));
    for (size_t i = 0; i < rows.count; i++)
        (*sandbox_ids)[i] = pd_db_next_text(&rows);
    return 0;
}
