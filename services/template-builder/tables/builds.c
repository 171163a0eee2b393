#include "services/template-builder/tables/builds.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/message/time.h"
#include "services/template-builder/policy/request.h"
#include "services/template-builder/tables/cache.h"
#include "services/template-builder/tables/templates.h"

#define SELECT_BUILDS(config)                                                                      \
    "SELECT summary, " config ", b.id, coalesce(t.name, ''), cardinality(tags)::bigint, "          \
    "array_to_string(tags, ' '), state, b.create_time, end_time FROM builds b "                    \
    "LEFT JOIN templates t ON t.id = template_id WHERE b.tenant_id = $1 AND "

static pd_db_value first_summary(const struct new_build *build, pd_arena *arena)
{
    Paddock__V1__Build summary = PADDOCK__V1__BUILD__INIT;
    summary.shape = build->recipe->shape;
    summary.step_count = build->step_count;
    return pd_db_message(&summary, arena);
}

int builds_insert(const struct scope *scope, const struct new_build *build, uint64_t max_unfinished,
                  pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("INSERT INTO builds (id, tenant_id, template_id, tags, state, recipe, "
                           "had_credentials, summary) "
                           "SELECT $2, $1, $3, string_to_array($4, ' '), $5, $8, false, $6 WHERE "
                           "(SELECT count(*) FROM builds WHERE tenant_id = $1 AND end_time IS NULL)"
                           " < $7 RETURNING id",
                           pd_db_text(scope->tenant_id), pd_db_text(build->id),
                           pd_db_text(build->template_id), pd_db_text(build->tags),
                           pd_db_int(BUILD_STATE(DRAFT)), first_summary(build, scope->arena),
                           pd_db_int((int64_t)max_unfinished),
                           pd_db_message(build->recipe, scope->arena)),
                    &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_TOO_MANY_BUILDS,
                              "the tenant has its limit of %ju unfinished builds; wait for some, "
                              "or cancel them",
                              (uintmax_t)max_unfinished);
    return 0;
}

int builds_queue(const struct scope *scope, const struct new_build *build, pd_error *err)
{
    pd_db_rows older;
    if (scope_query(
            scope,
            PD_SQL("WITH queued AS (UPDATE builds SET state = $3, recipe = $4, "
                   "had_credentials = $5, summary = $6 WHERE tenant_id = $1 AND id = $2 "
                   "RETURNING *) SELECT b.id FROM builds b JOIN queued q USING (template_id)"
                   " WHERE b.end_time IS NULL AND b.create_time < q.create_time "
                   "AND b.tags <@ q.tags",
                   pd_db_text(scope->tenant_id), pd_db_text(build->id),
                   pd_db_int(BUILD_STATE(QUEUED)), pd_db_message(build->recipe, scope->arena),
                   pd_db_bool(build->had_credentials), first_summary(build, scope->arena)),
            &older, err) < 0)
        return -1;
    const char *why = pd_arena_format(scope->arena, "the newer build %s took its place", build->id);
    for (size_t i = 0; i < older.count; i++)
        if (builds_cancel(scope, pd_db_next_text(&older), why, err) < 0)
            return -1;
    return 0;
}

static int next_build(pd_db_rows *rows, pd_arena *arena, Paddock__V1__Build **result, pd_error *err)
{
    if (pd_db_next_message(rows, &paddock__v1__build__descriptor, arena, result, err) < 0)
        return -1;
    Paddock__V1__Build *build = *result;
    if (pd_db_next_message(rows, &paddock__v1__template_config__descriptor, arena, &build->config,
                           err) < 0)
        return -1;
    build->id = pd_db_next_text(rows);
    build->template_ = pd_db_next_text(rows);
    build->n_tags = (size_t)pd_db_next_int(rows);
    build->tags = pd_arena_array(arena, build->n_tags, sizeof(char *));
    char *tags = pd_db_next_text(rows);
    for (size_t i = 0; i < build->n_tags; i++)
        build->tags[i] = strsep(&tags, " ");
    build->state = (Paddock__V1__BuildState)pd_db_next_int(rows);
    build->create_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    int64_t end_time = pd_db_next_time(rows);
    build->end_time = end_time ? pd_timestamp_new(arena, end_time) : NULL;
    return 0;
}

static int fail_unknown(const char *id, pd_error *err)
{
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_BUILD_NOT_FOUND, "there is no build '%.64s'",
                          id);
}

int builds_get(const struct scope *scope, const char *id, Paddock__V1__Build **build, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL(SELECT_BUILDS("config") "b.id = $2", pd_db_text(scope->tenant_id),
                           pd_db_text(id)),
                    &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return fail_unknown(id, err);
    return next_build(&rows, scope->arena, build, err);
}

int builds_get_recipe(const struct scope *scope, const char *id, Paddock__V1__Recipe **recipe,
                      pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("SELECT recipe FROM builds WHERE tenant_id = $1 AND id = $2",
                           pd_db_text(scope->tenant_id), pd_db_text(id)),
                    &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return fail_unknown(id, err);
    return pd_db_next_message(&rows, &paddock__v1__recipe__descriptor, scope->arena, recipe, err);
}

#define FILTERED                                                                                   \
    "($2 IS NULL OR template_id = $2) AND ($6 = 0 OR ($6 >> state::int) & 1 = 1) "                 \
    "AND ($7 = '' OR EXISTS (SELECT FROM template_tags g WHERE g.build_id = b.id "                 \
    "AND g.name = ANY(string_to_array($7, ' ')))) "

int builds_list(const struct scope *scope, struct build_filter filter, pd_page page,
                Paddock__V1__ListBuildsResponse *response, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL(SELECT_BUILDS("NULL::bytea") FILTERED
                           "AND ($4 IS NULL OR (b.create_time, b.id) < ($3, $4)) "
                           "ORDER BY b.create_time DESC, b.id DESC LIMIT $5",
                           pd_db_text(scope->tenant_id), pd_db_text(filter.template_id),
                           pd_db_time(page.after_time), pd_db_text(page.after_name),
                           pd_db_int((int64_t)page.size + 1), pd_db_int(filter.states),
                           pd_db_text(filter.tags)),
                    &rows, err) < 0)
        return -1;
    response->builds = pd_arena_array(scope->arena, rows.count, sizeof(void *));
    for (size_t bytes = 0; response->n_builds < rows.count;) {
        Paddock__V1__Build *build;
        if (next_build(&rows, scope->arena, &build, err) < 0)
            return -1;
        if (build->failure)
            build->failure->output = "";
        response->builds[response->n_builds++] = build;
        bytes += protobuf_c_message_get_packed_size(&build->base);
        if (response->n_builds < rows.count &&
            (response->n_builds == page.size || bytes > PD_MAX_PAGE_BYTES)) {
            response->next_page_token =
                pd_page_token(pd_timestamp_us(build->create_time), build->id, scope->arena);
            break;
        }
    }
    return 0;
}

int builds_cancel(const struct scope *scope, const char *id, const char *why, pd_error *err)
{
    Paddock__V1__BuildFailure failure = PADDOCK__V1__BUILD_FAILURE__INIT;
    failure.message = (char *)why;
    failure.reason = PD_REASON_BUILD_CANCELLED;
    Paddock__V1__Build summary = PADDOCK__V1__BUILD__INIT;
    summary.failure = &failure;
    /* Two encoded messages in a row read as one with the fields of both. */
    return scope_query(scope,
                       PD_SQL("WITH stopped AS (DELETE FROM builder_jobs WHERE tenant_id = $1 "
                              "AND key = '" BUILD_JOB_PREFIX "' || $2) "
                              "UPDATE builds SET state = $3, summary = summary || $4, "
                              "end_time = now(), use_time = now() "
                              "WHERE tenant_id = $1 AND id = $2 AND end_time IS NULL",
                              pd_db_text(scope->tenant_id), pd_db_text(id),
                              pd_db_int(BUILD_STATE(CANCELLED)),
                              pd_db_message(&summary, scope->arena)),
                       NULL, err);
}

static int fail_unresolved(const struct scope *scope, struct template_name name, pd_error *err)
{
    Paddock__V1__Template *template;
    if (templates_get(scope, name.name, &template, err) < 0)
        return -1;
    if (template->n_tags == 0)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_TEMPLATE_NOT_FOUND,
                              "template '%s' has no tag, as when no build of it has succeeded yet",
                              template->name);
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_TEMPLATE_NOT_FOUND,
                          "template '%s' has no tag '%s'; it has '%s'%s", template->name,
                          name.tag ? name.tag : DEFAULT_TAG, template->tags[0]->name,
                          template->n_tags > 1 ? " and more" : "");
}

int builds_resolve(const struct scope *scope, struct template_name name, struct built *built,
                   pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(
            scope,
            PD_SQL("WITH t AS (SELECT id, name FROM templates WHERE tenant_id = $1 "
                   "AND (name = $2 OR id = $2) ORDER BY name <> $2 LIMIT 1), "
                   "found AS (SELECT b.id, t.name, snapshot_id, seed, config, summary, recipe "
                   "FROM t JOIN builds b ON b.template_id = t.id AND snapshot_id IS NOT NULL "
                   "AND b.id = coalesce((SELECT build_id FROM template_tags g "
                   "WHERE g.template_id = t.id AND g.name = $3), $3)), "
                   "used AS (UPDATE builds SET use_time = now() "
                   "WHERE id IN (SELECT id FROM found) AND " USED_A_WHILE_AGO ") TABLE found",
                   pd_db_text(scope->tenant_id), pd_db_text(name.name),
                   pd_db_text(name.tag ? name.tag : DEFAULT_TAG)),
            &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return fail_unresolved(scope, name, err);
    built->id = pd_db_next_text(&rows);
    built->template = pd_db_next_text(&rows);
    built->origin.snapshot_id = pd_db_next_text(&rows);
    built->origin.seed = pd_db_next_text(&rows);
    Paddock__V1__Build *summary;
    Paddock__V1__Recipe *recipe;
    pd_arena *arena = scope->arena;
    if (pd_db_next_message(&rows, &paddock__v1__template_config__descriptor, arena,
                           &built->origin.config, err) < 0 ||
        pd_db_next_message(&rows, &paddock__v1__build__descriptor, arena, &summary, err) < 0 ||
        pd_db_next_message(&rows, &paddock__v1__recipe__descriptor, arena, &recipe, err) < 0)
        return -1;
    built->shape = summary->shape;
    built->origin.policy = recipe->policy;
    built->origin.ready_timeout_ms = recipe_ready_timeout_ms(recipe);
    return 0;
}

int builds_next(const struct scope *scope, const char **tenant_id, const char **id, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("SELECT tenant_id, id FROM (SELECT b.tenant_id, b.id, create_time, "
                           "j.id AS job_id, count(j.id) OVER (PARTITION BY b.tenant_id) AS running "
                           "FROM builds b LEFT JOIN builder_jobs j ON j.tenant_id = b.tenant_id "
                           "AND j.key = '" BUILD_JOB_PREFIX "' || b.id AND j.end_time IS NULL "
                           "AND lease_end >= now() WHERE b.end_time IS NULL AND state <> $1) open "
                           "WHERE job_id IS NULL ORDER BY running, create_time LIMIT 1",
                           pd_db_int(BUILD_STATE(DRAFT))),
                    &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    *tenant_id = pd_db_next_text(&rows);
    *id = pd_db_next_text(&rows);
    return 1;
}

int builds_begin(const struct scope *scope, const char *id, struct attempt *attempt, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("UPDATE builds SET state = $3, attempts = attempts + 1, "
                           "start_time = coalesce(start_time, now()) "
                           "WHERE tenant_id = $1 AND id = $2 AND end_time IS NULL AND state <> $4 "
                           "RETURNING attempts, "
                           "(extract(epoch FROM now() - start_time) * 1000)::bigint, "
                           "template_id IS NULL, had_credentials, recipe",
                           pd_db_text(scope->tenant_id), pd_db_text(id),
                           pd_db_int(BUILD_STATE(RUNNING)), pd_db_int(BUILD_STATE(DRAFT))),
                    &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    attempt->number = pd_db_next_int(&rows);
    attempt->elapsed_ms = pd_db_next_int(&rows);
    attempt->is_pull = pd_db_next_bool(&rows);
    attempt->had_credentials = pd_db_next_bool(&rows);
    if (pd_db_next_message(&rows, &paddock__v1__recipe__descriptor, scope->arena, &attempt->recipe,
                           err) < 0)
        return -1;
    return 1;
}

int builds_excuse_attempt(const struct scope *scope, const char *id, pd_error *err)
{
    return scope_query(scope,
                       PD_SQL("UPDATE builds SET attempts = attempts - 1 "
                              "WHERE tenant_id = $1 AND id = $2",
                              pd_db_text(scope->tenant_id), pd_db_text(id)),
                       NULL, err);
}

/* Every create reads the recipe, so only what a start needs is kept of it. */
static pd_db_value start_recipe(const struct origin *origin, pd_arena *arena)
{
    Paddock__V1__Recipe recipe = PADDOCK__V1__RECIPE__INIT;
    recipe.policy = (Paddock__V1__NetworkPolicy *)origin->policy;
    recipe.ready_timeout = pd_duration_new(arena, origin->ready_timeout_ms);
    return pd_db_message(&recipe, arena);
}

int builds_end(const struct scope *scope, const char *id, const Paddock__V1__Build *summary,
               const struct origin *origin, pd_error *err)
{
    pd_arena *arena = scope->arena;
    if (scope_query(
            scope,
            PD_SQL("UPDATE builds SET state = $3, summary = $4, recipe = '', "
                   "end_time = now(), use_time = now() WHERE tenant_id = $1 AND id = $2",
                   pd_db_text(scope->tenant_id), pd_db_text(id),
                   pd_db_int(summary->failure ? BUILD_STATE(FAILED) : BUILD_STATE(SUCCEEDED)),
                   pd_db_message(summary, arena)),
            NULL, err) < 0)
        return -1;
    if (!origin)
        return 0;
    if (scope_query(
            scope,
            PD_SQL("UPDATE builds SET config = $2, snapshot_id = $3, seed = $4, shape = $5, "
                   "recipe = $6 WHERE id = $1",
                   pd_db_text(id), pd_db_message(origin->config, arena),
                   pd_db_text(origin->snapshot_id), pd_db_text(origin->seed),
                   pd_db_text(shape_key(summary->shape, arena)), start_recipe(origin, arena)),
            NULL, err) < 0)
        return -1;
    return templates_take_tags(scope, id, err);
}
