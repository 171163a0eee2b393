#include "services/tool-gateway/tables/servers.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/message/time.h"

#define COLUMNS                                                                                    \
    "version, settings, create_time, update_time, refresh_time, protocol_version, warnings"
#define WITH_COUNTS                                                                                \
    "SELECT " COLUMNS ", accepted, held FROM tool_servers s, LATERAL ("                            \
    "  SELECT count(*) FILTER (WHERE digest = accepted_digest) AS accepted, "                      \
    "    count(*) FILTER (WHERE digest <> accepted_digest) AS held "                               \
    "  FROM tools WHERE tenant_id = $1 AND server = s.name AND offered) counts "                   \
    "WHERE s.tenant_id = $1 "

static int fail_not_found(const char *name, pd_error *err)
{
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_TOOL_SERVER_NOT_FOUND,
                          "there is no tool server '%.64s'; 'paddock tool list-servers' lists them",
                          name);
}

static int next_server(pd_db_rows *rows, pd_arena *arena, struct server *server, pd_error *err)
{
    server->version = pd_db_next_text(rows);
    if (pd_db_next_message(rows, &paddock__v1__tool_server__descriptor, arena, &server->settings,
                           err) < 0)
        return -1;
    Paddock__V1__ToolServer *settings = server->settings;
    settings->create_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    settings->update_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    settings->refresh_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    settings->protocol_version = pd_db_next_text(rows);
    char *lines = pd_db_next_text(rows);
    size_t count = 0;
    for (const char *at = lines; (at = strchr(at, '\n')); at++)
        count++;
    settings->warnings = pd_arena_array(arena, count, sizeof(char *));
    while (settings->n_warnings < count)
        settings->warnings[settings->n_warnings++] = strsep(&lines, "\n");
    return 0;
}

static int next_described(pd_db_rows *rows, pd_arena *arena, Paddock__V1__ToolServer **described,
                          pd_error *err)
{
    struct server server;
    if (next_server(rows, arena, &server, err) < 0)
        return -1;
    *described = server.settings;
    server.settings->accepted_tool_count = (uint32_t)pd_db_next_int(rows);
    server.settings->held_tool_count = (uint32_t)pd_db_next_int(rows);
    return 0;
}

int servers_find(const struct tables *tables, const char *name, struct server *found, pd_error *err)
{
    pd_db_rows rows;
    if (tables_ask(tables, &rows, err,
                   "SELECT " COLUMNS " FROM tool_servers WHERE tenant_id = $1 AND name = $2",
                   pd_db_text(name)) < 0)
        return -1;
    return rows.count ? next_server(&rows, tables->arena, found, err) : fail_not_found(name, err);
}

int servers_describe(const struct tables *tables, const char *name,
                     Paddock__V1__ToolServer **described, pd_error *err)
{
    pd_db_rows rows;
    if (tables_ask(tables, &rows, err, WITH_COUNTS "AND s.name = $2", pd_db_text(name)) < 0)
        return -1;
    return rows.count ? next_described(&rows, tables->arena, described, err)
                      : fail_not_found(name, err);
}

int servers_list(const struct tables *tables, const pd_page *page, Paddock__V1__ToolServer ***items,
                 size_t *count, pd_error *err)
{
    pd_db_rows rows;
    if (tables_ask(tables, &rows, err, WITH_COUNTS "AND s.name > $2 ORDER BY s.name LIMIT $3",
                   pd_db_text(page->after_name ? page->after_name : ""),
                   pd_db_int((int64_t)page->size + 1)) < 0)
        return -1;
    *count = rows.count;
    *items = pd_arena_array(tables->arena, rows.count, sizeof **items);
    for (size_t i = 0; i < rows.count; i++)
        if (next_described(&rows, tables->arena, &(*items)[i], err) < 0)
            return -1;
    return 0;
}

int servers_save(const struct tables *tables, const struct server *server, const char **replaced,
                 pd_error *err)
{
    pd_db_rows rows;
    if (tables_ask(
            tables, &rows, err,
            "WITH saved AS (INSERT INTO tool_servers (tenant_id, name, version, settings) "
            "  VALUES ($1, $2, $3, $4) ON CONFLICT (tenant_id, name) DO UPDATE "
            "  SET version = $3, settings = $4, update_time = now(), listing_digest = '') "
            "SELECT min(version) FILTER (WHERE name = $2), count(*) FILTER (WHERE name <> $2) "
            "FROM tool_servers WHERE tenant_id = $1",
            pd_db_text(server->settings->name), pd_db_text(server->version),
            pd_db_message(server->settings, tables->arena)) < 0)
        return -1;
    *replaced = pd_db_next_text(&rows);
    if (pd_db_next_int(&rows) >= MAX_SERVERS)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_QUOTA_EXCEEDED,
                              "a tenant may have %d tool servers", MAX_SERVERS);
    return 0;
}

int servers_delete(const struct tables *tables, const char *name, const char **replaced,
                   pd_error *err)
{
    pd_db_rows rows;
    if (tables_ask(tables, &rows, err,
                   "DELETE FROM tool_servers WHERE tenant_id = $1 AND name = $2 RETURNING version",
                   pd_db_text(name)) < 0)
        return -1;
    if (rows.count == 0)
        return fail_not_found(name, err);
    *replaced = pd_db_next_text(&rows);
    return tables_revise(tables, err);
}
