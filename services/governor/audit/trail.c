/* TrailService: what other services write and ask. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/message/time.h"
#include "common/token/egress_grant.h"
#include "paddock/internal/v1/trail.rpc.h"
#include "services/governor/audit/batch.h"
#include "services/governor/audit/deeds.h"
#include "services/governor/audit/reading.h"
#include "services/governor/audit/service.h"

enum { MAX_ID = 63 };

/* Egress has a way of its own, and only the governor speaks of the log. */
static bool is_reportable(Paddock__V1__AuditKind kind)
{
    return kind > PD_AUDIT_KIND(UNSPECIFIED) && kind < PD_AUDIT_KIND(LOG) &&
           kind != PD_AUDIT_KIND(EGRESS) && kind != PD_AUDIT_KIND(SECRET_USE);
}

static int apply_grant(pd_rpc_context *context, audit_note *note, pd_error *err)
{
    const struct audit_service *service = context->user;
    pd_egress_grant grant;
    if (pd_egress_grant_verify(service->grant_key, note->grant, pd_wall_ms(), GRANT_GRACE_MS,
                               &grant, context->arena, err) < 0)
        return -1;
    note->tenant_id = (char *)grant.sandbox.tenant_id;
    note->event->sandbox_id = (char *)grant.sandbox.sandbox_id;
    note->event->chain = (pd_chain *)grant.chain;
    return 0;
}

static int admit(pd_rpc_context *context, audit_note *note, pd_error *err)
{
    const pd_audit_event *event = note->event;
    if (!event || pd_timestamp_us(event->time) <= 0 || !is_reportable(event->kind) ||
        !*event->action)
        return pd_fail(err, PD_INVALID_ARGUMENT, "an event lacks a time, a kind or an action");
    if (protobuf_c_message_get_packed_size(&event->base) > PD_MAX_AUDIT_EVENT)
        return pd_fail(err, PD_INVALID_ARGUMENT, "an event has more than %zu KiB",
                       PD_MAX_AUDIT_EVENT / PD_KIB);
    if (*note->grant && apply_grant(context, note, err) < 0)
        return -1;
    if (!pd_text_is_name(note->tenant_id, MAX_ID) ||
        (*event->sandbox_id && !pd_text_is_name(event->sandbox_id, MAX_ID)) ||
        ((note->provisional || *note->deed_id) && !pd_text_is_name(note->deed_id, MAX_ID)))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the id of a tenant, sandbox or deed is malformed");
    return 0;
}

static int report_audit(pd_rpc_context *context,
                        const Paddock__Internal__V1__ReportAuditRequest *request,
                        Paddock__Internal__V1__ReportAuditResponse *response, pd_error *err)
{
    (void)response;
    const struct audit_service *service = context->user;
    if (batch_check(request->batch_id, request->n_notes, err) < 0)
        return -1;
    audit_note **notes = pd_arena_array(context->arena, request->n_notes, sizeof(void *));
    size_t count = 0;
    pd_error refusal = {0};
    for (size_t i = 0; i < request->n_notes; i++)
        if (admit(context, request->notes[i], &refusal) == 0)
            notes[count++] = request->notes[i];
    /* No host's id has a colon. */
    const char *sender = pd_arena_format(context->arena, "service:%s", context->peer.service);
    if (deeds_store(service->db, sender, request->batch_id, notes, count, pd_wall_us(), err) < 0)
        return -1;
    if (count < request->n_notes)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%zu of %zu notes were not stored: %s",
                       request->n_notes - count, request->n_notes, refusal.message);
    return 0;
}

static int get_audit_record(pd_rpc_context *context,
                            const Paddock__Internal__V1__GetAuditRecordRequest *request,
                            Paddock__Internal__V1__GetAuditRecordResponse *response, pd_error *err)
{
    const struct audit_service *service = context->user;
    response->record =
        audit_find(service->db, request->tenant_id, request->position, context->arena, err);
    return response->record ? 0 : -1;
}

void audit_serve_trail(struct audit_service *service, pd_rpc_server *server)
{
    static const pd_trail_service_handlers handlers = {
        .report_audit = report_audit,
        .get_audit_record = get_audit_record,
    };
    pd_serve_trail_service(server, &handlers, service);
}
