#include "services/template-builder/tables/calls.h"

#include <string.h>

#include "common/call/caller.h"

int calls_find(const struct scope *scope, struct call_record record, ProtobufCMessage *response,
               pd_error *err)
{
    pd_db_rows rows = {0};
    if (*record.key && scope_query(scope,
                                   PD_SQL("SELECT request_digest = $3, response FROM builder_calls "
                                          "WHERE tenant_id = $1 AND idempotency_key = $2",
                                          pd_db_text(scope->tenant_id), pd_db_text(record.key),
                                          pd_db_text(record.request_digest)),
                                   &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    if (!pd_db_next_bool(&rows))
        return pd_idempotency_fail_reused(err);
    ProtobufCMessage *saved;
    if (pd_db_next_message(&rows, response->descriptor, scope->arena, &saved, err) < 0)
        return -1;
    memcpy(response, saved, response->descriptor->sizeof_message);
    return 1;
}

int calls_save(const struct scope *scope, struct call_record record,
               const ProtobufCMessage *response, pd_error *err)
{
    if (!*record.key)
        return 0;
    return scope_query(scope,
                       PD_SQL("INSERT INTO builder_calls VALUES ($1, $2, $3, $4)",
                              pd_db_text(scope->tenant_id), pd_db_text(record.key),
                              pd_db_text(record.request_digest),
                              pd_db_message(response, scope->arena)),
                       NULL, err);
}
