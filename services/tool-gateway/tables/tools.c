#include "services/tool-gateway/tables/tools.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/call/page.h"
#include "common/db/array.h"

#define COLUMNS                                                                                    \
    "server, name, exposed_name, description, definition, digest, offered, accepted_digest, "      \
    "accepted_definition"
#define SUMMARY_BATCH 5000

static Paddock__V1__Tool *next_tool(pd_db_rows *rows, pd_arena *arena)
{
    Paddock__V1__Tool *tool = pd_message_new(arena, &paddock__v1__tool__descriptor);
    tool->server = pd_db_next_text(rows);
    tool->name = pd_db_next_text(rows);
    tool->exposed_name = pd_db_next_text(rows);
    tool->description = pd_db_next_text(rows);
    tool->definition = pd_db_next_text(rows);
    tool->digest = pd_db_next_text(rows);
    bool is_offered = pd_db_next_bool(rows);
    const char *accepted_digest = pd_db_next_text(rows);
    char *accepted = pd_db_next_text(rows);
    bool is_same = strcmp(accepted_digest, tool->digest) == 0;
    tool->state = !is_offered        ? TOOL_STATE(GONE)
                  : is_same          ? TOOL_STATE(ACCEPTED)
                  : *accepted_digest ? TOOL_STATE(CHANGED)
                                     : TOOL_STATE(NEW);
    if (tool->state != TOOL_STATE(ACCEPTED))
        tool->accepted_definition = is_same ? tool->definition : accepted;
    return tool;
}

static struct tool_list all_tools(pd_db_rows *rows, pd_arena *arena)
{
    struct tool_list list = {pd_arena_array(arena, rows->count, sizeof *list.items), rows->count};
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = next_tool(rows, arena);
    return list;
}

/* LIMIT keeps the planner to the index, whatever it believes of the tenant's size. */
int tools_find(const struct tables *tables, char **names, size_t count, struct tool_list *found,
               pd_error *err)
{
    pd_db_rows rows = {0};
    if (count &&
        tables_ask(tables, &rows, err,
                   "SELECT " COLUMNS " FROM unnest($2) WITH ORDINALITY AS asked (key, place), "
                   "  LATERAL (SELECT * FROM tools WHERE tenant_id = $1 "
                   "    AND exposed_name = key LIMIT 1) found ORDER BY place",
                   pd_db_texts(names, count, tables->arena)) < 0)
        return -1;
    *found = all_tools(&rows, tables->arena);
    return 0;
}

int tools_list(const struct tables *tables, const Paddock__V1__ListToolsRequest *request,
               Paddock__V1__ListToolsResponse *response, pd_error *err)
{
    pd_page page;
    char *name = pd_arena_strdup(tables->arena, request->page_token), *server = strsep(&name, "/");
    pd_db_rows rows;
    /* pd_page_parse refuses, in the usual words, a token that is not one of these. */
    if (pd_page_parse(request->page_size, name || !*server ? "" : "?", &page, err) < 0 ||
        tables_ask(tables, &rows, err,
                   "SELECT " COLUMNS
                   " FROM tools WHERE tenant_id = $1 AND ($2 = '' OR server = $2) "
                   "  AND (NOT $3 OR (offered AND digest <> accepted_digest)) "
                   "  AND (server, name) > ($4, $5) ORDER BY server, name LIMIT $6",
                   pd_db_text(request->tool_server), pd_db_bool(request->held), pd_db_text(server),
                   pd_db_text(name ? name : ""), pd_db_int((int64_t)page.size + 1)) < 0)
        return -1;
    struct tool_list list = all_tools(&rows, tables->arena);
    size_t count = 0;
    for (size_t bytes = 0; count < PD_MIN(list.count, page.size) && bytes < PD_MAX_PAGE_BYTES;
         count++)
        bytes += protobuf_c_message_get_packed_size(&list.items[count]->base);
    response->tools = list.items;
    response->n_tools = count;
    if (count < list.count)
        response->next_page_token = pd_arena_format(
            tables->arena, "%s/%s", list.items[count - 1]->server, list.items[count - 1]->name);
    return 0;
}

int tools_summarize(const struct tables *tables,
                    void (*visit)(void *user, const struct tool_summary *tool), void *user,
                    pd_error *err)
{
    pd_db_rows rows = {SUMMARY_BATCH};
    for (const char *after = ""; rows.count == SUMMARY_BATCH;) {
        pd_autoarena pd_arena arena = {0};
        const struct tables batch = {tables->db, tables->tenant_id, &arena};
        if (tables_ask(
                &batch, &rows, err,
                "SELECT exposed_name, server || '/' || name, "
                "  left(description, 2048) || ' ' || keywords, octet_length(definition)::bigint "
                "FROM tools WHERE tenant_id = $1 AND exposed_name > $2 AND offered "
                "  AND digest = accepted_digest ORDER BY exposed_name LIMIT $3",
                pd_db_text(after), pd_db_int(SUMMARY_BATCH)) < 0)
            return -1;
        struct tool_summary tool = {""};
        for (size_t i = 0; i < rows.count; i++) {
            tool.exposed_name = pd_db_next_text(&rows);
            tool.policy_name = pd_db_next_text(&rows);
            tool.text = pd_db_next_text(&rows);
            tool.size = (size_t)pd_db_next_int(&rows);
            visit(user, &tool);
        }
        after = pd_arena_strdup(tables->arena, tool.exposed_name);
    }
    return 0;
}

/* One member of each tool, as an array. That cannot be empty, so it ends with one that is "". */
static pd_db_value column_of(struct listing *listing, size_t offset)
{
    pd_autofree void **values = pd_map_values(&listing->tools);
    size_t count = listing->tools.count;
    for (size_t i = 0; i < count; i++)
        values[i] = *(char **)((char *)values[i] + offset);
    values[count] = "";
    return pd_db_texts((char **)values, count + 1, &listing->arena);
}
#define COLUMN(member) column_of(listing, offsetof(struct listed_tool, member))

static int yield_taken_names(const struct tables *tables, struct listing *listing, pd_error *err)
{
    pd_db_rows rows = {0};
    if (listing->server->unprefixed &&
        tables_ask(tables, &rows, err,
                   "SELECT exposed_name, server FROM tools WHERE tenant_id = $1 AND server <> $2 "
                   "  AND exposed_name IN (SELECT unnest($3))",
                   pd_db_text(listing->server->name), COLUMN(exposed_name)) < 0)
        return -1;
    for (size_t i = 0; i < rows.count; i++) {
        const char *name = pd_db_next_text(&rows);
        listing_yield(listing, name, pd_db_next_text(&rows));
    }
    return 0;
}

static int note_listing(const struct tables *tables, struct listing *listing, bool *is_new,
                        pd_error *err)
{
    pd_autofree struct listed_tool **all = (struct listed_tool **)pd_map_values(&listing->tools);
    pd_autobuffer pd_buffer digests = {0};
    for (struct listed_tool **tool = all; *tool; tool++)
        pd_buffer_append_text(&digests, (*tool)->digest);
    pd_db_rows rows;
    if (tables_ask(
            tables, &rows, err,
            "WITH noted AS (UPDATE tool_servers SET refresh_time = now(), listing_digest = $3, "
            "  protocol_version = $4, warnings = $5 WHERE tenant_id = $1 AND name = $2) "
            "SELECT listing_digest <> $3 FROM tool_servers WHERE tenant_id = $1 AND name = $2",
            pd_db_text(listing->server->name),
            pd_db_text(digest_of(pd_buffer_text(&digests), tables->arena)),
            pd_db_text(listing->protocol_version),
            pd_db_text(pd_buffer_text(&listing->warnings))) < 0)
        return -1;
    *is_new = rows.count && pd_db_next_bool(&rows);
    return 0;
}

/* One that was accepted is kept, so that a server's passing fault costs no second review. */
static int retire_missing(const struct tables *tables, struct listing *listing, pd_error *err)
{
    return tables_ask(tables, NULL, err,
                      "WITH forgotten AS (DELETE FROM tools WHERE tenant_id = $1 AND server = $2 "
                      "  AND accepted_digest = '' AND name NOT IN (SELECT unnest($3))) "
                      "UPDATE tools SET offered = false, exposed_name = server || '__' || name "
                      "WHERE tenant_id = $1 AND server = $2 AND accepted_digest <> '' "
                      "  AND name NOT IN (SELECT unnest($3))",
                      pd_db_text(listing->server->name), COLUMN(name));
}

static int save_listed(const struct tables *tables, struct listing *listing, bool accept,
                       const char **held, pd_error *err)
{
    pd_db_rows rows;
    if (tables_ask(
            tables, &rows, err,
            "WITH saved AS (INSERT INTO tools AS old (tenant_id, server, name, exposed_name, "
            "    definition, digest, description, keywords, accepted_digest) "
            "  SELECT $1, $2, *, CASE WHEN $3 THEN digest ELSE '' END "
            "  FROM unnest($4, $5, $6, $7, $8, $9) AS listed (name, exposed, definition, digest) "
            "  WHERE name <> '' "
            "  ON CONFLICT (tenant_id, server, name) DO UPDATE SET offered = true, "
            "    exposed_name = excluded.exposed_name, definition = excluded.definition, "
            "    digest = excluded.digest, description = excluded.description, "
            "    keywords = excluded.keywords, accepted_definition = CASE "
            "      WHEN old.digest = old.accepted_digest THEN old.definition "
            "      ELSE old.accepted_definition END "
            "  WHERE (old.digest, old.exposed_name, old.offered) <> "
            "    (excluded.digest, excluded.exposed_name, true) "
            "  RETURNING name, digest <> accepted_digest AS is_held) "
            "SELECT coalesce(string_agg(name, ' ' ORDER BY name), '') FROM saved WHERE is_held",
            pd_db_text(listing->server->name), pd_db_bool(accept), COLUMN(name),
            COLUMN(exposed_name), COLUMN(definition), COLUMN(digest), COLUMN(description),
            COLUMN(keywords)) < 0)
        return -1;
    *held = pd_db_next_text(&rows);
    return 0;
}

int tools_store(const struct tables *tables, struct listing *listing, bool accept,
                const char **held, pd_error *err)
{
    bool is_new;
    pd_db_rows rows;
    *held = "";
    if (yield_taken_names(tables, listing, err) < 0 ||
        note_listing(tables, listing, &is_new, err) < 0)
        return -1;
    if (!is_new)
        return 0;
    if (retire_missing(tables, listing, err) < 0 ||
        save_listed(tables, listing, accept, held, err) < 0 ||
        tables_ask(tables, &rows, err, "SELECT count(*) FROM tools WHERE tenant_id = $1", ) < 0)
        return -1;
    if (pd_db_next_int(&rows) > MAX_TENANT_TOOLS)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_QUOTA_EXCEEDED,
                              "a tenant may have %d tools", MAX_TENANT_TOOLS);
    return tables_revise(tables, err);
}

int tools_accept(const struct tables *tables, const char *server, char **digests, size_t count,
                 const char **names, pd_error *err)
{
    pd_db_rows rows;
    if (tables_ask(tables, &rows, err,
                   "WITH accepted AS (UPDATE tools SET accepted_digest = digest, "
                   "    accepted_definition = '' WHERE tenant_id = $1 AND server = $2 AND offered "
                   "    AND digest IN (SELECT unnest($3)) RETURNING name, digest) "
                   "SELECT string_agg(name, ' ' ORDER BY name), "
                   "  (SELECT unnest($3) EXCEPT SELECT digest FROM accepted LIMIT 1) FROM accepted",
                   pd_db_text(server), pd_db_texts(digests, count, tables->arena)) < 0)
        return -1;
    *names = pd_db_next_text(&rows);
    const char *unknown = pd_db_next_text(&rows);
    if (unknown)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_TOOL_CHANGED,
                              "%s offers no tool with the digest %.64s. It may have changed again, "
                              "so nothing was accepted",
                              server, unknown);
    return tables_revise(tables, err);
}
