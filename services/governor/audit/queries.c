/* The public AuditService. */
#include <inttypes.h>
#include <string.h>

#include "common/audit/lines.h"
#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/call/caller.h"
#include "common/call/page.h"
#include "common/message/time.h"
#include "paddock/v1/audit.rpc.h"
#include "services/governor/audit/checkpoints.h"
#include "services/governor/audit/export.h"
#include "services/governor/audit/reading.h"
#include "services/governor/audit/removal.h"
#include "services/governor/audit/service.h"

enum { MAX_FILTER_BYTES = 256 };

typedef Paddock__V1__ListAuditRecordsRequest list_request;

/* For a member, one record is read as part of its sandbox's log. */
static int check_reader(const struct audit_service *service, const pd_caller *caller,
                        struct audit_query *query, pd_arena *arena, pd_error *err)
{
    if (pd_role_includes(caller->role, PD_ROLE(APPROVER)))
        return 0;
    if (query->position && !*query->sandbox_id) {
        const Paddock__V1__AuditRecord *record =
            audit_find(service->db, caller->tenant_id, (uint64_t)query->position, arena, err);
        if (!record)
            return -1;
        query->sandbox_id = record->event->sandbox_id;
    }
    if (!*query->sandbox_id)
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "a member may read the audit log of one of its sandboxes at a time; name "
                       "one, or use an approver's or an admin's key");
    return monitoring_check_reader(service->monitoring, caller, query->sandbox_id,
                                   &(struct monitored){0}, arena, err);
}

static int read_kinds(const list_request *request, unsigned *kinds, pd_error *err)
{
    for (size_t i = 0; i < request->n_kinds; i++) {
        int kind = (int)request->kinds[i];
        if (!kind ||
            !protobuf_c_enum_descriptor_get_value(&paddock__v1__audit_kind__descriptor, kind))
            return pd_fail(err, PD_INVALID_ARGUMENT, "kind %d is unknown", kind);
        *kinds |= 1U << kind;
    }
    return 0;
}

static int read_query(const list_request *request, const char *tenant_id, struct audit_query *query,
                      pd_error *err)
{
    *query = (struct audit_query){
        .tenant_id = tenant_id,
        .sandbox_id = request->sandbox_id,
        .action = request->action,
        .outcome = request->outcome,
        .actor = request->actor,
        .start_us = pd_timestamp_us(request->start_time),
        .end_us = request->end_time ? PD_MAX(pd_timestamp_us(request->end_time), 1) : 0,
        .position = (int64_t)PD_MIN(request->position, (uint64_t)INT64_MAX),
        .newest_first = request->newest_first,
    };
    const char *texts[] = {query->sandbox_id, query->action, query->outcome, query->actor};
    for (size_t i = 0; i < PD_COUNT(texts); i++)
        if (strlen(texts[i]) > MAX_FILTER_BYTES)
            return pd_fail(err, PD_INVALID_ARGUMENT, "a filter has more than %d bytes",
                           MAX_FILTER_BYTES);
    if (query->end_us && query->start_us > query->end_us)
        return pd_fail(err, PD_INVALID_ARGUMENT, "start_time is after end_time");
    if (read_kinds(request, &query->kinds, err) < 0)
        return -1;
    return audit_query_page(query, request->page_size, request->page_token, err);
}

static int list_audit_records(pd_rpc_context *context, const list_request *request,
                              Paddock__V1__ListAuditRecordsResponse *response, pd_error *err)
{
    const struct audit_service *service = context->user;
    pd_caller caller;
    struct audit_query query;
    struct audit_page page;
    if (pd_caller_of(context, &caller, err) < 0 ||
        read_query(request, caller.tenant_id, &query, err) < 0 ||
        check_reader(service, &caller, &query, context->arena, err) < 0 ||
        audit_read(service->db, &query, &page, context->arena, err) < 0)
        return -1;
    response->records = page.records;
    response->n_records = page.count;
    if (page.has_more)
        response->next_page_token =
            audit_page_token(page.reached, query.newest_first, context->arena);
    response->follow_token = audit_page_token(
        query.newest_first ? page.last_position : page.reached, false, context->arena);
    return 0;
}

/* A token's name has where the export began, and its checkpoints so far. A caller that changes
 * them gets a seal that fits no export, or one that it could have asked for. */
static const char *token_prefix(const struct audit_export *export, pd_arena *arena)
{
    return pd_arena_format(arena, "export-%" PRId64 "-", export->after);
}

static int resume_export(struct audit_export *export, const char *token, pd_arena *arena,
                         pd_error *err)
{
    pd_page page;
    if (pd_page_parse(0, token, &page, err) < 0)
        return -1;
    if (!page.after_name)
        return 0;
    const char *digits = pd_text_after(page.after_name, token_prefix(export, arena));
    uint64_t count;
    if (!digits || pd_parse_unsigned(digits, UINT32_MAX, &count, NULL) < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "page_token is from another list; keep after_position as it was");
    export->begun = true;
    export->reached = page.after_time;
    export->checkpoint_count = (int64_t)count;
    return 0;
}

static int export_audit_log(pd_rpc_context *context,
                            const Paddock__V1__ExportAuditLogRequest *request,
                            Paddock__V1__ExportAuditLogResponse *response, pd_error *err)
{
    const struct audit_service *service = context->user;
    pd_arena *arena = context->arena;
    pd_caller caller;
    if (pd_caller_of(context, &caller, err) < 0)
        return -1;
    if (request->after_position > INT64_MAX)
        return audit_fail_not_found(request->after_position, err);
    struct audit_export export = {caller.tenant_id, (int64_t)request->after_position};
    pd_autobuffer pd_buffer text = {0};
    if (resume_export(&export, request->page_token, arena, err) < 0 ||
        audit_export_page(service->db, service->keys, &export, pd_wall_us(), &text, err) < 0)
        return -1;
    response->text = pd_arena_strdup(arena, pd_buffer_text(&text));
    const char *name =
        pd_arena_format(arena, "%s%" PRId64, token_prefix(&export, arena), export.checkpoint_count);
    if (!export.sealed)
        response->next_page_token = pd_page_token(export.reached, name, arena);
    return 0;
}

static int get_audit_checkpoint(pd_rpc_context *context,
                                const Paddock__V1__GetAuditCheckpointRequest *request,
                                Paddock__V1__GetAuditCheckpointResponse *response, pd_error *err)
{
    (void)request;
    const struct audit_service *service = context->user;
    pd_caller caller;
    pd_audit_mark end;
    if (pd_caller_of(context, &caller, err) < 0 ||
        audit_read_end(service->db, caller.tenant_id, &end, err) < 0)
        return -1;
    const char *token =
        checkpoint_sign(service->keys, caller.tenant_id, end, pd_wall_us(), context->arena, err);
    if (!token)
        return -1;
    pd_autobuffer pd_buffer text = {0};
    pd_audit_write_statement(&text, PD_AUDIT_CHECKPOINT, token);
    response->text = pd_arena_strdup(context->arena, pd_buffer_text(&text));
    response->position = (uint64_t)end.position;
    return 0;
}

static int get_audit_keys(pd_rpc_context *context, const Paddock__V1__GetAuditKeysRequest *request,
                          Paddock__V1__GetAuditKeysResponse *response, pd_error *err)
{
    (void)request;
    const struct audit_service *service = context->user;
    response->public_keys = (char *)pd_audit_keys_public(service->keys);
    return pd_caller_of(context, &(pd_caller){0}, err);
}

/* The sandbox that a purge is about, which is "" for a record without one; or NULL. */
static char *purge_subject(pd_db *db, const char *tenant_id,
                           const Paddock__V1__PurgeAuditRecordsRequest *request, pd_arena *arena,
                           pd_error *err)
{
    if (request->of_case == PADDOCK__V1__PURGE_AUDIT_RECORDS_REQUEST__OF_POSITION) {
        const Paddock__V1__AuditRecord *record =
            audit_find(db, tenant_id, request->position, arena, err);
        if (record && record->event->kind != PD_AUDIT_KIND(LOG))
            return record->event->sandbox_id;
        if (record)
            pd_error_set(err, PD_FAILED_PRECONDITION, "",
                         "a record of what was done to the log cannot be purged");
        return NULL;
    }
    if (!request->of_case || !*request->sandbox_id) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "name a sandbox or a record to purge");
        return NULL;
    }
    struct audit_query query = {tenant_id, request->sandbox_id, .size = 1};
    struct audit_page page;
    if (audit_read(db, &query, &page, arena, err) < 0)
        return NULL;
    if (page.count == 0)
        pd_error_set(err, PD_NOT_FOUND, PD_REASON_AUDIT_RECORD_NOT_FOUND,
                     "the audit log has no record of a sandbox '%.64s'", request->sandbox_id);
    return page.count ? request->sandbox_id : NULL;
}

static int purge_audit_records(pd_rpc_context *context,
                               const Paddock__V1__PurgeAuditRecordsRequest *request,
                               Paddock__V1__PurgeAuditRecordsResponse *response, pd_error *err)
{
    const struct audit_service *service = context->user;
    pd_caller caller;
    pd_audit_event *event =
        pd_audit_event_new(PD_AUDIT_KIND(LOG), PD_AUDIT_PURGE_ACTION, pd_wall_us(), context->arena);
    if (pd_caller_of(context, &caller, err) < 0 ||
        !(event->sandbox_id =
              purge_subject(service->db, caller.tenant_id, request, context->arena, err)))
        return -1;
    event->key_id = (char *)caller.key_id;
    event->chain = (pd_chain *)caller.chain;
    bool is_of_one = request->of_case == PADDOCK__V1__PURGE_AUDIT_RECORDS_REQUEST__OF_POSITION;
    return audit_purge(service->db, caller.tenant_id, event,
                       is_of_one ? (int64_t)request->position : 0, &response->purged_count, err);
}

void audit_serve_queries(struct audit_service *service, pd_rpc_server *server)
{
    static const pd_audit_service_handlers handlers = {
        .list_audit_records = list_audit_records,
        .export_audit_log = export_audit_log,
        .get_audit_checkpoint = get_audit_checkpoint,
        .get_audit_keys = get_audit_keys,
        .purge_audit_records = purge_audit_records,
    };
    pd_serve_audit_service(server, &handlers, service);
}
