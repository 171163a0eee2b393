#include "services/template-builder/tables/log.h"

#include "common/db/array.h"
#include "services/template-builder/tables/builds.h"

enum { PAGE_ENTRIES = 500 };

int log_length(const struct scope *scope, const char *build_id, int64_t *length, pd_error *err)
{
    return scope_count(scope,
                       PD_SQL("SELECT coalesce(max(position) + 1, 0) FROM build_log "
                              "WHERE build_id = $1",
                              pd_db_text(build_id)),
                       length, err);
}

int log_append(const struct scope *scope, const char *job_id, const char *build_id,
               int64_t position, const pd_db_value *entries, size_t count, pd_error *err)
{
    return scope_query(scope,
                       PD_SQL("INSERT INTO build_log SELECT $2, $3 + n - 1, entry "
                              "FROM unnest($4) WITH ORDINALITY AS given (entry, n) "
                              "WHERE EXISTS (SELECT FROM builder_jobs WHERE id = $1 FOR KEY SHARE) "
                              "ON CONFLICT DO NOTHING",
                              pd_db_text(job_id), pd_db_text(build_id), pd_db_int(position),
                              pd_db_array(entries, count, scope->arena)),
                       NULL, err);
}

int log_read(const struct scope *scope, const Paddock__V1__ReadBuildLogRequest *request,
             Paddock__V1__ReadBuildLogResponse *response, pd_error *err)
{
    const char *build_id = request->build_id;
    uint64_t offset = request->offset;
    uint32_t limit = request->limit ? PD_MIN(request->limit, PAGE_ENTRIES) : PAGE_ENTRIES;
    /* In this order, a build that is seen to have ended has all of its entries. */
    Paddock__V1__Build *build;
    pd_db_rows rows;
    if (builds_get(scope, build_id, &build, err) < 0 ||
        scope_query(scope,
                    PD_SQL("SELECT entry FROM build_log WHERE build_id = $1 AND position >= $2 "
                           "ORDER BY position LIMIT $3",
                           pd_db_text(build_id), pd_db_int((int64_t)PD_MIN(offset, INT64_MAX)),
                           pd_db_int(limit)),
                    &rows, err) < 0)
        return -1;
    response->entries = pd_arena_array(scope->arena, rows.count, sizeof(void *));
    while (response->n_entries < rows.count)
        if (pd_db_next_message(&rows, &paddock__v1__build_log_entry__descriptor, scope->arena,
                               &response->entries[response->n_entries++], err) < 0)
            return -1;
    response->next_offset = offset + rows.count;
    if (request->limit || (rows.count < limit && (!request->follow || build->end_time)))
        response->build = build;
    return 0;
}
