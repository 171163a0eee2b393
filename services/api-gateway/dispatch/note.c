#include "services/api-gateway/dispatch/note.h"

#include "common/base/reason.h"
#include "paddock/internal/v1/trail.pb-c.h"

void note_add(pd_spool *spool, const char *account, struct note note)
{
    Paddock__Internal__V1__AuditNote sent = PADDOCK__INTERNAL__V1__AUDIT_NOTE__INIT;
    sent.tenant_id = (char *)note.tenant_id;
    sent.event = (pd_audit_event *)note.event;
    sent.deed_id = (char *)note.deed_id;
    sent.provisional = note.provisional;
    Paddock__Internal__V1__ReportAuditRequest piece =
        PADDOCK__INTERNAL__V1__REPORT_AUDIT_REQUEST__INIT;
    piece.notes = &(Paddock__Internal__V1__AuditNote *){&sent};
    piece.n_notes = 1;
    pd_spool_add(spool, account, &piece.base, 1);
}

int note_check_room(const pd_spool *spool, const char *account, const pd_audit_event *event,
                    pd_error *err)
{
    if (pd_spool_has_room(spool, account, protobuf_c_message_get_packed_size(&event->base)))
        return 0;
    return pd_fail_reason(err, PD_UNAVAILABLE, PD_REASON_AUDIT_BACKLOG,
                          "this call cannot be audited: too many of the tenant's records wait for "
                          "the governor; try again once that takes them");
}
