#include "services/tool-gateway/trail.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "paddock/internal/v1/trail.methods.h"
#include "services/tool-gateway/registry/settings.h"

/* Long enough for a governor to restart. */
#define PATIENCE_MS 10000

void deed_describe(struct deed *deed, const char *action, const char *server)
{
    deed->event = pd_audit_event_new(PD_AUDIT_KIND(TOOL), action, pd_wall_us(), deed->arena);
    pd_random_id(deed->id);
    /* Requests of one connection share theirs, and this one must pair a deed's two records. */
    deed->event->request_id = pd_arena_strdup(deed->arena, deed->id);
    deed_detail(deed, "server", server);
}

void deed_detail(struct deed *deed, const char *name, const char *value)
{
    pd_audit_detail(deed->event, name, value, deed->arena);
}

void deed_name_secrets(struct deed *deed, const Paddock__V1__ToolServer *server)
{
    pd_audit_event *event = deed->event;
    event->secrets = (char **)settings_secret_names(server, deed->arena);
    for (event->n_secrets = 0; event->secrets[event->n_secrets];)
        event->n_secrets++;
}

static int report(struct deed *deed, bool provisional, pd_error *err)
{
    Paddock__Internal__V1__AuditNote note = PADDOCK__INTERNAL__V1__AUDIT_NOTE__INIT, *notes = &note;
    note.grant = (char *)deed->grant;
    note.tenant_id = deed->grant ? NULL : (char *)deed->tenant_id;
    note.event = deed->event;
    note.deed_id = deed->id;
    note.provisional = provisional;
    char batch_id[PD_ID_SIZE];
    pd_random_id(batch_id);
    Paddock__Internal__V1__ReportAuditRequest request =
        PADDOCK__INTERNAL__V1__REPORT_AUDIT_REQUEST__INIT;
    request.batch_id = batch_id;
    request.notes = &notes;
    request.n_notes = 1;
    const pd_rpc_options options = {PATIENCE_MS, .wait_for_ready = true,
                                    .still_wanted = gateway_goes_on, .user = deed->gateway};
    void *response;
    return pd_rpc_call(deed->gateway->governor.channel, &pd_method_report_audit, &options,
                       &request.base, deed->arena, &response, err);
}

int deed_announce(struct deed *deed, pd_error *err)
{
    deed->event->outcome = "begun";
    if (report(deed, true, err) == 0)
        return 0;
    pd_log_warn("the audit log cannot be written: %s", err->message);
    return pd_fail(err, PD_UNAVAILABLE, "the audit log cannot be written, so nothing is sent");
}

void deed_end(struct deed *deed, const char *outcome, const char *why)
{
    deed->event->outcome = (char *)outcome;
    deed_detail(deed, "why", why);
    pd_error err;
    if (report(deed, false, &err) < 0)
        pd_log_warn("the outcome '%s' of '%s' is missing from the audit log: %s", outcome,
                    deed->event->action, err.message);
}
