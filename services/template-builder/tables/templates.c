#include "services/template-builder/tables/templates.h"

#include "common/base/random.h"
#include "common/base/reason.h"
#include "common/message/time.h"
#include "services/template-builder/tables/builds.h"

#define JOIN_BUILDS                                                                                \
    "CROSS JOIN LATERAL (SELECT count(*) AS total, coalesce((array_agg(state ORDER BY "            \
    "'" DEFAULT_TAG "' = ANY(tags) DESC, create_time DESC))[1], 0) AS state FROM builds "          \
    "WHERE template_id = t.id) kept LEFT JOIN LATERAL (SELECT b.id, summary FROM template_tags g " \
    "JOIN builds b ON b.id = g.build_id WHERE g.template_id = t.id "                               \
    "ORDER BY g.name <> '" DEFAULT_TAG "', g.name LIMIT 1) chief ON true "

/* A row for each tag, or one for a template that has none. */
#define WITH_TAGS(chosen)                                                                          \
    "SELECT t.id, t.name, t.create_time, t.update_time, kept.total, kept.state, "                  \
    "coalesce(chief.id, ''), chief.summary, count(g.name) OVER (PARTITION BY t.id), "              \
    "g.name, g.build_id, g.update_time FROM (SELECT * FROM templates WHERE tenant_id = $1 "        \
    "AND " chosen ") t " JOIN_BUILDS "LEFT JOIN template_tags g ON g.template_id = t.id "          \
    "ORDER BY t.name, g.name"

/* What each of a template's rows starts with. */
static int next_head(pd_db_rows *rows, pd_arena *arena, Paddock__V1__Template *template,
                     pd_error *err)
{
    template->id = pd_db_next_text(rows);
    template->name = pd_db_next_text(rows);
    template->create_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    template->update_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    template->build_count = (uint32_t)pd_db_next_int(rows);
    template->latest_state = (Paddock__V1__BuildState)pd_db_next_int(rows);
    template->build_id = pd_db_next_text(rows);
    Paddock__V1__Build *summary;
    if (pd_db_next_message(rows, &paddock__v1__build__descriptor, arena, &summary, err) < 0)
        return -1;
    template->shape = summary ? summary->shape : NULL;
    return 0;
}

static Paddock__V1__Template *next_template(pd_db_rows *rows, pd_arena *arena, pd_error *err)
{
    Paddock__V1__Template *template = pd_message_new(arena, &paddock__v1__template__descriptor);
    size_t count;
    do {
        if (next_head(rows, arena, template, err) < 0)
            return NULL;
        count = (size_t)pd_db_next_int(rows);
        Paddock__V1__Template__Tag *tag =
            pd_message_new(arena, &paddock__v1__template__tag__descriptor);
        tag->name = pd_db_next_text(rows);
        tag->build_id = pd_db_next_text(rows);
        tag->update_time = pd_timestamp_new(arena, pd_db_next_time(rows));
        if (!template->tags)
            template->tags = pd_arena_array(arena, count, sizeof(void *));
        if (count > 0)
            template->tags[template->n_tags++] = tag;
    } while (template->n_tags < count);
    return template;
}

int templates_get(const struct scope *scope, const char *name, Paddock__V1__Template **template,
                  pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL(WITH_TAGS("(name = $2 OR id = $2) ORDER BY name <> $2 LIMIT 1"),
                           pd_db_text(scope->tenant_id), pd_db_text(name)),
                    &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_TEMPLATE_NOT_FOUND,
                              "there is no template '%s'; `paddock template list` shows those "
                              "that you have built",
                              name);
    *template = next_template(&rows, scope->arena, err);
    return *template ? 0 : -1;
}

int templates_list(const struct scope *scope, pd_page page,
                   Paddock__V1__ListTemplatesResponse *response, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL(WITH_TAGS("name > $2 ORDER BY name LIMIT $3"),
                           pd_db_text(scope->tenant_id),
                           pd_db_text(page.after_name ? page.after_name : ""),
                           pd_db_int((int64_t)page.size + 1)),
                    &rows, err) < 0)
        return -1;
    response->templates = pd_arena_array(scope->arena, page.size, sizeof(void *));
    for (size_t bytes = 0; rows.next < rows.end;) {
        Paddock__V1__Template *template = next_template(&rows, scope->arena, err);
        if (!template)
            return -1;
        response->templates[response->n_templates++] = template;
        bytes += protobuf_c_message_get_packed_size(&template->base);
        if (rows.next < rows.end &&
            (response->n_templates == page.size || bytes > PD_MAX_PAGE_BYTES)) {
            response->next_page_token = pd_page_token(0, template->name, scope->arena);
            break;
        }
    }
    return 0;
}

int templates_ensure(const struct scope *scope, const char *name, uint64_t max_count,
                     const char **id, pd_error *err)
{
    char new_id[PD_ID_SIZE];
    pd_random_id(new_id);
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("INSERT INTO templates SELECT $3, $1, $2 WHERE EXISTS "
                           "(SELECT FROM templates WHERE tenant_id = $1 AND name = $2) "
                           "OR (SELECT count(*) FROM templates WHERE tenant_id = $1) < $4 "
                           "ON CONFLICT (tenant_id, name) DO UPDATE SET update_time = now() "
                           "RETURNING id",
                           pd_db_text(scope->tenant_id), pd_db_text(name), pd_db_text(new_id),
                           pd_db_int((int64_t)max_count)),
                    &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "the tenant has its limit of %ju templates; delete some",
                       (uintmax_t)max_count);
    *id = pd_db_next_text(&rows);
    return 0;
}

int templates_check_room(const struct scope *scope, const char *id, const char *tags, pd_error *err)
{
    int64_t count;
    if (scope_count(scope,
                    PD_SQL("SELECT count(*) FROM (SELECT name FROM template_tags "
                           "WHERE template_id = $1 UNION SELECT unnest(tags) FROM builds "
                           "WHERE template_id = $1 AND end_time IS NULL "
                           "UNION SELECT unnest(string_to_array($2, ' '))) names",
                           pd_db_text(id), pd_db_text(tags)),
                    &count, err) < 0)
        return -1;
    if (count > MAX_TAGS)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "a template may have at most %d tags; remove some", MAX_TAGS);
    return 0;
}

/* Before a change of tags: a build that loses its last one then lasts for the full time. */
static int touch(const struct scope *scope, const char *id, pd_error *err)
{
    return scope_query(scope,
                       PD_SQL("WITH used AS (UPDATE builds SET use_time = now() WHERE id IN "
                              "(SELECT build_id FROM template_tags WHERE template_id = $1)) "
                              "UPDATE templates SET update_time = now() WHERE id = $1",
                              pd_db_text(id)),
                       NULL, err);
}

int templates_tag(const struct scope *scope, const char *id, const char *tags, const char *build_id,
                  pd_error *err)
{
    if (touch(scope, id, err) < 0)
        return -1;
    return scope_query(scope,
                       PD_SQL("INSERT INTO template_tags "
                              "SELECT $1, unnest(string_to_array($2, ' ')), $3 "
                              "ON CONFLICT (template_id, name) DO UPDATE "
                              "SET build_id = $3, update_time = now()",
                              pd_db_text(id), pd_db_text(tags), pd_db_text(build_id)),
                       NULL, err);
}

int templates_take_tags(const struct scope *scope, const char *build_id, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(
            scope,
            PD_SQL("SELECT template_id, string_agg(tag, ' ') FROM builds b, unnest(tags) tag "
                   "WHERE id = $1 AND NOT EXISTS (SELECT FROM template_tags g "
                   "JOIN builds o ON o.id = g.build_id WHERE g.template_id = b.template_id "
                   "AND g.name = tag AND o.create_time > b.create_time) "
                   "GROUP BY template_id",
                   pd_db_text(build_id)),
            &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    const char *id = pd_db_next_text(&rows);
    return templates_tag(scope, id, pd_db_next_text(&rows), build_id, err);
}

int templates_untag(const struct scope *scope, const char *id, const char *tags, pd_error *err)
{
    pd_db_rows missing;
    if (touch(scope, id, err) < 0 ||
        scope_query(scope,
                    PD_SQL("WITH gone AS (DELETE FROM template_tags WHERE template_id = $1 "
                           "AND name = ANY(string_to_array($2, ' ')) RETURNING name) "
                           "SELECT unnest(string_to_array($2, ' ')) EXCEPT TABLE gone",
                           pd_db_text(id), pd_db_text(tags)),
                    &missing, err) < 0)
        return -1;
    if (missing.count > 0)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_TEMPLATE_NOT_FOUND,
                              "the template has no tag '%s'", pd_db_next_text(&missing));
    return 0;
}

int templates_delete(const struct scope *scope, const char *id, pd_error *err)
{
    return scope_query(scope,
                       PD_SQL("WITH stopped AS (DELETE FROM builder_jobs WHERE tenant_id = $1 "
                              "AND key IN (SELECT '" BUILD_JOB_PREFIX "' || id FROM builds "
                              "WHERE template_id = $2 AND end_time IS NULL)) "
                              "DELETE FROM templates WHERE tenant_id = $1 AND id = $2",
                              pd_db_text(scope->tenant_id), pd_db_text(id)),
                       NULL, err);
}
